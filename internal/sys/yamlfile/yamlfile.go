// Package yamlfile reads the YAML and JSON files that users hand over, as people really save them. Every error is
// wrong usage, and names the file and the line.
package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// The limits of a file in one of rollcall's own formats, with its aliases written out.
const (
	MaxBytes = 1 << 20
	maxDepth = 100
)

// Value is a place in a file, and what stands there.
type Value struct {
	File string
	*yaml.Node

	// indexes has a map[string]Entry for each mapping of the document that Get has searched, by its node. Without it,
	// looking up every key of a mapping would take quadratic time.
	indexes *sync.Map
}

func documentAt(file string, root *yaml.Node) Value { return Value{file, root, &sync.Map{}} }

// Errorf is an error at that place.
func (v Value) Errorf(format string, args ...any) error {
	return usage.Errorf("%s:%d: %s", v.File, v.Line, fmt.Sprintf(format, args...))
}

// HasExtension reports whether a file's name says YAML or JSON.
func HasExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// Read returns the documents that aren't empty of a file in one of rollcall's own formats, such as a profile.
func Read(path string) ([]Value, error) {
	text, err := ReadText(path, MaxBytes)
	if err != nil {
		return nil, err
	}
	return parse(path, text)
}

// Parse is Read for a text at hand.
func Parse(name string, text []byte) ([]Value, error) {
	text, err := readText(name, bytes.NewReader(text), MaxBytes)
	if err != nil {
		return nil, err
	}
	return parse(name, text)
}

func parse(name string, text []byte) ([]Value, error) {
	if err := checkEncoding(name, text, 1); err != nil {
		return nil, err
	}
	roots, err := parseAll(text)
	if err != nil {
		return nil, syntaxError(name, text, 1, err)
	}
	var documents []Value
	budget := aliasBudget{limit: MaxBytes, left: MaxBytes - int64(len(text)), anchors: map[*yaml.Node]int64{}}
	for _, node := range roots {
		root := documentAt(name, node)
		if _, err := budget.measure(root); err != nil {
			return nil, err
		}
		if err := root.checkDepth(1); err != nil {
			return nil, err
		}
		if !root.IsNull() {
			documents = append(documents, root)
		}
	}
	return documents, nil
}

func parseAll(text []byte) (roots []*yaml.Node, _ error) {
	if json.Valid(text) {
		root, err := parseJSON(text, 1)
		return []*yaml.Node{root}, err
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return nil, err
		}
		roots = append(roots, document.Content[0])
	}
}

func (v Value) checkDepth(depth int) error {
	if depth > maxDepth {
		return v.Errorf("the nesting is deeper than the limit of %d", maxDepth)
	}
	for _, child := range v.Content {
		if err := v.child(child).checkDepth(depth + 1); err != nil {
			return err
		}
	}
	return nil
}

// child follows an alias.
func (v Value) child(node *yaml.Node) Value {
	return Value{v.File, cmp.Or(node.Alias, node), v.indexes}
}

// IsNull reports whether the value is null or left empty.
func (v Value) IsNull() bool { return v.ShortTag() == "!!null" }

// JSON converts the value.
func (v Value) JSON() ([]byte, error) {
	v.retagAsStrings()
	var content any
	if err := v.Decode(&content); err != nil {
		return nil, v.Errorf("%s", strings.TrimPrefix(err.Error(), "yaml: "))
	}
	text, err := json.Marshal(content)
	if err != nil {
		return nil, v.Errorf("this can't be written as JSON: %v", err)
	}
	return text, nil
}

// retagAsStrings keeps a date, or a key that looks like a number, as it was typed: JSON has neither.
func (v Value) retagAsStrings() {
	for i, child := range v.Content {
		if isKey := v.Kind == yaml.MappingNode && i%2 == 0; child.Kind == yaml.ScalarNode && (child.ShortTag() == "!!timestamp" || isKey && child.ShortTag() != "!!merge") {
			child.Tag = "!!str"
		}
		Value{Node: child}.retagAsStrings()
	}
}
