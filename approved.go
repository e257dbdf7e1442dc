package remit

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/remit/remit/internal/pause"
	"github.com/remit/remit/internal/record"
	"github.com/remit/remit/store"
)

const (
	// A process that runs an approved call says so every aliveEvery. After
	// lostAfter with no word, the outcome is unknown.
	aliveEvery = 2 * time.Second
	lostAfter  = 15 * time.Second
	// For rolloutTime, a gate leaves an approved call that was asked about under
	// another rule to the gates that have that rule.
	rolloutTime = time.Minute
	retryEvery  = time.Second
)

// runApproved begins the approved calls of servers' tools.
func (g *Gate) runApproved(ctx context.Context, work *sync.WaitGroup) error {
	approved, err := record.Approvals.List(ctx, g.store, store.Query{State: string(Approved)})
	for _, a := range approved {
		if a.Function || g.now().Sub(a.Answered) < rolloutTime && !g.hasRule(ctx, a) {
			continue
		}
		if _, begun := g.approved.LoadOrStore(a.ID, true); begun {
			continue
		}
		work.Go(func() {
			defer g.approved.Delete(a.ID)
			err := g.runStored(context.WithoutCancel(ctx), a, nil)
			if err == nil {
				return
			}
			if !errors.Is(err, errNotHere) {
				g.log.Error("cannot run an approved call", "approval", a.ID, "error", err)
			}
			_ = pause.For(ctx, retryEvery)
		})
	}
	return err
}

// hasRule reports whether the gate is known to have the rule that asked.
func (g *Gate) hasRule(ctx context.Context, a *record.Approval) bool {
	agent := g.agents[a.Agent]
	if agent == nil || agent.surface[a.Tool] == nil {
		return false
	}
	// The pins say which rule it is, without waiting for the server.
	o, _ := agent.surface[a.Tool].renew(ctx, nil)
	e, _ := o.entry(a.Tool)
	return e != nil && e.binding == a.Binding
}

var errNotHere = errors.New("the tool is unavailable to this gate")

// runStored takes an approved call through the whole gate again, in the run that
// its conversation has reached. The request stays approved if the tool cannot be
// reached, or another got there first.
func (g *Gate) runStored(ctx context.Context, a *record.Approval, host *exchange) error {
	conv, err := record.Conversations.Read(ctx, g.store, a.Conversation)
	if err != nil {
		return err
	}
	if conv == nil {
		return errNoConversation
	}
	latest, err := g.Run(ctx, conv.Run)
	if err != nil {
		return err
	}
	r := *latest
	r.host = host
	if r.start.Standing {
		start := *r.start
		start.Claims, start.Login, r.claims, r.start = a.Claims, a.Login, claimsWithID(a.User, a.Claims), &start
	}
	if r.agent = g.agents[a.Agent]; r.agent == nil {
		return errNotHere
	}
	// The call would find this out too, but a watcher would be told of every try.
	if source := r.agent.surface[a.Tool]; source != nil {
		disabled, err := g.Disabled(ctx)
		if err != nil {
			return err
		}
		offer, down := source.current(r.acting(ctx))
		if _, withheld := r.entryIn(offer, disabled, a.Tool); !isPersonal(down) && (down != nil || withheld != nil) {
			return errNotHere
		}
	}
	defer g.settled.fire()
	_, err = (&call{run: &r, name: a.Tool, supplied: []byte(a.Supplied), approved: a}).pass(ctx)
	return err
}

// keepAlive says that an approved call is still running, until stop is called.
func (g *Gate) keepAlive(a *record.Approval) (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for tick := time.Tick(aliveEvery); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			// If this fails for long, waiters are told that the outcome is unknown.
			_ = g.changeRequest(ctx, a, func(c *conversation, a *record.Approval) error {
				c.spendApproval(a)
				return nil
			})
		}
	}()
	return stop
}

func isLost(a *record.Approval, now time.Time) bool {
	return State(a.State) == Spent && !a.Done && now.Sub(a.Alive) > lostAfter
}
