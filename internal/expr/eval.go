package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/interpreter"
)

// state belongs to one evaluation. It is the interpreter's activation, with
// itself as the only variable: paths read the rest from it.
type state struct {
	in        *Input
	spent     int
	result    any
	hasResult bool
}

const stateName = "@state"

func (s *state) ResolveName(name string) (any, bool) { return s, name == stateName }
func (s *state) Parent() interpreter.Activation      { return nil }

func stateOf(frame *interpreter.ExecutionFrame) *state {
	if s, ok := frame.Scope().(*state); ok {
		return s
	}
	s, _ := frame.ResolveName(stateName)
	return s.(*state)
}

type execFunc = func(*interpreter.ExecutionFrame) ref.Val

// step is a node of this package's in cel-go's plan.
type step struct {
	id   int64
	exec execFunc
}

func (n *step) ID() int64                                      { return n.id }
func (n *step) Exec(frame *interpreter.ExecutionFrame) ref.Val { return n.exec(frame) }
func (n *step) Eval(vars interpreter.Activation) ref.Val {
	return interpreter.EvalActivation(vars, n.exec)
}

func failed(v ref.Val) bool {
	_, failed := v.(*types.Err)
	return failed
}

// charged makes an error cost what it takes to build, since a comprehension may
// absorb one on every turn.
func (s *state) charged(v ref.Val) ref.Val {
	if s.spend(1); failed(v) {
		s.spend(costFraction)
	}
	return v
}

func execBinary(run binary, left, right interpreter.InterpretableV2) execFunc {
	return func(frame *interpreter.ExecutionFrame) ref.Val {
		a := left.Exec(frame)
		if failed(a) {
			return a
		}
		b := right.Exec(frame)
		if failed(b) {
			return b
		}
		s := stateOf(frame)
		return s.charged(run(s, a, b))
	}
}

func execCall(run function, operands []interpreter.InterpretableV2) execFunc {
	return func(frame *interpreter.ExecutionFrame) ref.Val {
		args := make([]ref.Val, len(operands))
		for i, operand := range operands {
			if args[i] = operand.Exec(frame); failed(args[i]) {
				return args[i]
			}
		}
		s := stateOf(frame)
		return s.charged(run(s, args))
	}
}

// These wrap what a comprehension runs over, and an index or a key.
const (
	rangeFunction = "@range"
	indexFunction = "@index"
)

// iterationRange charges for every turn in advance, and fixes a map's order.
func iterationRange(s *state, args []ref.Val) ref.Val {
	switch v := args[0].(type) {
	case traits.Lister:
		s.spend(size(v) * costStep)
		return v
	case traits.Mapper:
		return orderedMap{v, newList(s.keys(v))}
	}
	return failf("a list or an object is needed to run over, not %s", kindOf(args[0]))
}

func exactIndex(s *state, args []ref.Val) ref.Val {
	s.spend(textCost(args[0]))
	if _, isWide := args[0].(*wide); isWide {
		return types.WrapErr(ErrInexact)
	}
	return args[0]
}

type orderedMap struct {
	traits.Mapper
	keys traits.Lister
}

func (m orderedMap) Iterator() traits.Iterator { return m.keys.Iterator() }

// path is a variable and fixed fields below it. It is read straight from the
// input, with nothing wrapped on the way.
type path struct {
	variable string
	fields   []string
	// test asks only whether the last field is there.
	test bool
}

// pathOf returns nil unless e is a path.
func pathOf(e ast.Expr, locals []string) *path {
	if e.Kind() == ast.IdentKind && !slices.Contains(locals, e.AsIdent()) {
		return &path{variable: e.AsIdent()}
	}
	operand, name, ok := selection(e)
	if !ok {
		return nil
	}
	p := pathOf(operand, locals)
	if p == nil || p.test {
		return nil
	}
	p.fields = append(p.fields, name)
	p.test = e.Kind() == ast.SelectKind && e.AsSelect().IsTestOnly()
	return p
}

// selection takes apart x.name and x["name"].
func selection(e ast.Expr) (operand ast.Expr, name string, ok bool) {
	switch {
	case e.Kind() == ast.SelectKind:
		return e.AsSelect().Operand(), e.AsSelect().FieldName(), true
	case e.Kind() == ast.CallKind && e.AsCall().FunctionName() == operators.Index:
		args := e.AsCall().Args()
		name, ok = stringLiteral(args[1])
		return args[0], name, ok
	}
	return nil, "", false
}

func stringLiteral(e ast.Expr) (string, bool) {
	text, ok := e.AsLiteral().(types.String)
	return string(text), ok
}

// isJSON reports whether read gives a value.
func (p *path) isJSON() bool { return p.variable != "now" }

func (p *path) exec(frame *interpreter.ExecutionFrame) ref.Val {
	s := stateOf(frame)
	v, err := p.read(s)
	if err != nil {
		return s.charged(types.WrapErr(err))
	}
	return adapt(v)
}

func (p *path) read(s *state) (any, error) {
	if p.variable == "run" && len(p.fields) == 1 && !p.test {
		return s.in.Run.field(p.fields[0]), nil
	}
	v := s.variable(p.variable)
	for i, name := range p.fields {
		object, _ := v.(map[string]any)
		_, isList := v.([]any)
		var found bool
		switch v, found = object[name]; {
		case isList:
			// Even has() fails, as it does in cel-go: the list's items may well have the field.
			return nil, fmt.Errorf("%s is a list, so it has no field %s", strings.Join(append([]string{p.variable}, p.fields[:i]...), "."), name)
		case p.test && i == len(p.fields)-1:
			return found, nil
		case found:
		case p.variable == "args" && i == 0:
			return nil, &MissingArgError{name}
		default:
			return nil, fmt.Errorf("%s.%s is missing", p.variable, strings.Join(p.fields[:i+1], "."))
		}
	}
	return v, nil
}

func (s *state) variable(name string) any {
	switch name {
	case "args":
		return s.in.Args
	case "user":
		return s.in.User
	case "facts":
		return s.in.Facts
	case "approver":
		return s.in.Approver
	case "agent":
		return s.in.Agent
	case "now":
		return types.Timestamp{Time: s.in.Now.UTC()}
	case "run":
		run := &s.in.Run
		return map[string]any{"id": run.ID, "tainted": run.Tainted, "labels": run.field("labels")}
	}
	if !s.hasResult && s.in.Result != nil {
		s.result, s.hasResult = s.in.Result(), true
	}
	return s.result
}

func (r *Run) field(name string) any {
	switch name {
	case "id":
		return r.ID
	case "tainted":
		return r.Tainted
	}
	labels := make([]any, len(r.Labels))
	for i, label := range r.Labels {
		labels[i] = label
	}
	return labels
}
