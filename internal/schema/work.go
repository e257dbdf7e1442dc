package schema

import (
	"encoding/json"
	"time"

	"github.com/remit/remit/internal/value"
)

// maxCost bounds the work on one call. A unit is about what it takes the
// validator to apply one simple schema to one value.
const maxCost = 1 << 20

const tooCostly = "must be smaller or less deeply nested to be checked"

// work is what one pass over a call's arguments has used.
type work struct {
	cost, depth  int
	backtracking time.Duration
}

func (w *work) spent() bool { return w.cost > maxCost || w.backtracking > patternTime }

// spend reports whether the work may go on.
func (w *work) spend(cost int) bool {
	w.cost += cost
	return !w.spent()
}

// enter charges for applying one schema inside those that are being applied.
// Depth costs, because the validator looks back along its stack for cycles and
// copies it into errors. If enter is true, the caller takes 1 from depth when done.
func (w *work) enter() bool {
	if !w.spend(1 + w.depth/8) {
		return false
	}
	w.depth++
	return true
}

// match charges for trying a pattern on text.
func (w *work) match(p *pattern, text string) bool {
	if p.linear != nil {
		return w.spend(len(text) * p.size / 64)
	}
	// Only running it tells what it costs.
	start := time.Now()
	p.MatchString(text)
	w.backtracking += time.Since(start)
	return w.spend(1)
}

// numberCost is that of reading a number exactly.
func numberCost(n json.Number) int {
	if value.HasExponent(n) {
		return len(n)/8 + 8
	}
	return len(n) / 8
}

// weight is the cost of reading all of v.
func weight(v any, perItem int) int {
	total := 0
	switch v := v.(type) {
	case string:
		return perItem + len(v)/64
	case json.Number:
		return perItem + numberCost(v)
	case []any:
		for _, item := range v {
			total += weight(item, perItem)
		}
	case map[string]any:
		for _, item := range v {
			total += weight(item, perItem)
		}
	}
	return total + perItem
}
