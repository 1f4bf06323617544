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
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollcall/rollcall/internal/usage"
)

// The limits of a file.
const (
	MaxBytes = 64 << 20
	MaxDepth = 100
)

// Value is a place in a file, and what stands there.
type Value struct {
	File string
	*yaml.Node
}

// Errorf is an error at that place.
func (v Value) Errorf(format string, args ...any) error {
	return usage.Errorf("%s:%d: %s", v.File, v.Line, fmt.Sprintf(format, args...))
}

// HasExtension reports whether a file's name says YAML or JSON.
func HasExtension(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}

// Read returns the documents of a file that aren't empty.
func Read(path string) ([]Value, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return nil, usage.Errorf("%w", err)
	}
	return Parse(path, text)
}

// Parse is Read for a text at hand.
func Parse(name string, text []byte) ([]Value, error) {
	if len(text) > MaxBytes {
		return nil, TooLarge(name, MaxBytes)
	}
	text, err := plain(name, text)
	if err != nil {
		return nil, err
	}
	var documents []Value
	left := MaxBytes
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, syntaxError(name, text, err)
		}
		root := Value{name, document.Content[0]}
		if err := root.measure(1, &left); err != nil {
			return nil, err
		}
		if !root.IsNull() {
			documents = append(documents, root)
		}
	}
}

var surrogatePair = regexp.MustCompile(`\\\\|\\u[dD][89abAB][[:xdigit:]]{2}\\u[dD][c-fC-F][[:xdigit:]]{2}|\\/`)

// plain gives UTF-8 with no byte order mark, and JSON without the few things that YAML's parser refuses in it.
func plain(name string, text []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err != nil {
		return nil, usage.Errorf("%s: %w", name, err)
	}
	for i, line := range bytes.Split(text, []byte("\n")) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, usage.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", name, i+1)
		}
	}
	if !json.Valid(text) {
		return text, nil
	}
	return surrogatePair.ReplaceAllFunc(bytes.ReplaceAll(text, []byte("\t"), []byte(" ")), func(escape []byte) []byte {
		var meaning string
		if string(escape) == `\\` || json.Unmarshal(slices.Concat([]byte(`"`), escape, []byte(`"`)), &meaning) != nil {
			return escape
		}
		return []byte(meaning)
	}), nil
}

var lineInError = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

func syntaxError(name string, text []byte, err error) error {
	match := lineInError.FindStringSubmatch(err.Error())
	if match == nil {
		return usage.Errorf("%s: %w", name, err)
	}
	line, cause := cmp.Or(match[1], "1"), strings.TrimPrefix(err.Error(), match[0])
	if strings.Contains(cause, "exceeded max depth") {
		cause = fmt.Sprintf("the nesting is deeper than the limit of %d", MaxDepth)
	} else if strings.Contains(cause, "cannot start any token") {
		cause += "; indent with spaces, not tabs, and put a text that begins with ` or @ in quotes"
	} else if anchor, unknown := strings.CutPrefix(cause, "unknown anchor '"); unknown {
		anchor, _, _ = strings.Cut(anchor, "'")
		before, _, _ := bytes.Cut(text, []byte("*"+anchor))
		line = strconv.Itoa(1 + bytes.Count(before, []byte("\n")))
	}
	return usage.Errorf("%s:%s: %s", name, line, cause)
}

// measure walks a value as if its aliases were written out, until it has used up the size that is left.
func (v Value) measure(depth int, left *int) error {
	if depth > MaxDepth {
		return v.Errorf("the nesting is deeper than the limit of %d", MaxDepth)
	}
	if *left -= len(v.Value) + 1; *left < 0 {
		return v.Errorf("the aliases expand past the limit of %d MiB", MaxBytes>>20)
	}
	for _, child := range v.Content {
		if err := v.at(child).measure(depth+1, left); err != nil {
			return err
		}
	}
	return nil
}

// at follows an alias.
func (v Value) at(node *yaml.Node) Value { return Value{v.File, cmp.Or(node.Alias, node)} }

// IsNull reports whether the value is null or left empty.
func (v Value) IsNull() bool { return v.ShortTag() == "!!null" }

// JSON converts the value.
func (v Value) JSON() ([]byte, error) {
	v.datesAsText()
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

// datesAsText keeps a date, or a key that looks like a number, as it was typed: JSON has neither.
func (v Value) datesAsText() {
	for i, child := range v.Content {
		if isKey := v.Kind == yaml.MappingNode && i%2 == 0; child.Kind == yaml.ScalarNode && (child.ShortTag() == "!!timestamp" || isKey && child.ShortTag() != "!!merge") {
			child.Tag = "!!str"
		}
		Value{v.File, child}.datesAsText()
	}
}
