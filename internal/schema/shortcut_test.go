package schema

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// agree fails if the shortcut for the argument passes what the validator or its survey refuses.
func agree(t *testing.T, s *Schema, a *argument, v any) (quick, full bool) {
	t.Helper()
	compiled, err := s.validator()
	if err != nil {
		t.Fatal(err)
	}
	problem := s.validate(new(survey), compiled.Properties[a.name], v, a.name)
	if quick = a.shortcut.passes(v, new(work)); quick && problem != "" {
		t.Fatalf("the shortcut passes %s, but %s\n%s", canonical(v), problem, s.Shown)
	}
	return quick, problem == ""
}

func TestShortcutPassesOnlyWhatTheValidatorDoes(t *testing.T) {
	g, passed := generator{Rand: rand.New(rand.NewPCG(5, 6))}, 0
	for range 1000 {
		s, err := Narrow([]byte(canonical(g.tool())), Narrowing{Args: pick(g, nil, map[string]any{"x": g.schema(g.IntN(2), false)})})
		for i := 0; err == nil && len(s.args) > 0 && i < 60; i++ {
			if quick, _ := agree(t, s, pick(g, s.args...), g.value(2)); quick {
				passed++
			}
		}
	}
	if passed < 5000 {
		t.Errorf("only %d values passed, which proves little", passed)
	}
}

func TestShortcutIsExactOnScalars(t *testing.T) {
	numbers := strings.Fields(`0 -0 0.0 1e-400 -1e-400 1e400 -1e400 2e400 0.1 0.10 0.3 0.30000000000000000001 0.29999999999999999999 12.50 1.25e1
		1 1.0 0.99999999999999999999 100E-2 -7 9007199254740992 9007199254740993 9007199254740992.5 18446744073709551621`)
	schemas := []string{`{"type":"integer"}`, `{"minLength":2}`, `{"maxLength":2}`, `{"minLength":3,"maxLength":9}`, `{"multipleOf":0.1}`, `{"multipleOf":3}`}
	values := []any{"", "a", "ab", "abc", "é", "éé", "𝄞", "𝄞𝄞", "𝄞𝄞𝄞", "abcdefghi", "abcdefghij"}
	for _, n := range numbers {
		values = append(values, json.Number(n))
		for _, key := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"} {
			schemas = append(schemas, `{"`+key+`":`+n+`}`)
		}
	}
	for _, own := range schemas {
		s, err := one(t, own, "")
		if err != nil {
			t.Fatal(err)
		}
		for _, v := range values {
			if quick, full := agree(t, s, s.args[0], v); quick != full {
				t.Errorf("%s leaves %v to the validator", own, v)
			}
		}
	}
}

func TestShortcutLeavesToTheSurveyWhatOnlyItRefuses(t *testing.T) {
	for _, c := range []struct{ own, narrowing, v string }{
		{`{"anyOf":[{"type":"object"},{"properties":{"kind":{}},"additionalProperties":true}]}`, "", `{"Kind":1}`},
		{`{"anyOf":[{"type":"object"},{"required":["kind"]}]}`, "", `{"Kind":1}`},
		{`{"minimum":0}`, "", `1e999999999`},
		{`{"type":"array"}`, `{"hosts":["a.test"]}`, `[` + repeat(maxCost/ruleCost, `"http://a.test/%[1]d"`) + `]`},
	} {
		s, err := one(t, c.own, c.narrowing)
		if err != nil {
			t.Fatal(err)
		}
		if _, full := agree(t, s, s.args[0], parse(t, c.v)); full {
			t.Errorf("%.40s passes %s", c.v, c.own)
		}
	}
}

func TestWhatOnlyTheValidatorKnowsGetsNoShortcut(t *testing.T) {
	// Backtracking may time out, and the second use of a definition must not get what the first left half made.
	for _, def := range []string{`{"pattern":"^(?=a)"}`, `{"not":{"const":1}}`} {
		s := mustNarrow(t, `{"properties":{"a":{"$ref":"#/$defs/x"},"b":{"$ref":"#/$defs/x"}},"$defs":{"x":`+def+`}}`, Narrowing{})
		if s.args[0].shortcut != nil || s.args[1].shortcut != nil {
			t.Errorf("%s has a shortcut", def)
		}
	}
}

func TestShortcutsCoverRealTools(t *testing.T) {
	tools, plain := realTools(t, "mcp-tools/*.json"), 0
	for _, tool := range tools {
		n, _ := everyArgument(t, tool)
		s := mustNarrow(t, string(tool.InputSchema), n)
		if _, err := s.validator(); err != nil {
			t.Errorf("%s: %v", tool.Name, err)
		}
		if !s.hasWhole && !slices.ContainsFunc(s.args, func(a *argument) bool { return a.shortcut == nil }) {
			plain++
		}
	}
	if t.Logf("%d of %d tools need the validator only to word a refusal", plain, len(tools)); plain*10 < len(tools)*9 {
		t.Error("that is fewer than nine in ten")
	}
}
