package yamlfile

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// Entry is a key of a mapping, and its value.
type Entry struct{ Key, Value Value }

// Entries returns the entries of a mapping in file order, followed by those of merge keys. A duplicate key is an error.
func (v Value) Entries() ([]Entry, error) {
	if v.Kind != yaml.MappingNode {
		return nil, v.Errorf("expected keys with values, but found %s", v.describe())
	}
	var entries, merged []Entry
	lines := map[string]int{}
	for pair := range slices.Chunk(v.Content, 2) {
		key, value := v.child(pair[0]), v.child(pair[1])
		if key.ShortTag() == "!!merge" {
			more, err := value.mergedEntries()
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
			continue
		}
		if line := lines[key.Value]; line > 0 {
			return nil, key.Errorf("the key %.80q is on line %d already", key.Value, line)
		}
		lines[key.Value] = key.Line
		entries = append(entries, Entry{key, value})
	}
	for _, e := range merged {
		if lines[e.Key.Value] == 0 {
			lines[e.Key.Value] = e.Key.Line
			entries = append(entries, e)
		}
	}
	return entries, nil
}

// mergedEntries returns the entries in the value of <<, which is a mapping or a list of them.
func (v Value) mergedEntries() (all []Entry, _ error) {
	if v.Kind != yaml.SequenceNode {
		return v.Entries()
	}
	for _, item := range v.Content {
		entries, err := v.child(item).Entries()
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	return all, nil
}

// Get returns the value at a path of keys and list indexes, or at the longest prefix that exists, for use in errors. The index of
// a list of one item may be omitted. If the path ends in a key, Get returns the key, since the entry begins there.
func (v Value) Get(path ...string) Value {
	if len(path) == 0 {
		return v
	}
	if v.Kind == yaml.SequenceNode {
		if i, err := strconv.Atoi(path[0]); err == nil && i >= 0 && i < len(v.Content) {
			return v.child(v.Content[i]).Get(path[1:]...)
		} else if len(v.Content) == 1 {
			return v.child(v.Content[0]).Get(path...)
		}
	}
	entry, found := v.index()[path[0]]
	switch {
	case !found:
		return v
	case len(path) == 1:
		return entry.Key
	}
	return entry.Value.Get(path[1:]...)
}

// index returns a mapping's entries by their keys. It is empty for any other value.
func (v Value) index() map[string]Entry {
	if known, found := v.indexes.Load(v.Node); found {
		return known.(map[string]Entry)
	}
	entries, _ := v.Entries()
	index := make(map[string]Entry, len(entries))
	for _, e := range entries {
		index[e.Key.Value] = e
	}
	v.indexes.Store(v.Node, index)
	return index
}

// UnknownNameError returns the error for a name that is not among the valid names, with a suggestion. what is a noun, such as "key".
func (v Value) UnknownNameError(what, name string, valid []string) error {
	return v.Errorf("there is no %s %.80q; %s", what, name, spelling.Hint(name, valid))
}

func (v Value) describe() string {
	switch {
	case v.Kind == yaml.MappingNode:
		return "keys with values"
	case v.Kind == yaml.SequenceNode:
		return "a list"
	case v.IsNull():
		return "nothing"
	}
	return fmt.Sprintf("%.80q", v.Value)
}

// DecodeStrict decodes the value into what target points to, by json tags. Unlike YAML's own decoder, it rejects an unknown key with a
// suggestion, and decodes a number or a boolean into a string exactly as it was typed.
func (v Value) DecodeStrict(target any) error {
	return v.decodeValue(reflect.ValueOf(target).Elem(), "the file")
}

func (v Value) decodeValue(target reflect.Value, name string) error {
	wrong := func(want string) error { return v.Errorf("%s must be %s, but is %s", name, want, v.describe()) }
	kind := target.Kind()
	switch {
	case v.IsNull():
	case target.Type() == reflect.TypeFor[json.RawMessage]():
		if v.Kind != yaml.MappingNode {
			return wrong("keys with values")
		}
		text, err := v.JSON()
		target.SetBytes(text)
		return err
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		return v.decodeValue(target.Elem(), name)
	case kind == reflect.String && v.Kind == yaml.ScalarNode:
		target.SetString(v.Value)
	case kind == reflect.String:
		return wrong("a text")
	case kind == reflect.Int:
		number, ok := v.integer()
		if !ok {
			return wrong("a whole number")
		}
		target.SetInt(number)
	case kind == reflect.Bool:
		if err := v.Decode(target.Addr().Interface()); err != nil || v.Kind != yaml.ScalarNode {
			return wrong("true or false")
		}
	case kind == reflect.Slice && v.Kind == yaml.SequenceNode:
		return v.decodeSequence(target, "an item of "+name)
	case kind == reflect.Slice:
		return wrong("a list, such as [one, two]")
	case v.Kind == yaml.MappingNode:
		return v.decodeMapping(target)
	default:
		return wrong("keys with values")
	}
	return nil
}

var decimal = regexp.MustCompile(`^([-+]?\d+)(?:\.0)?$`)

// integer parses the value as an integer. It also accepts a quoted integer and 5.0. Leading zeros don't mean octal.
func (v Value) integer() (number int64, ok bool) {
	if match := decimal.FindStringSubmatch(v.Value); match != nil {
		number, err := strconv.ParseInt(match[1], 10, 64)
		return number, err == nil
	}
	err := v.Decode(&number)
	return number, err == nil && v.ShortTag() == "!!int"
}

func (v Value) decodeSequence(target reflect.Value, itemName string) error {
	target.Set(reflect.MakeSlice(target.Type(), len(v.Content), len(v.Content)))
	for i, node := range v.Content {
		item := v.child(node)
		if item.IsNull() {
			return item.Errorf("%s is empty", itemName)
		}
		if err := item.decodeValue(target.Index(i), itemName); err != nil {
			return err
		}
	}
	return nil
}

func (v Value) decodeMapping(target reflect.Value) error {
	entries, err := v.Entries()
	if err != nil {
		return err
	}
	if target.Kind() == reflect.Map {
		target.Set(reflect.MakeMap(target.Type()))
		for _, e := range entries {
			value := reflect.New(target.Type().Elem()).Elem()
			if err := e.Value.decodeValue(value, e.Key.Value); err != nil {
				return err
			}
			target.SetMapIndex(reflect.ValueOf(e.Key.Value).Convert(target.Type().Key()), value)
		}
		return nil
	}
	fields := map[string][]int{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" {
			fields[key] = field.Index
		}
	}
	for _, e := range entries {
		key := e.Key.Value
		if fields[key] == nil {
			return e.Key.UnknownNameError("key", key, slices.Sorted(maps.Keys(fields)))
		}
		if err := e.Value.decodeValue(target.FieldByIndex(fields[key]), key); err != nil {
			return err
		}
	}
	return nil
}
