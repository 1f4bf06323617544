package upgrade

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// tokenVolume matches the name of the service account token's volume, which is random for each pod.
var tokenVolume = regexp.MustCompile(`kube-api-access-\w{5}`)

// diffFields lists each field that differs between two objects, by its JSON path. A field that is null differs from one
// that is absent, since a controller may compare or hash the bytes.
func diffFields(before, after any) (lines []string) {
	oldFields, newFields := fieldsOf(before), fieldsOf(after)
	for _, path := range sets.List(sets.KeySet(oldFields).Union(sets.KeySet(newFields))) {
		if was, now := oldFields[path], newFields[path]; was != now {
			lines = append(lines, fmt.Sprintf("%s: %s → %s", strings.TrimPrefix(path, "."), cmp.Or(was, "absent"), cmp.Or(now, "absent")))
		}
	}
	return lines
}

// fieldsOf maps the path of each of an object's leaf fields to its value as JSON.
func fieldsOf(object any) map[string]string {
	text, _ := json.Marshal(object) // A revision that isn't JSON has no fields.
	fields := map[string]string{}
	flatten("", tokenVolume.ReplaceAll(text, []byte("kube-api-access")), fields)
	return fields
}

func flatten(path string, text json.RawMessage, into map[string]string) {
	var object map[string]json.RawMessage
	var list []json.RawMessage
	switch {
	case json.Unmarshal(text, &object) == nil && len(object) > 0:
		for key, value := range object {
			flatten(path+"."+key, value, into)
		}
	case json.Unmarshal(text, &list) == nil && len(list) > 0:
		for i, item := range list {
			flatten(fmt.Sprintf("%s[%d]", path, i), item, into)
		}
	default:
		into[path] = string(text)
	}
}
