package tap

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxOverwrites is how many fields a record names.
const maxOverwrites = 3

// overwrittenFields names the fields of a workload that are set, and that a write would change. It tries the write as a
// dry run, and compares the result with the very state that it was tried on. The states before and after the real
// write wouldn't do: if that changes nothing, they are those around someone else's.
func (t *Tap) overwrittenFields(r *http.Request, name string) []string {
	client := t.client.CoreV1().RESTClient()
	dryRun := client.Verb(r.Method).AbsPath(r.URL.Path).SetHeader("Content-Type", r.Header.Get("Content-Type")).SetHeader("Accept", "application/json")
	for key, values := range r.URL.Query() {
		dryRun.Param(key, values[0])
	}
	var after unstructured.Unstructured
	text, err := dryRun.Param("dryRun", metav1.DryRunAll).SetHeader("User-Agent", r.UserAgent()).Body(peekBody(r)).DoRaw(r.Context())
	if err != nil || after.UnmarshalJSON(text) != nil {
		return nil // The write itself will be refused.
	}
	var before unstructured.UnstructuredList
	text, err = client.Get().AbsPath(path.Dir(r.URL.Path)).SetHeader("Accept", "application/json").Param("fieldSelector", "metadata.name="+name).
		Param("resourceVersion", after.GetResourceVersion()).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchExact)).DoRaw(r.Context())
	if err != nil || before.UnmarshalJSON(text) != nil || len(before.Items) != 1 {
		return nil // It creates the workload.
	}
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(before.Items[0].Object)) {
		if key != "metadata" && key != "status" {
			fields = append(fields, overwrittenPaths(key, before.Items[0].Object[key], after.Object[key])...)
		}
	}
	return fields[:min(len(fields), maxOverwrites)]
}

// overwrittenPaths returns the paths of the JSON values that were set before, and differ after.
func overwrittenPaths(at string, before, after any) (paths []string) {
	switch before := before.(type) {
	case nil:
	case map[string]any:
		now, _ := after.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(before)) {
			paths = append(paths, overwrittenPaths(at+"."+key, before[key], now[key])...)
		}
	case []any:
		now, _ := after.([]any)
		if len(before) > 0 && len(now) != len(before) {
			return []string{at}
		}
		for i := range before {
			paths = append(paths, overwrittenPaths(fmt.Sprintf("%s[%d]", at, i), before[i], now[i])...)
		}
	default:
		// A typed client leaves out zero values, and spells durations and quantities in its own way.
		if before != after && before != "" && (after != nil || !reflect.ValueOf(before).IsZero()) && !sameDurationOrQuantity(fmt.Sprint(before), fmt.Sprint(after)) {
			return []string{at}
		}
	}
	return paths
}

func sameDurationOrQuantity(a, b string) bool {
	x, xErr := time.ParseDuration(a)
	y, yErr := time.ParseDuration(b)
	p, pErr := resource.ParseQuantity(a)
	q, qErr := resource.ParseQuantity(b)
	return xErr == nil && yErr == nil && x == y || pErr == nil && qErr == nil && p.Equal(q)
}
