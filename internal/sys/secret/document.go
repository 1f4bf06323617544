package secret

import (
	"bytes"
	"cmp"
	"encoding/json"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// identifiers are the JSON keys, in lower case, that programs read from rollcall's documents and from Kubernetes objects.
// A password such as "pass" or "node" must not change them.
var identifiers = sets.New(strings.Fields(`
		id name namespace generatename node nodename values creates kind apiversion resourceversion subresource key finalizers
		rollcall kubernetes os arch sha256 profile shard rerun history otherhistories about runprefix file capabilities unreported
		observed expected expect invariant who old new onlyold onlynew guarantee trigger like
		scenario variant variants metric part unit flaws uncheckedinvariants`)...)

// Masked returns a deep copy of a document with the secrets masked in its strings, so that whatever is made from the
// copy is free of them, however it escapes or shortens a text. Identifiers, the keys of maps and strings of a named
// type, such as an outcome, change only for a secret that is too long to be there by chance. A field called Dir
// and unexported fields stay as they are. The document must have no cycle.
func Masked[Document any](document Document) Document {
	maskValue(reflect.ValueOf(&document).Elem(), 0)
	return document
}

// maskValue masks v, which must be settable. It copies whatever v points to first, so the original document is not modified.
func maskValue(v reflect.Value, minLength int) {
	switch v.Kind() {
	case reflect.String:
		if v.Type() != reflect.TypeFor[string]() {
			minLength = minUnique
		}
		v.SetString(registry.mask(v.String(), minLength))
	case reflect.Struct:
		for i := range v.NumField() {
			if field := v.Type().Field(i); field.IsExported() && field.Name != "Dir" {
				key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
				maskValue(v.Field(i), minLengthForField(cmp.Or(key, field.Name)))
			}
		}
	case reflect.Pointer:
		if !v.IsNil() {
			v.Set(maskedCopy(v.Elem(), minLength).Addr())
		}
	case reflect.Interface:
		if !v.IsNil() {
			v.Set(maskedCopy(v.Elem(), minLength))
		}
	case reflect.Slice:
		maskSlice(v, minLength)
	case reflect.Map:
		maskMap(v, minLength)
	}
}

func minLengthForField(field string) int {
	if identifiers.Has(strings.ToLower(field)) {
		return minUnique
	}
	return 0
}

func maskedCopy(v reflect.Value, minLength int) reflect.Value {
	clone := reflect.New(v.Type()).Elem()
	clone.Set(v)
	maskValue(clone, minLength)
	return clone
}

func maskSlice(v reflect.Value, minLength int) {
	kind := v.Type().Elem().Kind()
	if kind == reflect.Uint8 {
		v.SetBytes(maskJSON(v.Bytes()))
	}
	if v.Len() == 0 || kind <= reflect.Complex128 { // Booleans and numbers need no masking.
		return
	}
	args, _ := v.Interface().([]string)
	v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
	for i := range v.Len() {
		maskValue(v.Index(i), minLength)
		if args != nil && followsSecretFlag(args, i) && len(args[i]) < minWord && !isHarmless(args[i]) {
			v.Index(i).SetString(placeholder)
		}
	}
}

func maskMap(v reflect.Value, minLength int) {
	if v.IsNil() {
		return
	}
	// A map[string]any is an unstructured object, so its keys are field names.
	isObject := v.Type().Key().Kind() == reflect.String && v.Type().Elem().Kind() == reflect.Interface
	clone := reflect.MakeMapWithSize(v.Type(), v.Len())
	for key, value := range v.Seq2() {
		if isObject {
			minLength = minLengthForField(key.String())
		}
		clone.SetMapIndex(maskedCopy(key, minUnique), maskedCopy(value, minLength))
	}
	v.Set(clone)
}

// maskJSON masks a JSON document that is embedded as bytes, such as the data of a ControllerRevision.
func maskJSON(text []byte) []byte {
	if !MayContain(string(text)) {
		return text
	}
	var document any
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(&document); err != nil {
		return []byte(Mask(string(text)))
	}
	masked, _ := json.Marshal(Masked(document)) // What was decoded can be encoded.
	return masked
}
