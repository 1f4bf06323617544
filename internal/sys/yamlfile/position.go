package yamlfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Position is where an object, or a field of one, stands in a file. kubectl's decoder keeps no lines, so the document
// is parsed once more when a line is first asked for.
type Position struct {
	file string
	// root is the document that the path starts at. It is nil for what a program generated, which has no lines.
	root func() Value
	path []string
}

// positionOf is the place of a document that begins on firstLine of its file.
func positionOf(file string, text []byte, firstLine int) Position {
	return Position{file: file, root: sync.OnceValue(func() Value {
		root, err := parseDocument(text, firstLine)
		if err != nil {
			root = &yaml.Node{Line: firstLine}
		}
		return documentAt(file, root)
	})}
}

func parseDocument(text []byte, firstLine int) (*yaml.Node, error) {
	if json.Valid(text) {
		return parseJSON(text, firstLine)
	}
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return nil, err
	}
	shiftLines(&document, firstLine-1)
	if len(document.Content) == 0 {
		return &document, nil
	}
	return document.Content[0], nil
}

func shiftLines(node *yaml.Node, lines int) {
	node.Line += lines
	for _, child := range node.Content {
		shiftLines(child, lines)
	}
}

// Get follows keys and list positions. Where they lead nowhere, the place is the last one that they reach.
func (p Position) Get(path ...string) Position {
	p.path = slices.Concat(p.path, path)
	return p
}

// String is FILE:LINE.
func (p Position) String() string {
	if p.root == nil {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.root().Get(p.path...).Line)
}

// Errorf is an error at that place.
func (p Position) Errorf(format string, args ...any) error {
	return usage.Errorf("%s: %s", p.String(), fmt.Sprintf(format, args...))
}
