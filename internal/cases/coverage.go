package cases

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/sandbox"
	"github.com/remit/remit/policy"
)

// Rule is a part of a policy that can stop a call, or ask about one.
type Rule struct {
	Path string `json:"path"`
	Line int    `json:"line"`

	// A case bears on the rule only if it uses this tool or agent.
	tool, agent string
	remove      func(*policy.Policy)
}

// uncoveredBy returns the rules that could be removed with no case failing, and
// how many rules there are. The cases must pass under p.
func uncoveredBy(ctx context.Context, all []*Case, p *policy.Policy, resolved sandbox.Resolved) (uncovered []Rule, total int, err error) {
	byTool, byAgent := map[string][]*Case{}, map[string][]*Case{}
	for _, c := range all {
		byAgent[c.Agent] = append(byAgent[c.Agent], c)
		for _, call := range c.Calls {
			byTool[call.Tool], byAgent[call.Agent] = append(byTool[call.Tool], c), append(byAgent[call.Agent], c)
		}
	}
	rules, uncovered := rulesOf(p), []Rule{}
	for _, rule := range rules {
		bearing := byTool[rule.tool]
		if rule.tool == "" {
			bearing = byAgent[rule.agent]
		}
		missed, err := isMissed(ctx, rule, p, resolved, slices.Compact(slices.Clone(bearing)))
		if err != nil {
			return nil, 0, fmt.Errorf("testing without %s: %w", rule.Path, err)
		}
		if !missed {
			uncovered = append(uncovered, rule)
		}
	}
	return uncovered, len(rules), nil
}

// isMissed reports whether any of the cases fails without the rule.
func isMissed(ctx context.Context, rule Rule, p *policy.Policy, resolved sandbox.Resolved, cases []*Case) (bool, error) {
	if len(cases) == 0 {
		return false, nil
	}
	open := func(copied *policy.Policy) (*sandbox.Sandbox, error) {
		rule.remove(copied)
		return sandbox.New(ctx, copied, resolved, nil)
	}
	box, err := open(onlyFor(p, cases))
	if err != nil {
		// Some other part of the policy names a tool that was left out.
		if box, err = open(sandbox.Copy(p)); err != nil {
			return true, ctx.Err() // The policy does not even load without the rule.
		}
	}
	for _, c := range cases {
		if failure, err := c.run(ctx, box); failure != nil || err != nil {
			return true, err
		}
	}
	return false, nil
}

// onlyFor copies p with just the tools that the cases call and the reads behind
// their facts, so that a large policy is not compiled whole for each of its rules.
func onlyFor(p *policy.Policy, cases []*Case) *policy.Policy {
	small := *p
	small.Tools, small.Agents = map[string]policy.Tool{}, maps.Clone(p.Agents)
	for _, c := range cases {
		for _, call := range c.Calls {
			if tool, ok := p.Tools[call.Tool]; ok {
				small.Tools[call.Tool] = tool
			}
		}
	}
	facts, labels := map[string]bool{}, map[string]bool{}
	for _, tool := range small.Tools {
		for _, fact := range tool.Facts {
			facts[fact.From] = true
		}
	}
	for name, tool := range p.Tools {
		if facts[cmp.Or(tool.From, name)] {
			small.Tools[name] = tool
		}
		// A condition may name only a label that some tool gives.
		for label := range tool.Result.Labels {
			if !labels[label] {
				small.Tools[name], labels[label] = tool, true
			}
		}
	}
	for name, agent := range p.Agents {
		agent.Tools = slices.DeleteFunc(slices.Clone(agent.Tools), func(tool string) bool { _, kept := small.Tools[tool]; return !kept })
		small.Agents[name] = agent
	}
	return &small
}

// boundless is a max that no call reaches.
const boundless = "1000000000000000000"

func rulesOf(p *policy.Policy) []Rule {
	var rules []Rule
	offered := map[string]bool{}
	for name, agent := range p.Agents {
		add := func(change func(*policy.Agent), path ...any) {
			at := p.ErrorAt("", append([]any{"agents", name}, path...)...)
			rules = append(rules, Rule{Path: at.Path, Line: at.Line, agent: name, remove: func(p *policy.Policy) {
				agent := p.Agents[name]
				change(&agent)
				p.Agents[name] = agent
			}})
		}
		if agent.Callers != "" {
			add(func(a *policy.Agent) { a.Callers = "" }, "callers")
		}
		if agent.Budget.Calls > 0 {
			add(func(a *policy.Agent) { a.Budget.Calls = 1 << 30 }, "budget", "calls")
		}
		for _, tool := range agent.Tools {
			offered[tool] = true
		}
	}
	for name := range offered {
		eachRule(p.Tools[name], func(change func(*policy.Tool), path ...any) {
			at := p.ErrorAt("", append([]any{"tools", name}, path...)...)
			rules = append(rules, Rule{Path: at.Path, Line: at.Line, tool: name, remove: func(p *policy.Policy) {
				tool := p.Tools[name]
				change(&tool)
				p.Tools[name] = tool
			}})
		})
	}
	slices.SortFunc(rules, func(a, b Rule) int { return cmp.Or(a.Line-b.Line, strings.Compare(a.Path, b.Path)) })
	return rules
}

// eachRule passes add each rule of a tool, with a change that switches it off
// and leaves the rest as it is.
func eachRule(tool policy.Tool, add func(change func(*policy.Tool), path ...any)) {
	for arg := range tool.Bind {
		add(func(t *policy.Tool) { t.Bind = without(t.Bind, arg) }, "bind", arg)
	}
	for arg := range tool.Set {
		add(func(t *policy.Tool) { t.Set = without(t.Set, arg) }, "set", arg)
	}
	for arg, narrowing := range tool.Args {
		if schema, ok := narrowing.(policy.Schema); !ok || len(without(schema, "description")) > 0 {
			add(func(t *policy.Tool) { t.Args = without(t.Args, arg) }, "args", arg)
		}
	}
	for kind := range tool.Origin {
		add(func(t *policy.Tool) { t.Origin = without(t.Origin, kind) }, "origin", kind)
	}
	for i := range tool.Require {
		add(func(t *policy.Tool) { t.Require = slices.Delete(slices.Clone(t.Require), i, i+1) }, "require", i)
	}
	for i := range tool.Limits {
		add(func(t *policy.Tool) { t.Limits = slices.Clone(t.Limits); t.Limits[i].Max = boundless }, "limits", i)
	}
	approval := *cmp.Or(tool.Approval, policy.Always())
	if approval.When != "false" && (tool.Approval != nil || tool.Effect != policy.Read) {
		add(func(t *policy.Tool) { never := approval; never.When, t.Approval = "false", &never }, "approval")
	}
	if approval.By != "" {
		add(func(t *policy.Tool) { anyone := approval; anyone.By, t.Approval = "", &anyone }, "approval", "by")
	}
}

func without[V any](m map[string]V, key string) map[string]V {
	m = maps.Clone(m)
	delete(m, key)
	return m
}
