package upgrade

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	kruntime "k8s.io/apimachinery/pkg/runtime"
)

// tokenVolume is named at random for each pod.
var tokenVolume = regexp.MustCompile(`kube-api-access-\w{5}`)

// differences lists each field that differs, by its path. A field that is null differs from one that is absent,
// since a controller may compare or hash the bytes.
func differences[Document *corev1.PodTemplateSpec | *kruntime.RawExtension](before, after Document) (lines []string) {
	var fields [2]map[string]string
	for i, document := range []Document{before, after} {
		text, _ := json.Marshal(document) // A revision that isn't JSON has no fields.
		fields[i] = map[string]string{}
		flatten("", tokenVolume.ReplaceAll(text, []byte("kube-api-access")), fields[i])
	}
	both := maps.Clone(fields[0])
	maps.Copy(both, fields[1])
	for _, path := range slices.Sorted(maps.Keys(both)) {
		if was, now := fields[0][path], fields[1][path]; was != now {
			lines = append(lines, fmt.Sprintf("%s: %s → %s", strings.TrimPrefix(path, "."), cmp.Or(was, "absent"), cmp.Or(now, "absent")))
		}
	}
	return lines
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
