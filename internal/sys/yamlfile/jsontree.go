package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"

	yaml "go.yaml.in/yaml/v3"
)

// jsonTree parses valid JSON into the nodes that YAML's parser gives. That parser refuses some valid JSON, such as
// the escape \/ or the character U+007F.
type jsonTree struct {
	text    []byte
	decoder *json.Decoder
	// line is that of the offset.
	line, offset int
}

func parseJSON(text []byte, firstLine int) (*yaml.Node, error) {
	t := &jsonTree{text: text, decoder: json.NewDecoder(bytes.NewReader(text)), line: firstLine}
	t.decoder.UseNumber()
	return t.node()
}

func (t *jsonTree) node() (*yaml.Node, error) {
	token, err := t.decoder.Token()
	if err != nil {
		return nil, err
	}
	end := int(t.decoder.InputOffset())
	t.line += bytes.Count(t.text[t.offset:end], newline)
	t.offset = end
	// Columns serve only to order the keys of one line, which offsets do as well.
	node := &yaml.Node{Kind: yaml.ScalarNode, Line: t.line, Column: end}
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
		for t.decoder.More() {
			child, err := t.node()
			if err != nil {
				return nil, err
			}
			node.Content = append(node.Content, child)
		}
		_, err = t.decoder.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return node, err
}
