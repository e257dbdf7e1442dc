// Package pause is time.Sleep that a context can cut short.
package pause

import (
	"context"
	"time"
)

// For waits for d to pass. If ctx ends first, it returns that error.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
