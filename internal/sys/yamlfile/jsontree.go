package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"

	yaml "go.yaml.in/yaml/v3"
)

// parseJSON parses valid JSON into YAML nodes. The YAML parser can't be used, since it rejects some valid JSON, such as the
// escape \/ or the character U+007F.
func parseJSON(text []byte, firstLine int) (*yaml.Node, error) {
	stream := newJSONStream(bytes.NewReader(text))
	stream.line = firstLine
	return stream.node()
}

// node reads the next value as a tree of YAML nodes.
func (s *jsonStream) node() (*yaml.Node, error) {
	token, err := s.Token()
	if err != nil {
		return nil, err
	}
	// Columns serve only to order the keys of one line, which offsets do as well.
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: s.lineAt(s.InputOffset()), Column: int(s.InputOffset())}
	switch token := token.(type) {
	case nil:
		node.Value = "null"
	case string:
		node.Value, node.Tag, node.Style = token, "!!str", yaml.DoubleQuotedStyle
	case json.Delim:
		node.Kind = yaml.SequenceNode
		if token == '{' {
			node.Kind = yaml.MappingNode
		}
		for s.More() {
			child, err := s.node()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = s.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
