package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/remit/remit/internal/value"
)

// survey walks a value with every schema that the validator might apply to it.
// The validator cannot be interrupted, and takes exponential time on recursive
// alternatives, so its work is measured first. The same walk finds keys that a
// tool which ignores case would take for one that the schema names.
type survey struct {
	work
	// fault is why a visit failed, unless the work is spent.
	fault string
}

// visit reports whether v may go to the validator.
func (s *survey) visit(schema *jsonschema.Schema, v any) bool {
	if schema == nil {
		return true
	}
	if !s.own(schema, v) || !s.enter() {
		return false
	}
	ok := s.children(schema, v) && s.visit(schema.Ref, v) && s.visit(schema.Not, v) &&
		s.visit(schema.If, v) && s.visit(schema.Then, v) && s.visit(schema.Else, v) &&
		s.all(schema.AllOf, v) && s.all(schema.AnyOf, v) && s.all(schema.OneOf, v)
	s.depth--
	return ok
}

func (s *survey) all(schemas []*jsonschema.Schema, v any) bool {
	for _, schema := range schemas {
		if !s.visit(schema, v) {
			return false
		}
	}
	return true
}

// own charges for the keywords of schema that apply no other schema.
func (s *survey) own(schema *jsonschema.Schema, v any) bool {
	choices := 0
	if schema.Enum != nil {
		choices = len(schema.Enum.Values)
	}
	if schema.Format != nil {
		perItem := 1
		if strings.HasPrefix(schema.Format.Name, rulePrefix) {
			perItem = ruleCost
		}
		if !s.spend(weight(v, perItem)) {
			return false
		}
	}
	switch v := v.(type) {
	case json.Number:
		if !value.InRange(v) {
			s.fault = "must hold no number that is out of range"
			return false
		}
		cost := numberCost(v)
		return s.spend(cost + (cost+2)*choices)
	case string:
		if schema.MinLength != nil || schema.MaxLength != nil {
			s.cost += len(v) / 128
		}
		return s.spend(choices/16) && (schema.Pattern == nil || s.match(schema.Pattern.(*pattern), v))
	case []any, map[string]any:
		if choices > 0 || schema.Const != nil {
			return s.spend((1 + choices) * weight(v, 2))
		}
	}
	return true
}

func (s *survey) children(schema *jsonschema.Schema, v any) bool {
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			sub := schema.Items2020
			if i < len(schema.PrefixItems) {
				sub = schema.PrefixItems[i]
			}
			if !s.visit(sub, item) || !s.visit(schema.Contains, item) || !s.visit(schema.UnevaluatedItems, item) {
				return false
			}
		}
		return s.spend(len(v) / 8)
	case map[string]any:
		return s.spend((len(v)+len(schema.Required)+len(schema.DependentRequired)+len(schema.DependentSchemas))/4) && s.object(schema, v)
	}
	return true
}

func (s *survey) object(schema *jsonschema.Schema, object map[string]any) bool {
	var folded map[string]string
	for key, v := range object {
		sub, listed := schema.Properties[key]
		if !listed {
			sub, _ = schema.AdditionalProperties.(*jsonschema.Schema)
		}
		if !listed && (schema.AdditionalProperties != false || schema.PatternProperties != nil) {
			if folded == nil {
				folded = foldedNames(schema)
				s.cost += len(folded)
			}
			if name, ok := folded[value.Fold(key)]; ok && name != key {
				s.fault = fmt.Sprintf("must not have the key %s, which differs only by case from %s", quote(key), quote(name))
				return false
			}
		}
		for re, patterned := range schema.PatternProperties {
			if !s.match(re.(*pattern), key) || !s.visit(patterned, v) {
				return false
			}
		}
		if !s.visit(sub, v) || !s.visit(schema.UnevaluatedProperties, v) || !s.visit(schema.DependentSchemas[key], object) ||
			schema.PropertyNames != nil && !s.visit(schema.PropertyNames, key) {
			return false
		}
	}
	return true
}

// foldedNames returns the keys that schema names, by their folded form.
func foldedNames(schema *jsonschema.Schema) map[string]string {
	names := slices.Clone(schema.Required)
	names = slices.AppendSeq(names, maps.Keys(schema.Properties))
	names = slices.AppendSeq(names, maps.Keys(schema.DependentRequired))
	names = slices.AppendSeq(names, maps.Keys(schema.DependentSchemas))
	slices.Sort(names)
	folded := make(map[string]string, len(names))
	for _, name := range names {
		folded[value.Fold(name)] = name
	}
	return folded
}
