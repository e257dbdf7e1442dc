package remit_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit/remit"
)

func TestDisable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, supportPolicy)
		r.serve()
		operator, s := r.replica(), r.start(remit.Request{Agent: "triage"}).as("a")
		id := s.asks("refund", refund(2500))

		changed := r.Changed()
		must(t, operator.Disable(r.ctx, "refund", "operator-1"))
		s.gets(remit.CodeUnavailable, "refund", refund(5))
		<-changed
		if got := names(s.Tools(r.ctx)); got != "lookup" {
			t.Errorf("tools = %q", got)
		}
		r.answer(id, true)
		time.Sleep(time.Minute)
		r.reached("refund", 0)
		must(t, operator.Enable(r.ctx, "refund", "operator-1"))
		s.await("", id)

		must(t, operator.Disable(r.ctx, "triage", "operator-1"))
		s.gets(remit.CodeUnavailable, "lookup", `{"order_id":"7"}`)
		r.start().runs("lookup", `{"order_id":"7"}`)
		mustHold(t, fmt.Sprint(operator.Disable(r.ctx, "refunds", "")), `Did you mean "refund"`)
	})
}

func TestAListWithTheProgramsOwnFunctionsFollowsChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		own := remit.Func("own", "Own.", func(context.Context, struct{}) (string, error) { return "", nil })
		r := newRig(t, payPolicy).with(`
tools: {own: {}, pay: {from: shop/refund}}
agents: {a: {tools: [own]}, both: {tools: [own, pay]}}`, func(c *remit.Config) { c.Tools = []remit.Tool{own} })
		alone, both := r.start(), r.start(remit.Request{Agent: "both"})
		lists := func(s session, want int) {
			t.Helper()
			if got := s.Tools(r.ctx); len(got) != want {
				t.Errorf("%s has %q, want %d tools", s.Agent(), names(got), want)
			}
		}
		lists(both, 2)
		r.server.define("refund", "Pay someone else.", refundSchema)
		lists(both, 1)
		lists(alone, 1)
		must(t, r.Disable(r.ctx, "own", "operator-1"))
		lists(alone, 0)
	})
}

func TestNoWriteBeginsAfterDisableHasReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, factPolicy)
		s := r.start()
		entered, release := r.server.blocks("get_order", `{"status":"delivered"}`)
		done := make(chan remit.Result)
		go func() { done <- s.call("pay", amount(1)) }()
		<-entered
		must(t, r.Disable(r.ctx, "pay", "operator-1"))
		release()
		<-done
		r.reached("refund", 0)
	})
}
