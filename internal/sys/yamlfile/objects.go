package yamlfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strconv"
	"strings"

	kruntime "k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	strictjson "sigs.k8s.io/json"
)

// Object is a Kubernetes object in a file. For a value that is not a Kubernetes object, Kind is empty.
type Object struct {
	Position
	APIVersion, Kind string
	// JSON is the object. It lacks the apiVersion and kind of an item that takes them from its list.
	JSON []byte
}

const maxListDepth = 10

// header is the fields that say whether a value is an object or a list of them.
type header struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Items is null or an array in a list.
	Items json.RawMessage `json:"items"`
}

// itemDefaults reports whether the value is a list, and returns the apiVersion and kind of items that don't state their own.
func (h header) itemDefaults() (item header, isList bool) {
	kind, isList := strings.CutSuffix(h.Kind, "List")
	return header{APIVersion: h.APIVersion, Kind: kind}, isList && len(h.Items) > 0 && (h.Items[0] == '[' || h.Items[0] == 'n')
}

// flatten visits a JSON value, or the items of one that is a list or an array. depth counts the lists around it.
func flatten(position Position, text []byte, defaults header, depth int, visit func(Object) error) error {
	if depth > maxListDepth {
		return position.Errorf("lists are nested deeper than the limit of %d", maxListDepth)
	}
	var h header
	if text[0] == '{' {
		_ = strictjson.UnmarshalCaseSensitivePreserveInts(text, &h) // A kind that is not a string is left empty.
		h.APIVersion, h.Kind = cmp.Or(h.APIVersion, defaults.APIVersion), cmp.Or(h.Kind, defaults.Kind)
	}
	item, isList := h.itemDefaults()
	switch {
	case isList:
		position = position.Get("items")
		text, defaults = h.Items, item
	case text[0] != '[':
		return visit(Object{Position: position, APIVersion: h.APIVersion, Kind: h.Kind, JSON: text})
	}
	var items []json.RawMessage
	if err := json.Unmarshal(text, &items); err != nil {
		return position.Errorf("%v", err)
	}
	for i, item := range items {
		if err := flatten(position.Get(strconv.Itoa(i)), item, defaults, depth+1, visit); err != nil {
			return err
		}
	}
	return nil
}

// Decode unmarshals the object into an API type, and returns the paths of the fields that the type doesn't have.
func (o Object) Decode(into kruntime.Object) (unknown []string, err error) {
	strict, err := strictjson.UnmarshalStrict(normalizeNumbers(o.JSON), into, strictjson.DisallowUnknownFields)
	if mistyped := new(json.UnmarshalTypeError); errors.As(err, &mistyped) {
		found, _, _ := strings.Cut(mistyped.Value, " ") // The value itself may follow its type.
		if mistyped.Type.Kind() == reflect.String && (found == "bool" || found == "number") {
			found += "; put it in quotes"
		}
		field := o.Get(strings.Split(mistyped.Field, ".")...)
		return nil, field.Errorf("%s must be of type %v, but is a %s", mistyped.Field, mistyped.Type, found)
	} else if err != nil {
		return nil, o.Errorf("this %s is not valid: %v", o.Kind, err)
	}
	for _, problem := range strict {
		if field := strictjson.FieldError(nil); errors.As(problem, &field) {
			unknown = append(unknown, field.FieldPath())
		}
	}
	return unknown, nil
}

// normalizeNumbers decodes and encodes an object, as kubectl does, so that 1.0 becomes an integer.
func normalizeNumbers(text []byte) []byte {
	var object map[string]any
	if err := utiljson.Unmarshal(text, &object); err != nil {
		return text // Decode reports the error.
	}
	normalized, _ := json.Marshal(object) // What was decoded can be encoded.
	return normalized
}

// CheckKind rejects a kind that is a misspelling of want, such as Daemonset, as kubectl does. Skipping it would lose the object.
func (o Object) CheckKind(want string) error {
	if o.Kind != want && strings.EqualFold(strings.Trim(o.Kind, " ."), want) {
		return o.Get("kind").Errorf("there is no kind %q; the nearest is %q", o.Kind, want)
	}
	return nil
}
