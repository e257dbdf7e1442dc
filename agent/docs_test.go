package agent_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/store/sqlite"
)

func TestTheManualQuotesTheExample(t *testing.T) {
	squeeze := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	example := squeeze(string(must(os.ReadFile("example_test.go"))) + string(must(os.ReadFile("docs_test.go"))))
	blocks := regexp.MustCompile("(?s)```go\r?\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../docs/library.md"))), -1)
	if len(blocks) == 0 {
		t.Fatal("the manual has no Go")
	}
	for _, block := range blocks {
		if !strings.Contains(example, squeeze(block[1])) {
			t.Errorf("this is not in example_test.go or docs_test.go, so nothing runs it:\n%s", block[1])
		}
	}
}

func TestTheManualsServiceKeepsItsLimitsOverARestart(t *testing.T) {
	file := filepath.Join(t.TempDir(), "remit.db")
	tools := []remit.Tool{remit.Func("refund", "Refund an order.", issueRefund)}
	p := must(policy.Parse("remit.yaml", []byte(`
tools: {refund: {approval: never, limits: [{max: 1, per: user, window: 1d}]}}
agents: {support: {tools: [refund]}}`)))

	service := func() remit.Outcome {
		ctx := t.Context()
		db, err := sqlite.Open(ctx, file) // from the package store/sqlite
		if err != nil {
			log.Fatal(err)
		}
		defer db.Close()
		gate, err := remit.New(remit.Config{Policy: p, Tools: tools, Store: db})
		if err != nil {
			log.Fatal(err)
		}
		serving, stop := context.WithCancel(ctx)
		var background sync.WaitGroup
		background.Go(func() { gate.Serve(serving) })
		defer func() { stop(); background.Wait() }()

		run := must(gate.Start(ctx, remit.Request{Agent: "support", User: remit.User{ID: "customer-17"}}))
		return run.Call(ctx, "refund", []byte(`{"order":"4128","amount":5}`)).Decision.Outcome
	}
	if first, second := service(), service(); first != remit.Allow || second != remit.Deny {
		t.Errorf("got %s, and after a restart %s", first, second)
	}
}
