package yamlfile

import yaml "go.yaml.in/yaml/v3"

// nodeBytes is the assumed overhead of a serialized value, for indentation and punctuation.
const nodeBytes = 8

// measure returns the size of a value with its aliases expanded, and counts the aliases towards the limit for YAML. It never
// expands them, so its time is linear in the file's size. anchors has the size of each anchored value that is completely measured.
func (r *Reader) measure(v Value, anchors map[*yaml.Node]int64) (int64, error) {
	if v.Kind == yaml.AliasNode {
		size, measured := anchors[v.Alias]
		if !measured {
			return 0, v.Errorf("this alias is inside its own anchor, so the nesting is deeper than the limit of %d", maxDepth)
		}
		r.used += size
		if r.used > r.Limit.YAML {
			return 0, v.Errorf("the aliases expand past the limit of %s", formatSize(r.Limit.YAML))
		}
		return size, nil
	}
	size := int64(len(v.Value) + nodeBytes)
	for _, child := range v.Content {
		more, err := r.measure(Value{File: v.File, Node: child}, anchors)
		if err != nil {
			return 0, err
		}
		size += more
	}
	if v.Anchor != "" {
		anchors[v.Node] = size
	}
	return size, nil
}
