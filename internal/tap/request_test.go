package tap

import (
	"net/url"
	"path"
	"reflect"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/history"
)

var custom = schema.GroupResource{Group: "example.com", Resource: "daemonsets"}

func TestANamesakeOfTheWorkloadIsKeptApart(t *testing.T) {
	if got, _ := classify("GET", &url.URL{Path: "/apis/apps/v1/daemonsets"}, custom); got.Resource != "daemonsets.apps" {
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
		got, ok := classify("PUT", &url.URL{Path: path.Join(at, string(want.Resource), want.Name, want.Subresource)}, custom)
		if !ok || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v", got)
		}
	})
}

func TestNoPathOrReplyUpsetsTheTap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request, _ := classify("POST", &url.URL{Path: rapid.StringMatching(`(/(api|apis|v1|watch|namespaces|x|)){0,8}`).Draw(t, "path")}, custom)
		garbage := rapid.SliceOf(rapid.Byte()).Draw(t, "body")
		note(&request, garbage)
		if note(&request, append([]byte("k8s\x00"), garbage...)); request.Version != 0 {
			t.Fatalf("garbage gave the version %d", request.Version)
		}
	})
}
