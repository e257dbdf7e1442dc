package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/value"
)

// ErrTwin says that an expression would have found a field absent which a tool
// that ignores case finds present, as has(args.options.force) does with "Force".
var ErrTwin = errors.New("a key in the arguments differs only by case from a field that the rule looks for")

// probe notes that the expression goes on if object lacks the field name. It
// matters only for an object that may come from the model and have any key.
func (c *checker) probe(object shape, name string) {
	if object.kinds == kindOptional {
		object = object.element()
	}
	root, _, _ := strings.Cut(object.name, ".")
	_, isLocal := c.local(root)
	others := slices.Contains([]string{"user", "approver", "facts", "result", "run"}, root)
	if object.can(kindMap) && object.others != closed && (isLocal || !others) {
		c.probed[value.Fold(name)] = append(c.probed[value.Fold(name)], name)
	}
}

// refuseTwins looks at any depth, since a loop variable may stand for any part of an argument.
func (e *Expr) refuseTwins(v any) error {
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			if err := e.refuseTwins(item); err != nil {
				return err
			}
		}
	case map[string]any:
		for key, member := range v {
			if names := e.probed[value.Fold(key)]; names != nil && !slices.Contains(names, key) {
				return fmt.Errorf("%w: %q", ErrTwin, names[0])
			}
			if err := e.refuseTwins(member); err != nil {
				return err
			}
		}
	}
	return nil
}
