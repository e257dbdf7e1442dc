package agent_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit/remit"
	"github.com/remit/remit/agent"
	"github.com/remit/remit/examples/support/shop"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/remittest"
)

func budgeted(s *shop.Shop, budget policy.Budget) *remit.Gate {
	return team(s, nil, editAgent("refunds", func(a *policy.Agent) { a.Budget = budget }))
}

func costing(tokens int, turn agent.Response) agent.Response {
	turn.Tokens = tokens
	return turn
}

func TestTurns(t *testing.T) {
	reply := play(t, team(shop.New(), nil), ask("refunds"), lookup, lookup, lookup, lookup)
	wantEnd(t, reply, agent.Stopped, remit.StopTurns)
	remittest.Ran(t, reply, "lookup_order", 4)
}

func TestHandoffsInACircleEnd(t *testing.T) {
	gate := team(shop.New(), nil, editAgent("refunds", func(a *policy.Agent) { a.Handoffs = []string{"triage"} }))
	model := agent.ModelFunc(func(_ context.Context, p agent.Prompt) (agent.Response, error) {
		return remittest.Call(p.Tools[len(p.Tools)-1].Name, ""), nil
	})
	wantEnd(t, must(agent.Loop{Gate: gate, Model: model}.Run(t.Context(), ask("triage"))), agent.Stopped, remit.StopTurns)
}

func TestTokens(t *testing.T) {
	s := shop.New()
	gate := budgeted(s, policy.Budget{Tokens: 1000})
	model := remittest.Script(costing(600, lookup), costing(600, lookup), smallRefund)
	reply, err := agent.Loop{Gate: gate, Model: model}.Run(t.Context(), ask("refunds"))
	wantEnd(t, checked(t, reply, err), agent.Stopped, remit.StopTokens)
	wantRefunds(t, s, 0)
	if left := model.Prompts()[1].MaxTokens; left != 400 {
		t.Errorf("the second turn was allowed %d tokens, want 400", left)
	}
	wantEnd(t, play(t, gate, ask("refunds"), costing(1200, done)), agent.Answered, "")
}

func TestTokensAreEstimatedIfTheServerReportsNone(t *testing.T) {
	wordy := remittest.Together(remittest.Say(strings.Repeat("word ", 1000)), lookup)
	wantEnd(t, play(t, budgeted(shop.New(), policy.Budget{Tokens: 1000}), ask("refunds"), wordy), agent.Stopped, remit.StopTokens)
}

func TestTimeCutsTheModelShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		silent := agent.ModelFunc(func(ctx context.Context, _ agent.Prompt) (agent.Response, error) {
			<-ctx.Done()
			return agent.Response{}, ctx.Err()
		})
		start := time.Now()
		reply := must(agent.Loop{Gate: budgeted(shop.New(), policy.Budget{Time: time.Minute}), Model: silent}.Run(t.Context(), ask("refunds")))
		wantEnd(t, reply, agent.Stopped, remit.StopTime)
		if took := time.Since(start); took != time.Minute {
			t.Errorf("the run took %s", took)
		}
	})
}

func TestAHandoffMovesTheDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		model := agent.ModelFunc(func(ctx context.Context, prompt agent.Prompt) (agent.Response, error) {
			if prompt.Agent == "triage" {
				return remittest.Handoff("refunds"), nil
			}
			<-ctx.Done()
			return agent.Response{}, ctx.Err()
		})
		start := time.Now()
		reply := must(agent.Loop{Gate: budgeted(shop.New(), policy.Budget{Time: time.Second}), Model: model}.Run(t.Context(), ask("triage")))
		wantEnd(t, reply, agent.Stopped, remit.StopTime)
		if took := time.Since(start); took != time.Second {
			t.Errorf("the run took %s", took)
		}
	})
}

func TestTimeCutsAToolShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := solo(policy.Budget{Time: time.Minute}, remit.Func("wait", "Wait.", func(ctx context.Context, _ struct{}) (string, error) {
			<-ctx.Done()
			return "", fmt.Errorf("db-7.internal: %w", ctx.Err())
		}).With(policy.Tool{Effect: policy.Read}))
		reply := play(t, gate, ask("solo"), remittest.Call("wait", ""))
		wantEnd(t, reply, agent.Stopped, remit.StopTime)
		if result := results(reply)[0]; !result.IsError || strings.Contains(result.Text, "db-7") {
			t.Errorf("the result is %+v", result)
		}
	})
}

