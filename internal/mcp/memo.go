package mcp

import (
	"context"
	"sync/atomic"
)

// Memo spares a door from parsing a result that the transport has just parsed,
// which for a large one is a sixth of the whole call. A nil Memo holds nothing.
type Memo struct{ last atomic.Pointer[parsed] }

type parsed struct {
	text    []byte
	members Object
}

type memoKey struct{}

// WithMemo returns a context whose calls leave their results in memo.
func WithMemo(ctx context.Context, memo *Memo) context.Context {
	return context.WithValue(ctx, memoKey{}, memo)
}

// Note says what ParseObject would return for text. Neither may change afterwards.
func Note(ctx context.Context, text []byte, members Object) {
	if memo, ok := ctx.Value(memoKey{}).(*Memo); ok {
		memo.last.Store(&parsed{text, members})
	}
}

// ParseObject uses the note only for the very bytes that were noted. A result
// that the gate has changed is a copy, and is parsed.
func (m *Memo) ParseObject(text []byte) (Object, error) {
	if m != nil && len(text) > 0 {
		if last := m.last.Load(); last != nil && len(last.text) == len(text) && &last.text[0] == &text[0] {
			return last.members, nil
		}
	}
	return ParseObject(text)
}
