package remit

import (
	"cmp"
	"context"
	"strings"

	"github.com/remit/remit/internal/record"
	"github.com/remit/remit/store"
)

// These are the steps between a request's states. Each takes a copy of
// the record, changes it, and stores it.

func (c *conversation) put(a *record.Approval) {
	stored := *a
	c.tx.Put(record.Approvals.Key(a.ID), &stored)
}

// logRequest records a change of a request's state.
func (c *conversation) logRequest(a *record.Approval, message string) {
	secrets := c.gate.secrets
	args := secrets.JSON(maskArgs([]byte(a.Args), a.Secret))
	c.tx.Log(store.Entry{
		Time: c.now, Run: a.Run, Agent: a.Agent, User: a.User, Tool: a.Tool, Args: args, Filled: a.Filled,
		Outcome: a.State, Message: secrets.String(message), Policy: c.gate.hash, Line: a.Reasons[0].Line, Approval: a.ID, Approver: a.Approver,
	})
}

func (c *conversation) expire(a *record.Approval) {
	if isOpen(a) && stateAt(a, c.now) == Expired {
		c.withdraw(a, "Its time ran out.")
	}
}

func (c *conversation) withdraw(a *record.Approval, why string) {
	a.State, a.Note = string(Expired), why
	c.settled(a)
	c.put(a)
	c.logRequest(a, why)
}

func (c *conversation) spendApproval(a *record.Approval) {
	a.State, a.Alive = string(Spent), c.now
	c.put(a)
}

// conclude keeps what came of an approved call, for the model to collect.
func (c *conversation) conclude(a *record.Approval, r Result, ran bool) {
	a.Done, a.Ran = true, ran
	c.settled(a)
	c.put(a)
	c.tx.Put(record.Results.Key(a.ID), &record.Result{
		Outcome: string(r.Decision.Outcome), Code: string(r.Decision.Code), Message: r.Decision.Message, Line: r.Decision.Line,
		Text: strings.ToValidUTF8(r.Text, "\uFFFD"), MCP: strings.ToValidUTF8(string(r.MCP), "\uFFFD"), IsError: r.IsError, At: c.now,
	})
}

// told notes that the model has learnt how a request ended.
func (c *conversation) told(a *record.Approval) {
	a.Told = true
	c.put(a)
	c.waited()
}

// settled takes a request off the list. The clock stays stopped until the run's
// next step, for a run that has paused.
func (c *conversation) settled(a *record.Approval) {
	c.waited()
	c.keepUnsettled(func(ref record.Ref) bool { return ref.ID != a.ID })
}

// changeRequest changes a request, as it stands under its conversation's lock.
func (g *Gate) changeRequest(ctx context.Context, a *record.Approval, change func(*conversation, *record.Approval) error) error {
	return g.store.Update(ctx, []store.Key{record.Conversations.Key(a.Conversation)}, func(tx store.Tx) error {
		c, err := g.open(tx, a.Conversation)
		if err != nil {
			return err
		}
		current, err := record.Approvals.Get(tx, a.ID)
		if current == nil {
			return cmp.Or(err, faultf(ErrNotFound, "there is no request %s", a.ID))
		}
		c.expire(current)
		if err := change(c, current); err != nil {
			return err
		}
		c.save()
		return nil
	})
}

func (g *Gate) expireAll(ctx context.Context) error {
	for _, state := range []State{Pending, Approved} {
		open, err := record.Approvals.List(ctx, g.store, store.Query{State: string(state)})
		for _, a := range open {
			if err == nil && stateAt(a, g.now()) == Expired {
				err = g.changeRequest(ctx, a, func(*conversation, *record.Approval) error { return nil })
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
