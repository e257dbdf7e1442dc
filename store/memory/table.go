package memory

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/store"
)

// table holds the records of one kind. A nil table reads as an empty one.
type table struct {
	rows rows
	// The groups are nil until a query needs them, which for most kinds is never.
	byState, byOwner groups
}

type row struct {
	id     string
	record store.Record
	index  store.Index
}

type rows map[string]*row

// groups holds rows by a field of their index. No query selects the empty value.
type groups map[string]rows

func (g groups) add(value string, r *row) {
	if g == nil || value == "" {
		return
	}
	if g[value] == nil {
		g[value] = rows{}
	}
	g[value][r.id] = r
}

func (g groups) remove(value string, r *row) {
	delete(g[value], r.id)
	if len(g[value]) == 0 {
		delete(g, value)
	}
}

func newTable() *table { return &table{rows: rows{}} }

func (t *table) get(id string) store.Record {
	if t != nil {
		if r := t.rows[id]; r != nil {
			return r.record
		}
	}
	return nil
}

func (t *table) put(id string, record store.Record, index store.Index) {
	if r := t.rows[id]; r != nil {
		if record != nil && r.index.State == index.State && r.index.Owner == index.Owner {
			r.record, r.index = record, index
			return
		}
		t.remove(r)
	}
	if record != nil {
		r := &row{id, record, index}
		t.rows[id] = r
		t.group(r)
	}
}

func (t *table) group(r *row) {
	t.byState.add(r.index.State, r)
	t.byOwner.add(r.index.Owner, r)
}

func (t *table) remove(r *row) {
	delete(t.rows, r.id)
	t.byState.remove(r.index.State, r)
	t.byOwner.remove(r.index.Owner, r)
}

func (t *table) prune(now time.Time) int {
	had := len(t.rows)
	for _, r := range t.rows {
		if until := r.index.Until; !until.IsZero() && until.Before(now) {
			t.remove(r)
		}
	}
	return had - len(t.rows)
}

// selected returns copies, so that they can be sorted outside the lock.
func (t *table) selected(q store.Query) []row {
	if t == nil {
		return nil
	}
	if t.byState == nil && (q.State != "" || q.Owner != "") {
		t.byState, t.byOwner = groups{}, groups{}
		for _, r := range t.rows {
			t.group(r)
		}
	}
	candidates := t.rows
	if q.State != "" {
		candidates = t.byState[q.State]
	}
	if q.Owner != "" && len(t.byOwner[q.Owner]) < len(candidates) {
		candidates = t.byOwner[q.Owner]
	}
	var found []row
	for _, r := range candidates {
		if (q.State == "" || q.State == r.index.State) &&
			(q.Owner == "" || q.Owner == r.index.Owner) &&
			(q.Since.IsZero() || !r.index.At.Before(q.Since)) &&
			(q.Before.IsZero() || r.index.At.Before(q.Before)) {
			found = append(found, *r)
		}
	}
	return found
}

func ordered(found []row, q store.Query) []store.Record {
	slices.SortFunc(found, func(a, b row) int {
		// Round drops the monotonic reading, which a stored time would not have.
		return cmp.Or(a.index.At.Round(0).Compare(b.index.At), strings.Compare(a.id, b.id))
	})
	if q.Newest {
		slices.Reverse(found)
	}
	if q.Limit > 0 {
		found = found[:min(q.Limit, len(found))]
	}
	records := make([]store.Record, len(found))
	for i := range found {
		records[i] = found[i].record
	}
	return records
}
