package tap

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"net/url"
	"path"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

var custom = schema.GroupResource{Group: "example.com", Resource: "daemonsets"}

func TestAResourceOfTheSameNameInAnotherGroupIsNotTheWorkload(t *testing.T) {
	if got, _ := parseRequest("GET", &url.URL{Path: "/apis/apps/v1/daemonsets"}, custom); got.Resource != "daemonsets.apps" {
		t.Fatalf("got %+v", got)
	}
}

func TestAPathIsReadAsItWasBuilt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.SampledFrom([]string{"a", "pods", "namespaces", "watch", "status"})
		want := history.Request{Verb: history.Update, Resource: rapid.SampledFrom([]history.Resource{history.Pods, history.DaemonSets}).Draw(t, "resource"), Name: name.Draw(t, "name")}
		at := map[history.Resource]string{history.Pods: "/api/v1", history.DaemonSets: "/apis/example.com/v1"}[want.Resource]
		if rapid.Bool().Draw(t, "namespaced") {
			want.Namespace = name.Draw(t, "namespace")
			at = path.Join(at, "namespaces", want.Namespace)
		}
		want.Subresource = rapid.SampledFrom([]string{"", "status"}).Draw(t, "subresource")
		got, ok := parseRequest("PUT", &url.URL{Path: path.Join(at, string(want.Resource), want.Name, want.Subresource)}, custom)
		if !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestArbitraryPathsAndResponsesDoNotPanic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request, _ := parseRequest("POST", &url.URL{Path: rapid.StringMatching(`(/(api|apis|v1|watch|namespaces|x|)){0,8}`).Draw(t, "path")}, custom)
		garbage := rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		recordResponseBody(&request, garbage)
		recordResponseBody(&request, append([]byte("k8s\x00"), garbage...))
		if request.Version != 0 {
			t.Fatalf("garbage gave the version %d", request.Version)
		}
	})
}

func TestWhatCountsAsOverwritten(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"a":1}`, `{"a":1,"b":2}`, ""},
		{`{"a":[{"b":1}]}`, `{"a":[{"b":1,"c":2}]}`, ""},
		{`{"a":0,"b":false,"c":{},"d":null,"e":[]}`, `{}`, ""},
		{`{"a":"","b":null,"c":[]}`, `{"a":"x","b":1,"c":[1]}`, ""},
		{`{"a":"10m","b":"0.5"}`, `{"a":"10m0s","b":"500m"}`, ""},
		{`{"a":0}`, `{"a":1}`, "spec.a"},
		{`{"a":{"b":"x"}}`, `{}`, "spec.a.b"},
		{`{"a":[1]}`, `{"a":[1,2]}`, "spec.a"},
		{`{"a":[{"b":1}]}`, `{"a":[{"b":{}}]}`, "spec.a[0].b"},
	} {
		var before, after map[string]any
		if err := errors.Join(json.Unmarshal([]byte(c.before), &before), json.Unmarshal([]byte(c.after), &after)); err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(overwrittenPaths("spec", before, after), " "); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestTheEndOfAStreamingListIsFoundHoweverItIsChunked(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		contentType := rapid.SampledFrom([]string{"application/json", "application/vnd.kubernetes.protobuf;stream=watch"}).Draw(t, "encoding")
		frame := func(event string) []byte {
			if contentType == "application/json" {
				return []byte(event + "\n")
			}
			return append(binary.BigEndian.AppendUint32(nil, uint32(len(event))), event...)
		}
		list := slices.Concat(frame(rapid.StringMatching(`[a-z]{1,20}`).Draw(t, "event")), frame("{k8s.io/initial-events-end: true}"))
		var events initialEventsScanner
		taken := 0
		for chunk := range slices.Chunk(append(list, frame("later")...), rapid.IntRange(1, 80).Draw(t, "size")) {
			taken += events.consume(chunk, contentType)
		}
		if taken != len(list) {
			t.Fatalf("took %d of %d bytes", taken, len(list))
		}
	})
}

func TestTheVerbOfARequest(t *testing.T) {
	for request, want := range map[string]history.Verb{
		"GET /api/v1/pods":                       history.List,
		"GET /api/v1/pods?watch=false":           history.List,
		"GET /api/v1/pods?watch=1":               history.Watch,
		"GET /api/v1/watch/pods":                 history.Watch,
		"GET /api/v1/nodes/a":                    history.Get,
		"POST /api/v1/nodes":                     history.Create,
		"PUT /api/v1/nodes/a":                    history.Update,
		"PATCH /api/v1/nodes/a":                  history.Patch,
		"DELETE /api/v1/nodes/a":                 history.Delete,
		"DELETE /api/v1/namespaces/default/pods": history.DeleteCollection,
		"GET /apis/apps/v1":                      "",
	} {
		method, target, _ := strings.Cut(request, " ")
		urlPath, query, _ := strings.Cut(target, "?")
		if got, _ := parseRequest(method, &url.URL{Path: urlPath, RawQuery: query}, custom); got.Verb != want {
			t.Errorf("%s: got %q, want %q", request, got.Verb, want)
		}
	}
}

func TestWhichDeletionsAreDryRuns(t *testing.T) {
	for _, c := range []struct {
		request history.Request
		body    string
		want    bool
	}{
		{history.Request{}, "", false},
		{history.Request{DryRun: true}, "", true},
		{history.Request{DryRun: true}, "{}", false},
		{history.Request{}, `{"dryRun": ["All"]}`, true},
		{history.Request{Subresource: "eviction"}, "{}", false},
		{history.Request{Subresource: "eviction", DryRun: true}, "{}", true},
		{history.Request{Subresource: "eviction"}, `{"deleteOptions": {"dryRun": ["All"]}}`, true},
	} {
		if got := isDryRunDelete(&c.request, []byte(c.body)); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
