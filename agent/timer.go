package agent

import (
	"context"
	"time"

	"github.com/remit/remit"
)

// timer is a context that ends when the run's time is spent.
type timer struct {
	ctx      context.Context
	stop     context.CancelFunc
	deadline time.Time
}

// within returns the context for a turn. Most turns can use that of the one
// before, since only a handoff or a wait moves the deadline.
func (t *timer) within(ctx context.Context, left time.Duration) context.Context {
	if deadline := time.Now().Add(left); deadline.Sub(t.deadline).Abs() > time.Millisecond {
		t.release()
		t.deadline = deadline
		t.ctx, t.stop = context.WithDeadlineCause(ctx, deadline, remit.StopTime)
	}
	return t.ctx
}

func (t *timer) release() {
	if t.stop != nil {
		t.stop()
	}
}
