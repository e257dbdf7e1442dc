package peers

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"testing"
)

const (
	instructions = "Look up the customer's orders."
	question     = "Where is order 4127?"
	called       = "lookup_0"
	description  = "Look up an order."
	arguments    = `{"order_id":"4127","lines":3}`
	// result is also the model's answer, which shows that the tool ran.
	result = `{"order_id":"4127","status":"delivered"}`
)

type query struct {
	Order    string `json:"order_id"`
	Lines    int    `json:"lines"`
	Customer string `json:"customer_id,omitempty"`
}

type order struct {
	ID     string `json:"order_id"`
	Status string `json:"status"`
}

func lookup(_ context.Context, q query) (order, error) { return order{q.Order, "delivered"}, nil }

func toolName(i int) string { return "lookup_" + strconv.Itoa(i) }

// request makes one request, and returns the answer.
type request func(context.Context) (string, error)

// script is what the model does: it calls a tool with args, once in each of so
// many turns, and then answers with the last result.
type script struct {
	args  string
	calls int
}

// next returns the id of the next call, or "" if it is time to answer.
func (s script) next(results int) string {
	if results == s.calls {
		return ""
	}
	return callIDs[results]
}

var callIDs = strings.Fields("call_1 call_2 call_3 call_4 call_5 call_6 call_7 call_8 call_9")

// A library builds an agent with so many tools.
type library struct {
	name  string
	build func(tools int, s script) (request, error)
}

var libraries = []library{{"remit", buildRemit}, {"eino", buildEino}, {"fantasy", buildFantasy}}

func TestEveryLibraryRunsTheTool(t *testing.T) {
	for _, lib := range libraries {
		ask, err := lib.build(3, script{arguments, 9})
		if err != nil {
			t.Fatal(err)
		}
		if answer, err := ask(t.Context()); err != nil || answer != result {
			t.Errorf("%s answered %q, %v", lib.name, answer, err)
		}
	}
}

func TestRemitIsTimedWithItsChecksOn(t *testing.T) {
	for args, want := range map[string]string{
		`{"order_id":"4127","lines":51}`:                  "lines",
		`{"order_id":"0","lines":3}`:                      "That is no order.",
		`{"order_id":"4127","lines":3,"customer_id":"x"}`: "customer_id",
	} {
		ask, err := buildRemit(3, script{args, 1})
		if err != nil {
			t.Fatal(err)
		}
		if answer, err := ask(t.Context()); err != nil || !strings.Contains(answer, want) {
			t.Errorf("%s: got %q, %v", args, answer, err)
		}
	}
}

func BenchmarkRequest(b *testing.B) {
	for _, size := range []struct{ tools, calls int }{{3, 1}, {100, 1}, {3, 9}, {100, 9}} {
		for _, lib := range libraries {
			b.Run(fmt.Sprintf("tools=%d/calls=%d/%s", size.tools, size.calls, lib.name), func(b *testing.B) {
				ask, err := lib.build(size.tools, script{arguments, size.calls})
				if err != nil {
					b.Fatal(err)
				}
				b.ReportAllocs()
				for b.Loop() {
					if answer, err := ask(context.Background()); err != nil || answer != result {
						b.Fatalf("answered %q, %v", answer, err)
					}
				}
			})
		}
	}
}
