package schema

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/value"
)

// Violation says why arguments are refused.
type Violation struct {
	// Arg is the first argument at fault, if one can be named.
	Arg string
	// Hidden says that only a value that the gate filled is at fault. Message is then for the operator.
	Hidden bool
	// Message tells the model what to change. It never names or quotes a hidden argument.
	Message string
}

// maxProblems is how many arguments one message speaks of.
const maxProblems = 3

// CheckSupplied checks the names that the model gave. A hidden or removed
// argument reads exactly like one that does not exist.
func (s *Schema) CheckSupplied(args map[string]any) *Violation {
	return s.unknown(args, (*argument).visible)
}

func (s *Schema) unknown(args map[string]any, known func(*argument) bool) *Violation {
	first, found := "", false
	for name := range args {
		if !known(s.byName[name]) && (!found || name < first) {
			first, found = name, true
		}
	}
	if !found {
		return nil
	}
	hint := suggest.Hint(first, s.visible)
	if len(s.visible) == 0 {
		hint = " This tool takes none."
	}
	return &Violation{Arg: clip(first), Message: fmt.Sprintf("There is no argument %s.%s", quote(first), clipTo(hint, 400))}
}

// Check checks the final arguments: the model's, the Defaults and the hidden
// ones. A hidden one may be absent, so that the rest can be checked before it is known.
func (s *Schema) Check(args map[string]any) *Violation {
	var fault, hiddenFault *Violation
	var scan scan
	present, problems := 0, 0
	for _, a := range s.args {
		v, given := args[a.name]
		problem := ""
		switch {
		case a.removed && !a.hidden:
		case given:
			if present++; problems < maxProblems && !scan.spent() {
				problem = s.problem(&scan, a, v)
			}
		case a.required && !a.hidden && problems < maxProblems:
			problem = clip(a.name) + " is required."
		}
		switch {
		case problem == "":
		case a.hidden:
			hiddenFault = &Violation{Arg: a.name, Hidden: true, Message: problem}
		case fault == nil:
			fault, problems = &Violation{Arg: a.name, Message: problem}, 1
		default:
			fault.Message += " " + problem
			problems++
		}
	}
	switch {
	case present < len(args):
		return s.unknown(args, func(a *argument) bool { return a != nil && (a.hidden || !a.removed) })
	case fault != nil:
		return fault
	case hiddenFault != nil:
		return hiddenFault
	case !s.hasWhole, slices.ContainsFunc(s.wholeNeeds, func(name string) bool { _, given := args[name]; return !given }):
		return nil
	}
	if problem := s.problem(&scan, nil, args); problem != "" {
		return &Violation{Message: problem}
	}
	return nil
}

// Names returns all the arguments, hidden and removed ones too.
func (s *Schema) Names() []string { return slices.Collect(maps.Keys(s.byName)) }

// CheckValue checks a value for one argument, hidden or not.
func (s *Schema) CheckValue(arg string, v any) error {
	a := s.byName[arg]
	if a == nil {
		return fmt.Errorf("the tool has no argument %s", quote(arg))
	}
	v, err := value.Of(v)
	if err != nil {
		return err
	}
	if problem := s.problem(new(scan), a, v); problem != "" {
		return errors.New(strings.TrimSuffix(problem, "."))
	}
	return nil
}

// scan is the work on one call. The shortcuts have a budget of their own, so
// that trying them costs the validator none.
type scan struct {
	survey
	quick work
}

// problem says what is wrong with v, if anything. v is the argument a, or if a
// is nil, all of the arguments.
func (s *Schema) problem(scan *scan, a *argument, v any) string {
	if a != nil && a.shortcut.passes(v, &scan.quick) {
		return ""
	}
	compiled, err := s.validator()
	switch {
	case err != nil:
		return sentence(nil, notAllowed)
	case a == nil:
		return s.validate(&scan.survey, compiled.AllOf[0], v)
	}
	return s.validate(&scan.survey, compiled.Properties[a.name], v, a.name)
}

func (s *Schema) validate(scan *survey, compiled *jsonschema.Schema, v any, path ...string) (problem string) {
	defer func() {
		if r := recover(); r == (timedOut{}) {
			scan.cost, problem = maxCost+1, sentence(path, tooCostly)
		} else if r != nil {
			panic(r)
		}
	}()
	switch {
	case scan.visit(compiled, v):
	case scan.spent():
		return sentence(path, tooCostly)
	case len(path) == 0:
		// The fault may name a key of a hidden argument.
		return sentence(nil, notAllowed)
	default:
		return sentence(path, scan.fault)
	}
	err := compiled.Validate(v)
	if err == nil {
		return ""
	}
	var failure *jsonschema.ValidationError
	if !errors.As(err, &failure) {
		return sentence(path, notAllowed)
	}
	e := explainer{schema: s, whole: len(path) == 0}
	f := e.explain(failure)
	return sentence(slices.Concat(path, f.path), f.clause())
}
