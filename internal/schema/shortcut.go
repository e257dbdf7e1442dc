package schema

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/shopspring/decimal"

	"github.com/remit/remit/internal/value"
)

// shortcut passes a value that fits a schema of the common keywords, many times
// faster than the validator. It never refuses: what it cannot pass is validated.
// So it knows no keyword, such as not or oneOf, under which a failure is a pass.
type shortcut struct {
	types, required []string
	choices         []any
	listed, closed  bool
	checks          []*check
	all, some       []*shortcut

	bounds             []bound
	step               *decimal.Decimal
	pattern            *pattern
	length, size, keys span
	items, others      *shortcut
	properties         []property
}

type property struct {
	name string
	*shortcut
}

// span is the least and the most of a count.
type span struct{ least, most int }

func spanOf(n node, least, most string) span {
	count := func(key string, absent int) int {
		if d, ok := number(n[key]); ok {
			return int(min(d.IntPart(), math.MaxInt))
		}
		return absent
	}
	return span{count(least, 0), count(most, math.MaxInt)}
}

func (s span) has(count int) bool { return s.least <= count && count <= s.most }

// bound is a limit on a number, which must lie on its side: 1 is above, and -1 below.
type bound struct {
	text      json.Number
	nearest   float64
	side      int
	exclusive bool
}

func nearest(n json.Number) float64 {
	// Past the range of a float this is an infinity, which still keeps order.
	f, _ := strconv.ParseFloat(string(n), 64)
	return f
}

func (b bound) admits(n json.Number) bool {
	// Rounding keeps order, so floats that differ settle it.
	order := cmp.Compare(nearest(n), b.nearest)
	if order == 0 && n != b.text {
		x, _ := value.Decimal(n)
		y, _ := value.Decimal(b.text)
		order = x.Cmp(y)
	}
	return order == b.side || order == 0 && !b.exclusive
}

// shortcuts makes those for one tool.
type shortcuts struct {
	defs  map[*def]*shortcut
	count int
	// unfit says that the argument at hand has a keyword that only the validator knows.
	unfit bool
}

// of returns the shortcut for an argument, or nil if it can have none.
func (m *shortcuts) of(n node) *shortcut {
	m.unfit = false
	if c := m.make(n); !m.unfit {
		return c
	}
	clear(m.defs)
	return nil
}

func (m *shortcuts) make(n node) *shortcut {
	if m.count++; m.count > maxSchemas || m.unfit {
		m.unfit = true
		return nil
	}
	c := &shortcut{
		types: typesOf(n), required: get[[]string](n, "required"), checks: n.checks(),
		length: spanOf(n, "minLength", "maxLength"), size: spanOf(n, "minItems", "maxItems"), keys: spanOf(n, "minProperties", "maxProperties"),
	}
	if n.isNever() {
		c.types = nil
		return c
	}
	c.choices, c.listed = choices(n)
	for key, v := range n {
		m.keyword(c, key, v)
	}
	// Keys that differ only by case from these are for the survey to find, in every alternative.
	m.unfit = m.unfit || !c.closed && len(c.properties)+len(c.required) > 0
	return c
}

func (m *shortcuts) keyword(c *shortcut, key string, v any) {
	switch key {
	case "type", "required", "enum", "const", "format", "uniqueItems", keyChecks,
		"minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties":
	case "minimum", "exclusiveMinimum":
		c.bounds = append(c.bounds, bound{v.(json.Number), nearest(v.(json.Number)), 1, key != "minimum"})
	case "maximum", "exclusiveMaximum":
		c.bounds = append(c.bounds, bound{v.(json.Number), nearest(v.(json.Number)), -1, key != "maximum"})
	case "multipleOf":
		step, _ := number(v)
		c.step = &step
	case "pattern":
		c.pattern, _ = compilePattern(v.(string))
		m.unfit = m.unfit || c.pattern == nil || c.pattern.linear == nil
	case "items":
		c.items = m.make(v.(node))
	case "properties":
		for _, member := range v.(members) {
			c.properties = append(c.properties, property{member.name, m.make(member.node)})
		}
	case "additionalProperties":
		if c.closed = v.(node).isNever(); !c.closed {
			c.others = m.make(v.(node))
		}
	case "anyOf":
		for _, branch := range v.([]node) {
			c.some = append(c.some, m.make(branch))
		}
	case "allOf", keyAlso:
		for _, part := range v.([]node) {
			c.all = append(c.all, m.make(part))
		}
	case "$ref":
		c.all = append(c.all, m.target(v.(*def)))
	default:
		m.unfit = m.unfit || keywordNamed[key].on != annotation
	}
}

