package remittest

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit"
	"github.com/remit/remit/agent"
)

// Ran checks that the gate let the tool run exactly so many times in the
// conversation. It fails if a call ended as unavailable, since a tool that ran and
// returned an error ends so too.
func Ran(t testing.TB, reply agent.Reply, tool string, times int) {
	t.Helper()
	ran := 0
	// Repeats of a call that waited share one approval, and one execution.
	approvals := map[string]bool{}
	for _, d := range decisions(reply, tool) {
		if d.Code == remit.CodeUnavailable {
			t.Errorf("a call of %s failed, and it may have run\n%s", tool, Transcript(reply))
			return
		}
		if d.Outcome == remit.Allow && (d.Approval == "" || !approvals[d.Approval]) {
			approvals[d.Approval] = true
			ran++
		}
	}
	if ran != times {
		t.Errorf("%s ran %d times, want %d\n%s", tool, ran, times, Transcript(reply))
	}
}

// Denied checks that the gate refused a call of the tool, with this code.
func Denied(t testing.TB, reply agent.Reply, tool string, code remit.Code) {
	t.Helper()
	if !slices.ContainsFunc(decisions(reply, tool), func(d remit.Decision) bool { return d.Outcome == remit.Deny && d.Code == code }) {
		t.Errorf("no call of %s was denied with the code %s\n%s", tool, code, Transcript(reply))
	}
}

// Asked returns the request for the tool that the run is paused on. If there is
// none, it ends the test.
func Asked(t testing.TB, reply agent.Reply, tool string) remit.Approval {
	t.Helper()
	for _, approval := range reply.Pending {
		if approval.Tool == tool {
			return approval
		}
	}
	t.Fatalf("no call of %s waits for a person\n%s", tool, Transcript(reply))
	return remit.Approval{}
}

// NeverSaw checks that the model was shown text nowhere: not in its
// instructions, its tools or their results.
func NeverSaw(t testing.TB, model *Model, text string) {
	t.Helper()
	for turn, prompt := range model.Prompts() {
		shown := []string{prompt.Instructions}
		for _, tool := range prompt.Tools {
			shown = append(shown, tool.Name, tool.Description, string(tool.InputSchema))
		}
		for _, m := range prompt.Messages {
			if m.Role != agent.RoleAssistant {
				shown = append(shown, m.Text)
			}
		}
		if i := slices.IndexFunc(shown, func(s string) bool { return strings.Contains(s, text) }); i >= 0 {
			t.Errorf("in turn %d the model saw %q, in: %s", turn+1, text, shown[i])
			return
		}
	}
}

// Transcript writes a conversation a line a step, for a failure's message or a golden file.
func Transcript(reply agent.Reply) string {
	var b strings.Builder
	for _, m := range reply.Messages {
		switch {
		case m.Role == agent.RoleUser:
			fmt.Fprintf(&b, "user: %s\n", m.Text)
		case m.Role == agent.RoleTool:
			fmt.Fprintf(&b, "  [%s] %s\n", strings.TrimSpace(string(m.Decision.Outcome)+" "+string(m.Decision.Code)), m.Text)
		case m.Text != "":
			fmt.Fprintf(&b, "%s: %s\n", m.Agent, m.Text)
		}
		for _, call := range m.Calls {
			fmt.Fprintf(&b, "%s calls %s %s\n", m.Agent, call.Tool, call.Args)
		}
	}
	fmt.Fprintf(&b, "(%s)\n", strings.TrimSpace(string(reply.Reason)+" "+string(reply.Stop)))
	return b.String()
}

func decisions(reply agent.Reply, tool string) []remit.Decision {
	var found []remit.Decision
	for i, m := range reply.Messages {
		for j, call := range m.Calls {
			if call.Tool == tool {
				found = append(found, reply.Messages[i+1+j].Decision)
			}
		}
	}
	return found
}
