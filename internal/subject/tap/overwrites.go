package tap

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"path"
	"reflect"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

// maxOverwrites is how many overwritten fields are recorded for a request.
const maxOverwrites = 3

// overwrittenFields returns the fields of a workload that are set, and that a write would change. It sends the write as a dry
// run, and compares the result with the exact version that it was applied to. Comparing the versions before and after the real
// write would be wrong: a write that changes nothing creates no version, so they would show another client's change.
func (t *Tap) overwrittenFields(r *http.Request, name string) []string {
	client := t.client.CoreV1().RESTClient()
	dryRun := client.Verb(r.Method).AbsPath(r.URL.Path).Body(peekBody(r)).SetHeader("Accept", "application/json").
		SetHeader("Content-Type", r.Header.Get("Content-Type")).SetHeader("User-Agent", r.UserAgent())
	for key, values := range r.URL.Query() {
		dryRun.Param(key, values[0])
	}
	var after unstructured.Unstructured
	if err := fetchJSON(r.Context(), dryRun.Param("dryRun", metav1.DryRunAll), &after); err != nil {
		return nil // The write itself will be rejected.
	}
	var before unstructured.UnstructuredList
	list := client.Get().AbsPath(path.Dir(r.URL.Path)).SetHeader("Accept", "application/json").Param("fieldSelector", "metadata.name="+name).
		Param("resourceVersion", after.GetResourceVersion()).Param("resourceVersionMatch", string(metav1.ResourceVersionMatchExact))
	if err := fetchJSON(r.Context(), list, &before); err != nil || len(before.Items) != 1 {
		return nil // The write creates the workload.
	}
	delete(before.Items[0].Object, "metadata")
	delete(before.Items[0].Object, "status")
	fields := overwrittenPaths("", before.Items[0].Object, after.Object)
	return fields[:min(len(fields), maxOverwrites)]
}

func fetchJSON(ctx context.Context, request *rest.Request, into json.Unmarshaler) error {
	body, err := request.DoRaw(ctx)
	if err != nil {
		return err
	}
	return into.UnmarshalJSON(body)
}

// overwrittenPaths returns the paths of the JSON values that were set before, and differ after.
func overwrittenPaths(prefix string, before, after any) (paths []string) {
	switch before := before.(type) {
	case nil:
	case map[string]any:
		now, _ := after.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(before)) {
			paths = append(paths, overwrittenPaths(strings.TrimPrefix(prefix+"."+key, "."), before[key], now[key])...)
		}
	case []any:
		now, _ := after.([]any)
		if len(before) > 0 && len(now) != len(before) {
			return []string{prefix}
		}
		for i := range before {
			paths = append(paths, overwrittenPaths(fmt.Sprintf("%s[%d]", prefix, i), before[i], now[i])...)
		}
	default:
		// A typed client omits zero values, and formats durations and quantities in its own way.
		omitted := after == nil && reflect.ValueOf(before).IsZero()
		if before != after && before != "" && !omitted && !sameDurationOrQuantity(fmt.Sprint(before), fmt.Sprint(after)) {
			return []string{prefix}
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
