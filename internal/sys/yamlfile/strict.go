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

// Entries lists a mapping in the file's order. A key may stand only once.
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
		lines[key.Value], entries = key.Line, append(entries, Entry{key, value})
	}
	for _, e := range merged {
		if lines[e.Key.Value] == 0 {
			lines[e.Key.Value], entries = e.Key.Line, append(entries, e)
		}
	}
	return entries, nil
}

// mergedEntries lists the value of <<, which is a mapping or a list of them.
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

// Get follows keys and list positions, and steps into a list of one item unasked. Where the path leads nowhere, it
// returns the last value that it reached. For a path that ends in a key it returns the key, whose line is the entry's.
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

// index has a mapping's entries by their keys. It is empty for any other value.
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

// Unknown is the error for a name that is not among the valid ones.
func (v Value) Unknown(what, name string, valid []string) error {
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

// Into fills the struct that target points to, by its json tags. Unlike YAML's own decoder it suggests a
// key for one that is unknown, and takes a number or a boolean for a text exactly as it was typed.
func (v Value) Into(target any) error {
	return v.decodeValue(reflect.ValueOf(target).Elem(), "the file")
}

func (v Value) decodeValue(target reflect.Value, name string) error {
	wrong := func(want string) error { return v.Errorf("%s must be %s, but is %s", name, want, v.describe()) }
	switch kind := target.Kind(); {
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
		if v.Kind != yaml.ScalarNode || v.Decode(target.Addr().Interface()) != nil {
			return wrong("true or false")
		}
	case kind == reflect.Slice && v.Kind == yaml.SequenceNode:
		target.Set(reflect.MakeSlice(target.Type(), len(v.Content), len(v.Content)))
		for i, item := range v.Content {
			if v.child(item).IsNull() {
				return v.child(item).Errorf("an item of %s is empty", name)
			}
			if err := v.child(item).decodeValue(target.Index(i), "an item of "+name); err != nil {
				return err
			}
		}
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

// integer also takes one in quotes, and 5.0. Zeros in front don't make it octal.
func (v Value) integer() (number int64, ok bool) {
	if match := decimal.FindStringSubmatch(v.Value); match != nil {
		number, err := strconv.ParseInt(match[1], 10, 64)
		return number, err == nil
	}
	err := v.Decode(&number)
	return number, err == nil && v.ShortTag() == "!!int"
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
			return e.Key.Unknown("key", key, slices.Sorted(maps.Keys(fields)))
		}
		if err := e.Value.decodeValue(target.FieldByIndex(fields[key]), key); err != nil {
			return err
		}
	}
	return nil
}