func TestCallsOfAnUnfinishedTurnNeverRun(t *testing.T) {
	for _, cut := range []agent.Reason{agent.Truncated, agent.Refused} {
		s := shop.New()
		turn := remittest.Together(remittest.Say("I will"), smallRefund)
		turn.Cut = cut
		reply := play(t, team(s, nil), ask("refunds"), turn)
		wantEnd(t, reply, cut, "")
		wantRefunds(t, s, 0)
		if reply.Text != "I will" {
			t.Errorf("the text is %q", reply.Text)
		}
	}
}

func TestEvents(t *testing.T) {
	script := remittest.Script(remittest.Together(remittest.Say("Looking."), lookup, remittest.Handoff("refunds")), done)
	var got []string
	loop := agent.Loop{
		Gate: team(shop.New(), nil),
		Model: agent.ModelFunc(func(ctx context.Context, p agent.Prompt) (agent.Response, error) {
			if p.Agent == "refunds" {
				p.OnText("Do")
				p.OnText("ne.")
			}
			return script.Generate(ctx, p)
		}),
		OnEvent: func(e agent.Event) {
			got = append(got, fmt.Sprint(e.Agent, " ", e.Kind, " ", e.Text+e.Call.Tool, " ", e.Result.Decision.Outcome))
		},
	}
	must(loop.Run(t.Context(), ask("triage")))
	want := "triage text Looking. |triage call lookup_order |triage result lookup_order allow|triage call transfer_to_refunds |" +
		"triage result transfer_to_refunds allow|refunds handoff  |refunds text Do |refunds text ne. "
	if strings.Join(got, "|") != want {
		t.Errorf("got %q", got)
	}
}

func TestAConversation(t *testing.T) {
	gate := team(shop.New(), nil)
	reply := play(t, gate, ask("triage"), lookup, remittest.Say("One."))
	reply.Messages[0].Text = "changed by the caller"
	reply = play(t, gate, after(reply, "triage"), remittest.Say("Two."))
	model := remittest.Script(lookup, remittest.Say("Three."))
	last, err := agent.Loop{Gate: gate, Model: model}.Run(t.Context(), after(reply, "triage"))
	var said []string
	for _, m := range model.Prompts()[0].Messages {
		if m.Role != agent.RoleTool {
			said = append(said, m.Text)
		}
	}
	if got := strings.Join(said, "|"); got != "Help.||One.|Help.|Two.|Help." || checked(t, last, err).Text != "Three." {
		t.Errorf("the model was shown %q", got)
	}
}

func TestAnotherUserCannotJoinAConversation(t *testing.T) {
	s := shop.New()
	gate := team(s, nil)
	paused := play(t, gate, ask("refunds"), largeRefund)
	request := after(paused, "triage")
	request.User = shop.Login("customer-42")
	if reply, err := (agent.Loop{Gate: gate, Model: remittest.Script(done)}).Run(t.Context(), request); err == nil || reply.Messages != nil {
		t.Errorf("got %+v, %v", reply, err)
	}
	answer(t, gate, paused.Pending[0], true)
	wantEnd(t, resume(t, gate, paused, done), agent.Answered, "")
}

func TestAFailedTurnCanBeResumed(t *testing.T) {
	s := shop.New()
	gate := team(s, nil)
	failed, err := agent.Loop{Gate: gate, Model: remittest.Script(smallRefund)}.Run(t.Context(), ask("refunds"))
	if err == nil || failed.Reason != agent.Failed || len(failed.Messages) != 3 {
		t.Fatalf("got %+v, %v", failed, err)
	}
	wantEnd(t, resume(t, gate, failed, done), agent.Answered, "")
	wantRefunds(t, s, 1)
}

func TestACancelledRunKeepsItsTranscript(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	gate := solo(policy.Budget{}, read("ping", func(context.Context) string { return "pong" }))
	loop := agent.Loop{Gate: gate, Model: remittest.Script(remittest.Call("ping", "")), OnEvent: func(e agent.Event) {
		if e.Kind == agent.EventResult {
			cancel()
		}
	}}
	failed, err := loop.Run(ctx, ask("solo"))
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	remittest.Ran(t, resume(t, gate, failed, done), "ping", 1)
}

func TestAnIncompleteLoop(t *testing.T) {
	_, running := agent.Loop{}.Run(t.Context(), ask("triage"))
	_, resuming := agent.Loop{}.Resume(t.Context(), "x")
	if running == nil || resuming == nil {
		t.Errorf("got %v and %v", running, resuming)
	}
}