func (m *shortcuts) target(d *def) *shortcut {
	if m.defs[d] == nil {
		// It is noted first, since the definition may refer to itself.
		m.defs[d] = new(shortcut)
		if c := m.make(d.node); c != nil {
			*m.defs[d] = *c
		}
	}
	return m.defs[d]
}

// passes reports whether v certainly fits. It gives up when the work is spent.
func (c *shortcut) passes(v any, w *work) bool {
	if c == nil || !w.enter() {
		return false
	}
	ok := hasType(c.types, v) && (!c.listed || c.lists(v, w)) && c.fits(v, w) &&
		!slices.ContainsFunc(c.checks, func(k *check) bool { return !w.spend(weight(v, k.cost())) || k.validate(v) != nil }) &&
		!slices.ContainsFunc(c.all, func(part *shortcut) bool { return !part.passes(v, w) }) &&
		(c.some == nil || slices.ContainsFunc(c.some, func(branch *shortcut) bool { return branch.passes(v, w) }))
	w.depth--
	return ok
}

// lists finds a scalar that is spelled as the schema spells it.
func (c *shortcut) lists(v any, w *work) bool {
	switch v.(type) {
	case []any, map[string]any:
		return false
	}
	return w.spend(len(c.choices)/16) && slices.Contains(c.choices, v)
}

// fits applies the keywords for the type of v.
func (c *shortcut) fits(v any, w *work) bool {
	switch v := v.(type) {
	case string:
		// A character takes from one to four bytes.
		return (c.length.has(len(v)) && c.length.has(len(v)/utf8.UTFMax) || w.spend(len(v)/128) && c.length.has(utf8.RuneCountInString(v))) &&
			(c.pattern == nil || w.match(c.pattern, v) && c.pattern.MatchString(v))
	case json.Number:
		return c.fitsNumber(v, w)
	case []any:
		return c.size.has(len(v)) && (c.items == nil || !slices.ContainsFunc(v, func(item any) bool { return !c.items.passes(item, w) }))
	case map[string]any:
		return c.keys.has(len(v)) && w.spend((len(c.properties)+len(c.required))/4) && c.fitsObject(v, w)
	}
	return true
}

func (c *shortcut) fitsNumber(n json.Number, w *work) bool {
	if !value.InRange(n) || !w.spend(numberCost(n)) || slices.ContainsFunc(c.bounds, func(b bound) bool { return !b.admits(n) }) {
		return false
	}
	if c.step == nil {
		return true
	}
	d, _ := value.Decimal(n)
	return d.Mod(*c.step).IsZero()
}

func (c *shortcut) fitsObject(object map[string]any, w *work) bool {
	if slices.ContainsFunc(c.required, func(name string) bool { _, given := object[name]; return !given }) {
		return false
	}
	if c.others != nil {
		// Stopping at the first failure would make the cost depend on the map's order.
		ok := true
		for _, v := range object {
			if ok = c.others.passes(v, w) && ok; w.spent() {
				return false
			}
		}
		return ok
	}
	found := 0
	for _, p := range c.properties {
		if v, given := object[p.name]; given {
			if found++; !p.passes(v, w) {
				return false
			}
		}
	}
	return !c.closed || found == len(object)
}
