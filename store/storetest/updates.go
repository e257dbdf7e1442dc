package storetest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/store"
)

// together runs work in many goroutines, spread over the stores.
func together(t *testing.T, stores []store.Store, workers int, work func(s store.Store, worker int) error) {
	t.Helper()
	var group sync.WaitGroup
	errs := make([]error, workers)
	for worker := range workers {
		group.Go(func() { errs[worker] = work(stores[worker%len(stores)], worker) })
	}
	group.Wait()
	check(t, errors.Join(errs...))
}

func testRollback(t *testing.T, open func() store.Store) {
	s := open()
	refused := errors.New("refused")
	together(t, []store.Store{s}, 90, func(s store.Store, worker int) error {
		err := s.Update(t.Context(), locks("a"), func(tx store.Tx) error {
			if err := Increment("a")(tx); err != nil || worker%3 == 0 {
				return err
			}
			tx.Put(Key("litter"), &Item{Count: 1})
			if worker%3 == 1 {
				return refused
			}
			panic("a fault in one change")
		})
		switch {
		case worker%3 == 0:
			return err
		case worker%3 == 1 && errors.Is(err, refused), worker%3 == 2 && strings.Contains(fmt.Sprint(err), "a fault in one change"):
			return nil
		}
		return fmt.Errorf("change %d: wrong error: %w", worker, err)
	})
	equal(t, "the count", Count(t, s, "a"), 30)
	equal(t, "what failed changes wrote", get(t, s, Key("litter")), nil)
	equal(t, "entries", Intact(t, s).Entries, 30)
}

// Neither record exists at first, and callers name the two in both orders.
func testIsolation(t *testing.T, open func() store.Store) {
	stores := []store.Store{open(), open(), open()}
	const workers, rounds = 24, 15
	together(t, stores, workers, func(s store.Store, worker int) error {
		keys := locks("a", "b")
		if worker%2 == 0 {
			keys = locks("b", "a", "b")
		}
		for range rounds {
			err := s.Update(t.Context(), keys, func(tx store.Tx) error {
				_, err := add(tx, Key("b"), -1)
				return errors.Join(err, Increment("a")(tx))
			})
			if err != nil {
				return err
			}
		}
		return nil
	})
	equal(t, "the first count", Count(t, stores[0], "a"), workers*rounds)
	equal(t, "the second count", Count(t, stores[1], "b"), -workers*rounds)
	equal(t, "entries", Intact(t, stores[2]).Entries, workers*rounds)
	for i, entry := range audit(t, stores[0], store.AuditQuery{}) {
		equal(t, "the place in the log of changes that share a lock", entry.Line, i+1)
	}
}

func testGuardedKeys(t *testing.T, open func() store.Store) {
	stores := []store.Store{open(), open()}
	together(t, stores, 60, func(s store.Store, _ int) error {
		return s.Update(t.Context(), locks("guard"), Increment("a"))
	})
	equal(t, "a count under another key's lock", Count(t, stores[0], "a"), 60)
}

func testContext(t *testing.T, open func() store.Store) {
	s := open()
	ctx, cancel := context.WithCancel(t.Context())
	check(t, s.Update(ctx, locks("a"), func(tx store.Tx) error {
		cancel()
		return Increment("a")(tx)
	}))
	allFail(ctx, t, s, context.Canceled)
	equal(t, "changes that had begun when their context ended", Count(t, s, "a"), 1)
}

func allFail(ctx context.Context, t *testing.T, s store.Store, want error) {
	t.Helper()
	errs := map[string]error{"Update": s.Update(ctx, locks("a"), Increment("a"))}
	_, errs["Get"] = s.Get(ctx, Key("a"))
	_, errs["List"] = s.List(ctx, store.Query{Kind: items})
	_, errs["Audit"] = store.Verify(ctx, s)
	_, errs["Prune"] = s.Prune(ctx, epoch)
	_, errs["PruneAudit"] = s.PruneAudit(ctx, epoch)
	for method, err := range errs {
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", method, err, want)
		}
	}
}

func testLater(t *testing.T, open func() store.Store) {
	s := open()
	together(t, []store.Store{s}, 8, func(s store.Store, worker int) error {
		id := fmt.Sprint(worker)
		for round := 1; round <= 10; round++ {
			s.Later(locks(id), Increment(id))
			var count int
			err := s.Update(t.Context(), locks(id), func(tx store.Tx) (err error) {
				count, err = add(tx, Key(id), 0)
				return err
			})
			if err != nil || count != round {
				return errors.Join(err, fmt.Errorf("an Update after %d deferred changes saw %d", round, count))
			}
		}
		return nil
	})

	s.Later(locks("a"), Increment("a"))
	equal(t, "Get", Count(t, s, "a"), 1)
	s.Later(locks("b"), Increment("b"))
	equal(t, "List", names(t, s, store.Query{Newest: true, Limit: 1}), "b")
	const flood = 5000
	for range flood {
		s.Later(locks("c"), Increment("c"))
	}
	entries := audit(t, s, store.AuditQuery{Run: "c"})
	equal(t, "Audit", len(entries), flood)

	ran := make(chan struct{})
	s.Later(nil, func(store.Tx) error {
		close(ran)
		return nil
	})
	<-ran // with nothing to prompt it
}

func testClose(t *testing.T, open func() store.Store) {
	s, other := open(), open()
	s.Later(locks("a"), Increment("a"))
	check(t, s.Close())
	allFail(t.Context(), t, s, store.ErrClosed)
	if other != s {
		equal(t, "a change deferred before Close", Count(t, other, "a"), 1)
	}
}
