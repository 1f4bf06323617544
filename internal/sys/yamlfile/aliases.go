package yamlfile

import yaml "go.yaml.in/yaml/v3"

// nodeBytes is what a value is taken to need beside its text when it is written out: indentation and punctuation.
const nodeBytes = 8

// aliasBudget works out how much aliases add when they are written out. It visits each node once, so its time grows
// with the file and not with the expansion.
type aliasBudget struct {
	// limit is that of the whole input, and left how much of it the aliases may still take.
	limit, left int64
	// anchors has the size of each anchored value that has ended.
	anchors map[*yaml.Node]int64
}

// measure returns the size of a value with its aliases written out.
func (m *aliasBudget) measure(v Value) (int64, error) {
	if v.Kind == yaml.AliasNode {
		size, ended := m.anchors[v.Alias]
		if !ended {
			return 0, v.Errorf("this alias is inside its own anchor, so the nesting is deeper than the limit of %d", maxDepth)
		}
		m.left -= size
		if m.left < 0 {
			return 0, v.Errorf("the aliases expand past the limit of %s", formatSize(m.limit))
		}
		return size, nil
	}
	size := int64(len(v.Value) + nodeBytes)
	for _, child := range v.Content {
		more, err := m.measure(Value{File: v.File, Node: child})
		if err != nil {
			return 0, err
		}
		size += more
	}
	if v.Anchor != "" {
		m.anchors[v.Node] = size
	}
	return size, nil
}
