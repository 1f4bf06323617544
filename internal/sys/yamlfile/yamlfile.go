// Package yamlfile reads the YAML and JSON files that users supply, in UTF-8 or UTF-16 and with any line ending. Every error
// about a file is a usage error that names the file and the line.
//
// Read and Value are for rollcall's own formats, such as profiles. Reader and Object are for Kubernetes manifests.
package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// The limits of a file in one of rollcall's own formats, with its aliases expanded.
const (
	MaxBytes = 1 << 20
	maxDepth = 100
)

// Value is a YAML node, with the name of the file that it is in.
type Value struct {
	File string
	*yaml.Node

	// indexes caches a map[string]Entry for each mapping node that Get has searched. Without it, looking up every key of a
	// mapping would take quadratic time.
	indexes *sync.Map
}

func documentAt(file string, root *yaml.Node) Value { return Value{file, root, &sync.Map{}} }

// Errorf returns a usage error that begins with the value's file and line.
func (v Value) Errorf(format string, args ...any) error {
	return usage.Errorf("%s:%d: %s", v.File, v.Line, fmt.Sprintf(format, args...))
}

// HasExtension reports whether a file's name ends in .yaml, .yml or .json.
func HasExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// Read returns the non-empty documents of a file in one of rollcall's own formats.
func Read(path string) ([]Value, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	defer file.Close()
	return parse(path, file)
}

// Parse is Read for text that is already in memory. name is the file name in errors.
func Parse(name string, text []byte) ([]Value, error) { return parse(name, bytes.NewReader(text)) }

func parse(name string, from io.Reader) ([]Value, error) {
	text, err := readText(name, from, MaxBytes)
	if err != nil {
		return nil, err
	}
	if err := checkEncoding(name, text, 1); err != nil {
		return nil, err
	}
	roots, err := parseAll(text)
	if err != nil {
		return nil, syntaxError(name, text, 1, err)
	}
	var documents []Value
	reader := &Reader{Limit: Limit{YAML: MaxBytes}, used: int64(len(text))}
	anchors := map[*yaml.Node]int64{}
	for _, node := range roots {
		root := documentAt(name, node)
		if _, err := reader.measure(root, anchors); err != nil {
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

// parseAll returns the root node of each document. On a syntax error, it returns the documents before it.
func parseAll(text []byte) (roots []*yaml.Node, _ error) {
	if json.Valid(text) {
		root, err := newJSONStream(bytes.NewReader(text)).node()
		return []*yaml.Node{root}, err
	}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return roots, nil
		} else if err != nil {
			return roots, err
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

// child returns a node of the same document as a Value, with an alias resolved.
func (v Value) child(node *yaml.Node) Value {
	return Value{v.File, cmp.Or(node.Alias, node), v.indexes}
}

// IsNull reports whether the value is null or left empty.
func (v Value) IsNull() bool { return v.ShortTag() == "!!null" }

// JSON converts the value to JSON.
func (v Value) JSON() ([]byte, error) {
	retagAsStrings(v.Node)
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

// retagAsStrings keeps timestamps and keys as they were typed, since JSON has neither timestamps nor numeric keys.
func retagAsStrings(node *yaml.Node) {
	for i, child := range node.Content {
		isKey := node.Kind == yaml.MappingNode && i%2 == 0
		if child.Kind == yaml.ScalarNode && (child.ShortTag() == "!!timestamp" || isKey && child.ShortTag() != "!!merge") {
			child.Tag = "!!str"
		}
		retagAsStrings(child)
	}
}
