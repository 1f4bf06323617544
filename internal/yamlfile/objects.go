package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	strictjson "sigs.k8s.io/json"

	"github.com/rollcall/rollcall/internal/usage"
)

// Object is a Kubernetes object in a file. Anything else that stands there has no kind.
type Object struct {
	Value
	APIVersion, Kind string
}

// large is the size from which a list is parsed an item at a time, since a parsed file takes thirty times its size.
const large = 4 << 20

// EachObject reads all that kubectl and helm print: documents, lists, and JSON values one after another. limit is in
// bytes.
func EachObject(name string, from io.Reader, limit int, visit func(Object) error) error {
	text, err := io.ReadAll(io.LimitReader(from, int64(limit)+1))
	if err != nil {
		return usage.Errorf("%s: %w", name, err)
	} else if len(text) > limit {
		return TooLarge(name, limit)
	}
	if text, err = plain(name, text); err != nil {
		return err
	}
	line, counted := 0, 0
	for _, piece := range pieces(text) {
		line, counted = line+bytes.Count(text[counted:piece.from], []byte("\n")), piece.from
		documents, err := Parse(name, text[piece.from:piece.to])
		if err != nil { // Only now is it worth making the parser count lines as the file does.
			_, err = Parse(name, append(bytes.Repeat([]byte("\n"), line), text[piece.from:piece.to]...))
			return err
		}
		for _, document := range documents {
			document.shift(line)
			if err := document.eachObject(Object{}, visit); err != nil {
				return err
			}
		}
	}
	return nil
}

// TooLarge is the refusal of a file past its limit.
func TooLarge(name string, limit int) error {
	if limit >= 1<<30 {
		return usage.Errorf("%s: the file is larger than the limit of %d GiB", name, limit>>30)
	}
	return usage.Errorf("%s: the file is larger than the limit of %d MiB", name, limit>>20)
}

func (v Value) shift(lines int) {
	v.Line += lines
	for _, child := range v.Content {
		Value{v.File, child}.shift(lines)
	}
}

// eachObject gives an item that names no kind that of its list, as the API server means it.
func (v Value) eachObject(implied Object, visit func(Object) error) error {
	object, items := Object{v, implied.APIVersion, implied.Kind}, v
	if v.Kind == yaml.MappingNode {
		entries, err := v.Entries()
		if err != nil {
			return err
		}
		for _, e := range entries {
			switch e.Key.Value {
			case "apiVersion":
				object.APIVersion = e.Value.Value
			case "kind":
				object.Kind = e.Value.Value
			case "items":
				items = e.Value
			}
		}
		kind, isList := strings.CutSuffix(object.Kind, "List")
		if !isList || items == v {
			return visit(object)
		}
		implied = Object{APIVersion: object.APIVersion, Kind: kind}
	} else if v.Kind != yaml.SequenceNode {
		return visit(Object{Value: v})
	}
	for _, item := range items.Content {
		if err := v.at(item).eachObject(implied, visit); err != nil {
			return err
		}
	}
	return nil
}

// Decode fills an API type, and names the fields that it doesn't have.
func (o Object) Decode(into kruntime.Object) (unknown []string, err error) {
	text, err := o.JSON()
	if err != nil {
		return nil, err
	}
	strict, err := strictjson.UnmarshalStrict(text, into, strictjson.DisallowUnknownFields)
	if mistyped := new(json.UnmarshalTypeError); errors.As(err, &mistyped) {
		return nil, o.find(strings.Split(mistyped.Field, ".")).Errorf("%s must be of type %v, but is a %s", mistyped.Field, mistyped.Type, mistyped.Value)
	} else if err != nil {
		return nil, o.Errorf("this %s is not valid: %v", o.Kind, err)
	}
	for _, problem := range strict {
		unknown = append(unknown, strings.TrimPrefix(problem.Error(), "unknown field "))
	}
	return unknown, nil
}

// find follows a path that leaves out the positions in lists, as far as that is unambiguous.
func (v Value) find(path []string) Value {
	if v.Kind == yaml.SequenceNode && len(v.Content) == 1 {
		return v.at(v.Content[0]).find(path)
	}
	entries, _ := v.Entries()
	for _, e := range entries {
		if len(path) > 0 && e.Key.Value == path[0] {
			return e.Value.find(path[1:])
		}
	}
	return v
}
