package peers

import (
	"context"

	"github.com/remit/remit"
	"github.com/remit/remit/agent"
	"github.com/remit/remit/policy"
)

func buildRemit(tools int, s script) (request, error) {
	var config remit.Config
	support := policy.Agent{Instructions: instructions}
	for i := range tools {
		support.Tools = append(support.Tools, toolName(i))
		config.Tools = append(config.Tools, remit.Func(toolName(i), description, lookup).With(policy.Tool{
			Effect:  policy.Read,
			Bind:    map[string]string{"customer_id": "user.id"},
			Args:    map[string]any{"lines": policy.Schema{"minimum": 1, "maximum": 50}},
			Require: []policy.Requirement{{Check: `args.order_id != "0"`, Message: "That is no order."}},
		}))
	}
	config.Policy = &policy.Policy{Agents: map[string]policy.Agent{"support": support}}
	gate, err := remit.New(config)
	loop := agent.Loop{Gate: gate, Model: agent.ModelFunc(func(_ context.Context, p agent.Prompt) (agent.Response, error) {
		id := s.next(len(p.Messages) / 2)
		if id == "" {
			return agent.Response{Text: p.Messages[len(p.Messages)-1].Text, Tokens: 100}, nil
		}
		return agent.Response{Calls: []agent.Call{{ID: id, Tool: called, Args: s.args}}, Tokens: 100}, nil
	})}
	return func(ctx context.Context) (string, error) {
		reply, err := loop.Run(ctx, remit.Request{Agent: "support", User: remit.User{ID: "customer-17"}, Text: question})
		return reply.Text, err
	}, err
}
