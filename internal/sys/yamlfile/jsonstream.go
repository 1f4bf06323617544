package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// remainder is where a text stops being JSON.
type remainder struct {
	offset int64
	line   int
	// notJSON is the JSON syntax error, with its file and line.
	notJSON error
}

// jsonStream decodes JSON, and keeps count of the lines that it has passed.
type jsonStream struct {
	*json.Decoder
	// unread is the text from offset on that the decoder has buffered, and line is the line number at offset.
	unread bytes.Buffer
	offset int64
	line   int
}

func newJSONStream(from io.Reader) *jsonStream {
	s := &jsonStream{line: 1}
	s.Decoder = json.NewDecoder(io.TeeReader(from, &s.unread))
	s.UseNumber()
	return s
}

// lineAt advances to an offset, which must not be before the previous one, and returns its line number.
func (s *jsonStream) lineAt(offset int64) int {
	s.line += bytes.Count(s.unread.Next(int(offset-s.offset)), newline)
	s.offset = offset
	return s.line
}

// value reads the next value, and returns it with its first line.
func (s *jsonStream) value() (text json.RawMessage, line int, err error) {
	if err := s.Decode(&text); err != nil {
		return nil, 0, err
	}
	return text, s.lineAt(s.InputOffset() - int64(len(text))), nil
}

// members reads the rest of an array or object whose opening token is open. It calls read for each member, with its key if it
// has one, and read must consume the value.
func (s *jsonStream) members(open json.Token, read func(key string) error) error {
	if open != json.Delim('[') && open != json.Delim('{') {
		return nil
	}
	for s.More() {
		var key string
		if open == json.Delim('{') {
			token, err := s.Token()
			if err != nil {
				return err
			}
			key, _ = token.(string) // Token gives no other key.
		}
		if err := read(key); err != nil {
			return err
		}
	}
	_, err := s.Token()
	return err
}

// next reads the next top-level object or array, and returns its header. It calls item with each element of the array, or of the
// object's "items", and holds only one element in memory at a time. The error is io.EOF only if there is no further value.
func (s *jsonStream) next(item func(text []byte, line int) error) (h header, err error) {
	readItem := func(string) error {
		text, line, err := s.value()
		if err != nil {
			return err
		}
		return item(text, line)
	}
	readField := func(key string) error {
		if key == "items" {
			open, err := s.Token()
			if err != nil {
				return err
			}
			if open == json.Delim('[') || open == nil {
				h.Items = []byte("[")
			}
			return s.members(open, readItem)
		}
		text, _, err := s.value()
		if field := map[string]*string{"apiVersion": &h.APIVersion, "kind": &h.Kind}[key]; field != nil {
			_ = json.Unmarshal(text, field) // A kind that is not a string is left empty.
		}
		return err
	}
	open, err := s.Token()
	switch {
	case err != nil:
		return h, err
	case open == json.Delim('['):
		h = header{Kind: "List", Items: []byte("[")}
		err = s.members(open, readItem)
	case open == json.Delim('{'):
		err = s.members(open, readField)
	default:
		err = errors.New("expected an object")
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	return h, err
}

// failedLine returns the line of the character that the decoder has just rejected.
func (s *jsonStream) failedLine() int {
	offset := s.InputOffset()
	// The decoder stands at the start of the value that failed.
	err := json.NewDecoder(s.Buffered()).Decode(new(json.RawMessage))
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		offset += syntax.Offset - 1
	}
	return s.lineAt(offset)
}

// eachInJSON visits the objects of the JSON values that a text begins with, and returns what follows them, if anything.
// One stream runs a value ahead, since a list's kind may come after its items, and since a value may turn out to be YAML.
func eachInJSON(s *source, quota *Quota, visit func(Object) error) (*remainder, error) {
	ahead, stream := newJSONStream(s.reader()), newJSONStream(s.reader())
	for {
		items := 0
		h, err := ahead.next(func([]byte, int) error {
			items++
			return quota.check(items)
		})
		switch {
		case quota.check(items) != nil:
			return nil, err
		case errors.Is(err, io.EOF):
			return nil, nil
		case errors.Is(err, io.ErrUnexpectedEOF):
			return nil, usage.Errorf("%s:%d: the file is cut short", s.name, ahead.line+bytes.Count(ahead.unread.Bytes(), newline))
		case err != nil:
			offset := stream.InputOffset()
			notJSON := usage.Errorf("%s:%d: this is not valid JSON: %v", s.name, ahead.failedLine(), err)
			return &remainder{offset, stream.lineAt(offset), notJSON}, nil
		}
		if defaults, isList := h.itemDefaults(); isList {
			_, err = stream.next(func(text []byte, line int) error {
				return flatten(positionOf(s.name, text, line), text, defaults, 1, visit)
			})
		} else {
			err = visitValue(s.name, stream, h, visit)
		}
		if err != nil {
			return nil, err
		}
	}
}

func visitValue(name string, stream *jsonStream, h header, visit func(Object) error) error {
	text, line, err := stream.value()
	if err != nil {
		return usage.Errorf("%s: %w", name, err)
	}
	return visit(Object{Position: positionOf(name, text, line), APIVersion: h.APIVersion, Kind: h.Kind, JSON: text})
}

// node reads the next value as a tree of YAML nodes. The YAML parser rejects some valid JSON, such as \/ or U+007F.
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
