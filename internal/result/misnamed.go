package result

import (
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/schema"
	"github.com/remit/remit/internal/suggest"
	"github.com/remit/remit/internal/value"
)

// Misnamed returns the field of a tool's output schema that paths[i] was meant
// to hide and would not, or "". A path that is like no field is no mistake: the
// schema may be incomplete, and one list of paths may serve many tools.
func Misnamed(paths []string, outputSchema []byte) (i int, meant string) {
	if len(paths) == 0 {
		return 0, ""
	}
	root, _ := value.Read(outputSchema)
	o := outputs{root: root}
	o.add(root, "", nil)
	slices.Sort(o.fields)

	hides := func(path, field string) bool {
		_, whole := descend([]string{value.Fold(path)}, field)
		_, bare := descend([]string{value.Fold(path)}, o.bare(field))
		return whole || bare
	}
	for i, path := range paths {
		if slices.ContainsFunc(o.fields, func(field string) bool { return hides(path, field) }) {
			continue
		}
		for _, field := range o.fields {
			typed, name := value.Fold(path), value.Fold(field)
			like := strings.HasSuffix(name, "."+typed) || suggest.IsSlip(typed, name) || suggest.IsSlip(typed, o.bare(name))
			if like && !slices.ContainsFunc(paths, func(other string) bool { return hides(other, field) }) {
				return i, field
			}
		}
	}
	return 0, ""
}

// outputs gathers the paths of the fields that an output schema names.
type outputs struct {
	root   any
	fields []string
	steps  int
}

// maxSteps bounds the walk, since references can multiply.
const maxSteps = 10_000

// add follows no reference that it is already within.
func (o *outputs) add(part any, prefix string, within []string) {
	if o.steps++; o.steps > maxSteps {
		return
	}
	if list, ok := part.([]any); ok {
		for _, item := range list {
			o.add(item, prefix, within)
		}
	}
	keywords, _ := part.(map[string]any)
	properties, _ := keywords["properties"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		o.fields = append(o.fields, prefix+name)
		o.add(properties[name], prefix+name+".", within)
	}
	for _, keyword := range []string{"items", "prefixItems", "allOf", "anyOf", "oneOf"} {
		if inner, ok := keywords[keyword]; ok {
			o.add(inner, prefix, within)
		}
	}
	if ref, _ := keywords["$ref"].(string); strings.HasPrefix(ref, "#/") && !slices.Contains(within, ref) {
		o.add(schema.At(o.root, ref[1:]), prefix, append(slices.Clip(within), ref))
	}
}

// bare returns a field's path within the schema's only property, which may be a wrapper.
func (o *outputs) bare(field string) string {
	root, _ := o.root.(map[string]any)
	if properties, _ := root["properties"].(map[string]any); len(properties) == 1 {
		_, field, _ = strings.Cut(field, ".")
	}
	return field
}
