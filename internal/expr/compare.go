package expr

import (
	"errors"
	"fmt"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
)

// errSpelledNumber keeps "13" from slipping past a rule about 13: many tools
// take the two as one.
var errSpelledNumber = errors.New("a number was compared with a string that spells it; convert one with string() or double()")

// equal is deep equality. Unlike CEL's own, it never turns an element's error
// into an answer.
func (s *state) equal(a, b ref.Val) (bool, error) {
	s.spend(1)
	switch x := a.(type) {
	case types.String:
		if y, ok := b.(types.String); ok {
			s.spend(min(len(x), len(y)) / fastBytesPerStep)
			return x == y, nil
		}
		if isNumber(b) {
			return s.equal(b, a)
		}
	case types.Int, types.Double, *wide:
		return s.equalNumber(a, b)
	case traits.Lister:
		if y, ok := b.(traits.Lister); ok {
			return s.equalLists(x, y)
		}
	case traits.Mapper:
		if y, ok := b.(traits.Mapper); ok {
			return s.equalMaps(x, y)
		}
	case *types.Optional:
		if y, ok := b.(*types.Optional); ok && x.HasValue() && y.HasValue() {
			return s.equal(x.GetValue(), y.GetValue())
		}
	}
	return kindOf(a) == kindOf(b) && types.Equal(a, b) == types.True, nil
}

func (s *state) equalNumber(n, other ref.Val) (bool, error) {
	text, spelled := other.(types.String)
	if spelled {
		other, _ = numberIn(string(text))
	}
	if !isNumber(other) {
		return false, nil
	}
	order, err := s.compareNumbers(n, other)
	if spelled {
		s.spend(costFraction)
		if err == nil && order == 0 {
			err = errSpelledNumber
		}
	}
	return err == nil && order == 0, err
}

func (s *state) equalLists(a, b traits.Lister) (bool, error) {
	if size(a) != size(b) {
		return false, nil
	}
	for i := range types.Int(size(a)) {
		if same, err := s.equal(a.Get(i), b.Get(i)); !same {
			return false, err
		}
	}
	return true, nil
}

func (s *state) equalMaps(a, b traits.Mapper) (bool, error) {
	if size(a) != size(b) {
		return false, nil
	}
	for _, key := range s.keys(a) {
		other, found := b.Find(key)
		if !found {
			return false, nil
		}
		if same, err := s.equal(a.Get(key), other); !same {
			return false, err
		}
	}
	return true, nil
}

// order compares two values of one ordered type. Anything else is an error.
func (s *state) order(a, b ref.Val) (int, error) {
	if isNumber(a) && isNumber(b) {
		return s.compareNumbers(a, b)
	}
	if x, ok := a.(traits.Comparer); ok && kindOf(a) == kindOf(b) {
		s.spend(min(textCost(a), textCost(b)))
		if order, ok := x.Compare(b).(types.Int); ok {
			return int(order), nil
		}
	}
	return 0, fmt.Errorf("%s cannot be ordered against %s", kindOf(a), kindOf(b))
}

func equality(want bool) binary {
	return func(s *state, a, b ref.Val) ref.Val {
		same, err := s.equal(a, b)
		return answer(same == want, err)
	}
}

func ordering(less, equal, greater bool) binary {
	return func(s *state, a, b ref.Val) ref.Val {
		order, err := s.order(a, b)
		return answer(less && order < 0 || equal && order == 0 || greater && order > 0, err)
	}
}

func answer(holds bool, err error) ref.Val {
	if err != nil {
		return types.WrapErr(err)
	}
	return types.Bool(holds)
}

func in(s *state, item, collection ref.Val) ref.Val {
	switch c := collection.(type) {
	case traits.Lister:
		for i := range types.Int(size(c)) {
			if same, err := s.equal(item, c.Get(i)); same || err != nil {
				return answer(same, err)
			}
		}
		return types.False
	case traits.Mapper:
		text, isText := item.(types.String)
		if !isText {
			return answer(s.setOf(s.keys(c)).has(s, item))
		}
		s.spend(textCost(item))
		if _, found := c.Find(item); found {
			return types.True
		}
		if n, ok := numberIn(string(text)); ok {
			if _, found := c.Find(n); found {
				return types.WrapErr(errSpelledNumber)
			}
		}
		return types.False
	}
	return failf("`in` needs a list or an object on its right, not %s", kindOf(collection))
}

// set finds strings and whole numbers by hashing, and the rest by search.
type set struct {
	hashed map[ref.Val]bool
	// Each value is in one of these, for whatever a hash cannot settle.
	texts, ints, others []ref.Val
}

func (s *state) setOf(items []ref.Val) *set {
	set := &set{hashed: make(map[ref.Val]bool, len(items))}
	for _, item := range items {
		set.add(s, item)
	}
	return set
}

func (set *set) add(s *state, v ref.Val) {
	s.spend(costStep + textCost(v))
	switch v.(type) {
	case types.String:
		set.hashed[v], set.texts = true, append(set.texts, v)
	case types.Int:
		set.hashed[v], set.ints = true, append(set.ints, v)
	default:
		set.others = append(set.others, v)
	}
}

func (set *set) has(s *state, v ref.Val) (bool, error) {
	s.spend(1 + textCost(v))
	search := [...][]ref.Val{set.others, set.texts, set.ints}
	switch v.(type) {
	case types.String:
		if set.hashed[v] {
			return true, nil
		}
		search[1] = nil
	case types.Int:
		if set.hashed[v] {
			return true, nil
		}
		search[2] = nil
	}
	for _, items := range search {
		for _, item := range items {
			if same, err := s.equal(v, item); same || err != nil {
				return same, err
			}
		}
	}
	return false, nil
}
