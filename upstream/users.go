package upstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/remit/remit"
)

const (
	maxSessions = 1024
	// sessionIdle is how long a user's session outlasts their last call.
	sessionIdle = 5 * time.Minute
	// maxOffered bounds the tools that are remembered from other users' lists.
	maxOffered = 4096
)

const (
	errNoUser     = remit.Failure("This server is reached only with a user's own rights.")
	errNotOffered = remit.Failure("The tool's server does not offer it to this user. Tell the user.")
)

var errAllBusy = errors.New("too many users are calling it at once")

// users stands behind a Server whose tokens are delegated. Each user gets a Server
// of their own, so they share no session, connection or token with anyone.
type users struct {
	server *Server
	limit  int

	mu       sync.Mutex
	sessions map[owner]*session
	// offered holds each tool as it was last listed, to whichever user, and merged
	// the same as a catalogue. The gate knows only one for each server.
	offered map[string]*tool
	merged  *remit.Catalog
}

type owner struct{ id, login string }

// session is one user's Server. Its other fields are under users.mu.
type session struct {
	*Server
	owner owner
	busy  int
	used  time.Time
	idle  *time.Timer
	// listed is the session's own catalogue when it last agreed with merged.
	listed, merged *remit.Catalog
}

// catalog returns the tools as the calling user's session has them, together with
// those that only others were offered. A call is thus checked against the
// definition that will run, and users with fewer rights hide nothing from the rest.
func (u *users) catalog(ctx context.Context, patient bool) (*remit.Catalog, error) {
	s, err := u.enter(ctx)
	if err != nil {
		return nil, u.server.explain(err)
	}
	defer u.leave(s)
	l, err := s.listing(ctx, patient)
	if err != nil {
		return nil, s.explain(err)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if s.listed != l.catalog || s.merged != u.merged {
		u.merge(l)
		s.listed, s.merged = l.catalog, u.merged
	}
	return u.merged, nil
}

func (u *users) merge(l *listing) {
	changed := u.merged == nil
	if len(u.offered) > maxOffered+len(l.tools) {
		clear(u.offered)
		changed = true
	}
	for name, t := range l.tools {
		if old := u.offered[name]; old == nil || !bytes.Equal(old.text, t.text) {
			u.offered[name], changed = t, true
		}
	}
	if !changed {
		return
	}
	u.merged = u.server.callable(slices.Sorted(maps.Keys(u.offered)), u.offered, l.conn.mirrors(), u.caller)
}

func (u *users) caller(t *tool) func(context.Context, json.RawMessage) (remit.Output, error) {
	return func(ctx context.Context, args json.RawMessage) (remit.Output, error) {
		s, err := u.enter(ctx)
		if err != nil {
			return remit.Output{}, u.server.explain(notSent{err})
		}
		defer u.leave(s)
		return s.caller(t)(ctx, args)
	}
}

// enter returns the session of the user whom ctx acts for, until leave.
func (u *users) enter(ctx context.Context) (*session, error) {
	user := remit.UserFrom(ctx)
	if user.ID == "" {
		return nil, errNoUser
	}
	// A user who can get no token gets no session, and no person is asked about their call.
	if _, err := u.server.bearer.credential.TokenFor(ctx, user); err != nil {
		return nil, err
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.server.life.Err() != nil {
		return nil, errClosed
	}
	who := owner{user.ID, user.Login}
	s := u.sessions[who]
	if s == nil {
		if len(u.sessions) >= u.limit && !u.evict() {
			return nil, errAllBusy
		}
		s = &session{Server: u.server.as(user), owner: who}
		s.idle = time.AfterFunc(sessionIdle, func() { u.expire(s) })
		u.sessions[who] = s
	}
	s.busy++
	return s, nil
}

func (u *users) leave(s *session) {
	u.mu.Lock()
	defer u.mu.Unlock()
	s.busy--
	s.used = time.Now()
}

// evict ends the session that has been idle for longest, if any is idle.
func (u *users) evict() bool {
	var oldest *session
	for _, s := range u.sessions {
		if s.busy == 0 && (oldest == nil || s.used.Before(oldest.used)) {
			oldest = s
		}
	}
	if oldest != nil {
		u.drop(oldest)
	}
	return oldest != nil
}

func (u *users) expire(s *session) {
	u.mu.Lock()
	defer u.mu.Unlock()
	switch left := sessionIdle - time.Since(s.used); {
	case u.sessions[s.owner] != s:
	case s.busy > 0:
		s.idle.Reset(sessionIdle)
	case left > 0:
		s.idle.Reset(left)
	default:
		u.drop(s)
	}
}

func (u *users) drop(s *session) {
	delete(u.sessions, s.owner)
	s.idle.Stop()
	u.server.work.Go(func() { _ = s.Close() })
}

// close ends every session. The Server's life has ended, so none can follow.
func (u *users) close() {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, s := range u.sessions {
		u.drop(s)
	}
}

// as returns a Server like s that acts for one user alone.
func (s *Server) as(user remit.User) *Server {
	own := &Server{
		name: s.name, settings: s.settings, timeout: s.timeout, pace: s.pace, secrets: s.secrets, dial: s.dial,
		log:    s.log.With("user", user.ID),
		bearer: &bearer{credential: s.bearer.credential, user: remit.User{ID: user.ID, Login: user.Login}},
	}
	own.life, own.end = context.WithCancelCause(s.life)
	return own
}
