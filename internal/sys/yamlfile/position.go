package yamlfile

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Position is the location of an object, or of one of its fields, in a file. kubectl's decoder keeps no line numbers, so the
// document is parsed again when a line is first needed.
type Position struct {
	file string
	// root is the document that the path starts at. It is nil for what a program generated, which has no lines.
	root func() Value
	path []string
}

// positionOf returns the position of a document that begins on firstLine of its file.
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

// Get returns the position at a path of keys and list indexes. If the path doesn't exist, it is that of the deepest part that
// does.
func (p Position) Get(path ...string) Position {
	p.path = slices.Concat(p.path, path)
	return p
}

// String returns FILE:LINE, or only the file for a generated object.
func (p Position) String() string {
	if p.root == nil {
		return p.file
	}
	return fmt.Sprintf("%s:%d", p.file, p.root().Get(p.path...).Line)
}

// Errorf returns a usage error that begins with the position.
func (p Position) Errorf(format string, args ...any) error {
	return usage.Errorf("%s: %s", p.String(), fmt.Sprintf(format, args...))
}
