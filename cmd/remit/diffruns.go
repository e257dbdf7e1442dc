package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/remit/remit"
	"github.com/remit/remit/policy"
	"github.com/remit/remit/review"
)

// comparison counts what two policies make of the same recorded runs.
type comparison struct {
	Runs    int     `json:"runs"`
	Calls   int     `json:"calls"`
	Before  stops   `json:"before"`
	After   stops   `json:"after"`
	Changed []shift `json:"changed"`
}

// stops counts the calls that one policy stopped, and the runs in which it asked.
type stops struct {
	Asked     int `json:"asked"`
	Denied    int `json:"denied"`
	RunsAsked int `json:"runs_asked"`
}

// shift is a recorded call that two policies decide differently.
type shift struct {
	Run json.RawMessage `json:"run"`
	// Call counts from 1.
	Call   int           `json:"call"`
	Tool   string        `json:"tool"`
	Before remit.Outcome `json:"before"`
	After  remit.Outcome `json:"after"`
	// Reason is why the stricter of the two stopped the call.
	Reason string `json:"reason"`
}

// compareRuns replays the runs in files under both policies.
func compareRuns(cmd *cobra.Command, before, after *policy.Policy, definitions review.Definitions, agent string, files []string) (*comparison, error) {
	ctx := cmd.Context()
	newGate, err := review.Open(ctx, after, definitions, nil)
	if err != nil {
		return nil, err
	}
	if definitions, err = withPinsBeside(before, definitions); err != nil {
		return nil, err
	}
	oldGate, err := review.Open(ctx, before, definitions, nil)
	if err != nil {
		return nil, err
	}
	c := &comparison{Changed: []shift{}}
	return c, eachRecording(cmd, files, after, agent, func(first string, recording review.Recording) error {
		now, err := newGate.Replay(ctx, first, recording)
		if err != nil {
			return err
		}
		old, err := oldGate.Replay(ctx, first, recording)
		if err != nil {
			return fmt.Errorf("under %s: %w", before.Source.File, err)
		}
		c.add(recording, old, now)
		return nil
	})
}

func (c *comparison) add(recording review.Recording, old, now []review.Step) {
	c.Runs++
	c.Calls += len(now)
	c.Before.count(old)
	c.After.count(now)
	for i, call := range recording.Calls {
		s := shift{Run: recording.ID, Call: i + 1, Tool: call.Tool, Before: old[i].Decision.Outcome, After: now[i].Decision.Outcome}
		if s.Before == s.After {
			continue
		}
		stricter := now[i]
		if s.Before == remit.Deny || s.After == remit.Allow {
			stricter = old[i]
		}
		if s.Reason = stricter.Decision.Message; len(stricter.Reasons) > 0 {
			s.Reason = stricter.Reasons[0].Text
		}
		c.Changed = append(c.Changed, s)
	}
}

func (o *stops) count(steps []review.Step) {
	asked := o.Asked
	for _, step := range steps {
		switch step.Decision.Outcome {
		case remit.Ask:
			o.Asked++
		case remit.Deny:
			o.Denied++
		}
	}
	if o.Asked > asked {
		o.RunsAsked++
	}
}

// shownShifts keeps the text short. The JSON has them all.
const shownShifts = 50

func (c *comparison) print(w io.Writer) error {
	share := func(n, of int) string { return fmt.Sprintf("%d (%.1f%%)", n, 100*float64(n)/float64(max(of, 1))) }
	fmt.Fprintf(w, "\nRuns: %d. Calls: %d. Decisions that change: %d.\n\n", c.Runs, c.Calls, len(c.Changed))
	t := newTable(w)
	t.row("POLICY", "CALLS THAT ASK", "RUNS THAT ASK", "CALLS DENIED")
	t.row("old", share(c.Before.Asked, c.Calls), share(c.Before.RunsAsked, c.Runs), share(c.Before.Denied, c.Calls))
	t.row("new", share(c.After.Asked, c.Calls), share(c.After.RunsAsked, c.Runs), share(c.After.Denied, c.Calls))
	if err := t.flush(); err != nil || len(c.Changed) == 0 {
		return err
	}

	fmt.Fprintln(w)
	t.row("RUN", "CALL", "TOOL", "OLD", "NEW", "REASON")
	for _, s := range c.Changed[:min(len(c.Changed), shownShifts)] {
		t.row(fmt.Sprintf("%.64s", strings.Trim(string(s.Run), `"`)), strconv.Itoa(s.Call), fmt.Sprintf("%.64s", s.Tool), string(s.Before), string(s.After), fmt.Sprintf("%.200s", s.Reason))
	}
	if err := t.flush(); err != nil || len(c.Changed) <= shownShifts {
		return err
	}
	_, err := fmt.Fprintf(w, "%d more are in the output of --json.\n", len(c.Changed)-shownShifts)
	return err
}
