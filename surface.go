package remit

import (
	"context"
	"slices"
	"sync"
	"time"
)

type toolList struct {
	offers      []*offer
	disabled    []string
	definitions []Definition
}

// Changed returns a channel that is closed when a list of tools may next have changed.
func (g *Gate) Changed() <-chan struct{} { return g.changed.wait() }

// Tools returns what the model may see of the agent's tools, in the policy's
// order. The slice is shared, and is the same one until the tools change.
func (r *Run) Tools(ctx context.Context) []Definition {
	disabled, err := r.gate.Disabled(ctx)
	if err != nil || r.admitted() != nil || r.isOff(disabled, "") {
		return nil
	}
	a := r.agent
	cached := &a.list
	if r.host != nil {
		cached = &a.hostList
	}
	list := cached.Load()
	unchanged := list != nil && slices.Equal(list.disabled, disabled)
	// The program's own functions never change.
	if unchanged && len(a.sources) == 1 && a.sources[0].name == "" {
		return list.definitions
	}
	offers := a.offers(r.acting(ctx))
	if unchanged && slices.Equal(list.offers, offers) {
		return list.definitions
	}
	list = &toolList{offers: offers, disabled: disabled}
	for _, name := range a.Tools {
		if e, _ := r.entryIn(offers[slices.Index(a.sources, a.surface[name])], disabled, name); e != nil {
			list.definitions = append(list.definitions, e.shown)
		}
	}
	cached.Store(list)
	return list.definitions
}

// entryIn returns one of the agent's tools, or why this run cannot call it.
func (r *Run) entryIn(o *offer, disabled []string, name string) (*entry, error) {
	switch {
	case r.isOff(disabled, name):
		return nil, errDisabled
	case r.host == nil && r.agent.surface[name].name == hostSource:
		return nil, errNotHosted
	}
	return o.entry(name)
}

// Listing is one of an agent's tools, as an operator sees it.
type Listing struct {
	Definition Definition
	// Withheld says why the model does not see the tool, or is nil.
	Withheld error
}

// Surface returns all the tools that the policy gives an agent.
func (g *Gate) Surface(ctx context.Context, agent string) ([]Listing, error) {
	a, err := g.agent(agent)
	if err != nil {
		return nil, err
	}
	disabled, err := g.Disabled(ctx)
	if err != nil {
		return nil, err
	}
	r := Host{&Run{gate: g, first: a, agent: a}}.with(&exchange{})
	offers := a.offers(ctx)
	listings := make([]Listing, len(a.Tools))
	for i, name := range a.Tools {
		e, why := r.entryIn(offers[slices.Index(a.sources, a.surface[name])], disabled, name)
		if listings[i] = (Listing{Definition{Name: name}, why}); e != nil {
			listings[i].Definition = e.shown
		}
	}
	return listings, nil
}

// offers returns what each of the agent's sources has to list.
func (a *agent) offers(ctx context.Context) []*offer {
	offers := make([]*offer, len(a.sources))
	var all sync.WaitGroup
	for i, s := range a.sources {
		if s.isServer() {
			all.Go(func() { offers[i] = s.listing(ctx) })
		} else {
			offers[i], _ = s.current(ctx)
		}
	}
	all.Wait()
	return offers
}

// listing waits for a server only the first time, and not at all if its tools
// are pinned: a pin is safe to show, and a call checks it against the server.
func (s *source) listing(ctx context.Context) *offer {
	o := s.offer.Load()
	if o == nil {
		o, _ = s.renew(ctx, nil)
	}
	if s.asked.Load() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
	} else if o != nil && len(o.pins) == len(o.tools) {
		return o
	}
	o, _ = s.current(ctx)
	return o
}
