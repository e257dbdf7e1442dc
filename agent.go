package remit

import (
	"cmp"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/remit/remit/internal/expr"
	"github.com/remit/remit/internal/rule"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/policy"
)

// agent is an agent of the policy, with its defaults filled in.
type agent struct {
	policy.Agent
	name string
	line int
	// surface gives the source of each of its tools.
	surface map[string]*source
	sources []*source
	// reaches holds the agent itself and all that handoffs lead to.
	reaches map[string]bool
	callers *expr.Expr
	// list is what was last listed, and hostList the same with declared functions.
	list, hostList atomic.Pointer[toolList]
}

func (g *Gate) addAgents() error {
	g.agents = make(map[string]*agent, len(g.policy.Agents))
	for name, rules := range g.policy.Agents {
		a := &agent{Agent: rules, name: name, line: g.policy.Line("agents", name), surface: map[string]*source{}, reaches: map[string]bool{}}
		a.Budget.Calls = cmp.Or(a.Budget.Calls, policy.DefaultCalls)
		a.Budget.Time = cmp.Or(a.Budget.Time, policy.DefaultTime)
		a.Budget.Turns = cmp.Or(a.Budget.Turns, policy.DefaultTurns)
		for _, tool := range rules.Tools {
			s, _ := g.sourceOf(rule.From(g.policy, tool))
			if a.surface[tool] = s; !slices.Contains(a.sources, s) {
				a.sources = append(a.sources, s)
			}
		}
		for _, reached := range rule.Reach(g.policy, name) {
			a.reaches[reached] = true
		}
		if rules.Callers != "" {
			var err error
			if a.callers, err = expr.Compile(rules.Callers, expr.Scope{Place: expr.Callers}); err != nil {
				return g.policy.ErrorAt(err.Error(), "agents", name, "callers")
			}
		}
		g.agents[name] = a
	}
	return nil
}

func (g *Gate) agent(name string) (*agent, error) {
	if a := g.agents[name]; a != nil {
		return a, nil
	}
	return nil, faultf(ErrNotFound, "the policy has no agent %.80q.%s", name, suggest.Hint(name, slices.Collect(maps.Keys(g.agents))))
}

// admitted returns an error unless the run's user may use its agent.
func (r *Run) admitted() error {
	a := r.agent
	if a.callers != nil {
		if ok, err := a.callers.Bool(&expr.Input{User: r.claims}); !ok || err != nil {
			return faultf(ErrForbidden, "this user may not use the agent %s", a.name)
		}
	} else if r.start.Standing && r.start.Login != "" {
		// Anyone at the company has a login, and no host has vouched for this one.
		return faultf(ErrForbidden, "the agent %s is not open to users of the company's login: its policy has no callers", a.name)
	}
	return nil
}
