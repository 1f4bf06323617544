package yamlfile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"regexp"

	yaml "go.yaml.in/yaml/v3"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Reader reads Kubernetes objects as kubectl does: YAML documents, JSON values one after another, and lists in
// either. Its limit holds for all its inputs together, with their aliases expanded.
type Reader struct {
	Limit Limit
	// Quota, if set, bounds how many objects an input has.
	Quota *Quota

	used int64
}

// Quota rejects an input that clearly has too many objects of a kind, before time and memory go into decoding them. It only
// counts the items of a JSON list, or how often YAML names the kind, so the caller must still count the objects that it visits.
type Quota struct {
	Kind string
	Max  int
	// Err is the error for an input that has too many objects.
	Err error
}

func (q *Quota) check(objects int) error {
	if q != nil && objects > q.Max {
		return q.Err
	}
	return nil
}

func (q *Quota) checkYAML(text []byte) error {
	if q == nil {
		return nil
	}
	mentions := 0
	for _, end := range []string{"\n", "\r", ",", "}"} {
		mentions += bytes.Count(text, []byte("kind: "+q.Kind+end))
	}
	return q.check(mentions)
}

// EachInFile visits the objects of a file.
func (r *Reader) EachInFile(path string, visit func(Object) error) error {
	file, err := os.Open(path)
	if err != nil {
		return usage.Errorf("%w", err)
	}
	defer file.Close()
	return r.Each(path, file, visit)
}

// Each visits the objects of an input. name is the file name in errors.
func (r *Reader) Each(name string, from io.Reader, visit func(Object) error) error {
	s, err := openSource(name, from, r.Limit)
	if err != nil {
		return err
	}
	defer s.spool.Close()
	if err := r.charge(name, s.size, s.limit(r.Limit)); err != nil {
		return err
	}
	// Like apimachinery's YAMLOrJSONDecoder, which can't stream a list, this reads JSON for as long as it is JSON.
	rest, err := eachInJSON(s, r.Quota, visit)
	if err != nil || rest == nil {
		return err
	}
	if r.used > r.Limit.YAML {
		return rest.notJSON
	}
	text, err := s.readAll()
	if err != nil {
		return err
	}
	text = text[rest.offset:]
	if err := r.Quota.checkYAML(text); err != nil {
		return err
	}
	if err := r.chargeAliases(name, text, rest.line); err != nil {
		return err
	}
	return eachDocument(name, text, rest.line, func(document []byte, line int) error { return visitYAML(name, document, line, visit) })
}

// CheckFiles rejects files that together exceed the limit, before any of them is parsed.
func (r *Reader) CheckFiles(paths []string) error {
	dryRun := *r
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return usage.Errorf("%w", err)
		}
		if err := dryRun.charge(path, info.Size(), r.Limit.JSON); err != nil {
			return err
		}
	}
	return nil
}

// ReadFile reads a file for another library to parse, and counts it towards the limit.
func (r *Reader) ReadFile(path string) ([]byte, error) {
	text, err := ReadText(path, r.Limit.YAML)
	if err != nil {
		return nil, err
	}
	if err := r.charge(path, int64(len(text)), r.Limit.YAML); err != nil {
		return nil, err
	}
	err = r.chargeAliases(path, text, 1)
	if errors.As(err, new(parseError)) {
		return text, nil // It need not be YAML.
	}
	return text, err
}

// EachGenerated visits the objects of a JSON value that a program, such as kustomize, generated. Their positions have no line.
func EachGenerated(name string, text []byte, visit func(Object) error) error {
	return flatten(Position{file: name}, text, header{}, 0, visit)
}

func (r *Reader) charge(name string, size, limit int64) error {
	r.used += size
	switch {
	case r.used <= limit:
		return nil
	case size <= limit:
		return usage.Errorf("%s: with this one, the files are together larger than the limit of %s", name, formatSize(limit))
	case limit < r.Limit.JSON:
		return usage.Errorf("%v for YAML; use -o json, whose limit is %s", tooLarge(name, limit), formatSize(r.Limit.JSON))
	}
	return tooLarge(name, limit)
}

// parseError marks a syntax error, as opposed to an exceeded limit.
type parseError struct{ error }

func (e parseError) Unwrap() error { return e.error }

var anchorMark, aliasMark = regexp.MustCompile(`&[\w-]`), regexp.MustCompile(`\*[\w-]`)

// chargeAliases counts the expanded aliases of a text towards the limit, before kubectl's decoder expands any of them.
func (r *Reader) chargeAliases(name string, text []byte, firstLine int) error {
	return eachDocument(name, text, firstLine, func(document []byte, line int) error {
		if !anchorMark.Match(document) || !aliasMark.Match(document) {
			return nil
		}
		root, err := parseDocument(document, line)
		if err != nil {
			return parseError{syntaxError(name, document, line, err)}
		}
		_, err = r.measure(documentAt(name, root), map[*yaml.Node]int64{})
		return err
	})
}

// eachDocument visits the documents of a YAML text, each with its first line.
func eachDocument(name string, text []byte, line int, visit func(document []byte, line int) error) error {
	if err := checkEncoding(name, text, line); err != nil {
		return parseError{err}
	}
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(text)))
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			const cause = "from here on, a line has more than a comment after ---; begin the document on the next line"
			return parseError{usage.Errorf("%s:%d: %s", name, line, cause)}
		}
		if err := visit(document, line); err != nil {
			return err
		}
		line += bytes.Count(document, newline) + 1 // The reader drops the separator.
	}
}

// visitYAML visits the objects of one YAML document, which begins on the given line of its file.
func visitYAML(name string, document []byte, line int, visit func(Object) error) error {
	converted, err := sigsyaml.YAMLToJSON(document)
	if err != nil {
		return syntaxError(name, document, line, err)
	}
	if string(converted) == "null" {
		return nil
	}
	if err := checkOneKind(name, document, line); err != nil {
		return err
	}
	return flatten(positionOf(name, document, line), converted, header{}, 0, visit)
}

// checkOneKind rejects files that were concatenated without ---. The decoder keeps only the last value of a duplicate key, so all
// objects but one would be lost.
func checkOneKind(name string, document []byte, number int) error {
	first := 0
	for line := range bytes.Lines(document) {
		if bytes.HasPrefix(line, []byte("kind:")) {
			if first > 0 {
				return usage.Errorf(`%s:%d: the key "kind" is on line %d already; put a line of --- between objects`, name, number, first)
			}
			first = number
		}
		number++
	}
	return nil
}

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
