package yamlfile

import yaml "go.yaml.in/yaml/v3"

// nodeBytes is the assumed overhead of a serialized value, for indentation and punctuation.
const nodeBytes = 8

// aliasBudget limits how much expanded aliases add to an input. It never expands them, so its time is linear in the file's size.
type aliasBudget struct {
	// limit is the size limit of the whole input, and used is the input's size with the aliases measured so far.
	limit, used int64
	// anchors has the size of each anchored value that has been measured completely.
	anchors map[*yaml.Node]int64
}

func newAliasBudget(limit, used int64) *aliasBudget {
	return &aliasBudget{limit: limit, used: used, anchors: map[*yaml.Node]int64{}}
}

// measure returns the size of a value with its aliases expanded, and charges the aliases to the budget.
func (b *aliasBudget) measure(v Value) (int64, error) {
	if v.Kind == yaml.AliasNode {
		size, measured := b.anchors[v.Alias]
		if !measured {
			return 0, v.Errorf("this alias is inside its own anchor, so the nesting is deeper than the limit of %d", maxDepth)
		}
		b.used += size
		if b.used > b.limit {
			return 0, v.Errorf("the aliases expand past the limit of %s", formatSize(b.limit))
		}
		return size, nil
	}
	size := int64(len(v.Value) + nodeBytes)
	for _, child := range v.Content {
		more, err := b.measure(Value{File: v.File, Node: child})
		if err != nil {
			return 0, err
		}
		size += more
	}
	if v.Anchor != "" {
		b.anchors[v.Node] = size
	}
	return size, nil
}
