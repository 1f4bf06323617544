package yamlfile

import (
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
		root, _ := parseDocument(text, firstLine)
		return documentAt(file, root)
	})}
}

// parseDocument parses the first document of text. If that fails, the node is empty and on firstLine.
func parseDocument(text []byte, firstLine int) (*yaml.Node, error) {
	roots, err := parseAll(text)
	if len(roots) == 0 {
		return &yaml.Node{Line: firstLine}, err
	}
	shiftLines(roots[0], firstLine-1)
	return roots[0], nil
}

func shiftLines(node *yaml.Node, lines int) {
	node.Line += lines
	for _, child := range node.Content {
		shiftLines(child, lines)
	}
}

// Get returns the position at a path of keys and list indexes, or at the longest prefix of the path that exists.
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
