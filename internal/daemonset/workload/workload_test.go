package workload

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
)

var agents = Kind{"example.com", "v1", "Agent", "agents"}

func TestTheMappingLimitsTheCapabilities(t *testing.T) {
	for name, c := range map[string]struct {
		mapping Mapping
		want    []Capability
	}{
		"apps/v1":        {AppsV1(), Capabilities()},
		"another kind":   {Mapping{Kind: agents}, []Capability{Budget, OnDelete, Surge, MinReady, ControllerRevisions, Adoption}},
		"indirect owner": {Mapping{Kind: agents, Through: &agents}, []Capability{Budget, OnDelete, Surge, MinReady}},
		"missing fields": {
			Mapping{Kind: agents, Moved: map[Field]Path{MaxSurge: "", Available: "", Strategy: "spec.mode"}},
			[]Capability{Budget, OnDelete, ControllerRevisions, Adoption},
		},
	} {
		NewWithT(t).Expect(c.mapping.PossibleCapabilities()).To(Equal(c.want), name)
	}
}

func TestASubjectCanDoWhatItPromisesOrItsStatusHas(t *testing.T) {
	g, m := NewWithT(t), Mapping{Moved: map[Field]Path{Available: ""}, Capabilities: []Capability{Surge}}
	for capability, want := range map[Capability]bool{Surge: true, OnDelete: false, Reports(Ready): true, Reports(Available): false} {
		g.Expect(m.HasCapability(capability)).To(Equal(want), string(capability))
	}
	g.Expect(m.Unreported()).To(Equal([]string{"numberAvailable"}))
	g.Expect(Available.In(m.Unreported())).To(BeTrue())
}

func TestAWorkloadMustBeAKnownNamespacedKind(t *testing.T) {
	g, mapper := NewWithT(t), meta.NewDefaultRESTMapper(nil)
	kind := Kind{Group: "example.com", Version: "v1", Kind: "Agent"}
	g.Expect(kind.ResolveResource(mapper)).To(MatchError(meta.IsNoMatchError, "IsNoMatchError"))
	mapper.Add(kind.GVK(), meta.RESTScopeRoot)
	g.Expect(kind.ResolveResource(mapper)).To(MatchError("example.com/v1 Agent has no namespace"))
	mapper.Add(kind.GVK(), meta.RESTScopeNamespace)
	g.Expect(kind.ResolveResource(mapper)).To(Succeed())
	g.Expect(kind).To(Equal(agents))
}

func TestTheBaseOfAWorkload(t *testing.T) {
	g, m := NewWithT(t), Mapping{Kind: agents, Base: []byte(`{"metadata": {"labels": {"a": "base", "b": "base"}}}`)}
	object, err := m.Encode(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"b": "own"}}})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(object.GetLabels()).To(Equal(map[string]string{"a": "base", "b": "own"}))

	m.Base = []byte(`{"spec": 7}`)
	g.Expect(m.Encode(&appsv1.DaemonSet{})).Error().To(MatchError(HavePrefix("setting spec.template")))
}

func TestAFieldOfAnotherTypeIsAnError(t *testing.T) {
	object := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"numberReady": "three"}}}
	NewWithT(t).Expect(Mapping{Kind: agents}.Decode(object)).Error().To(MatchError(ContainSubstring("has another type than in apps/v1")))
}

func TestWhatTheClientSends(t *testing.T) {
	type request struct{ target, body string }
	requests := make(chan request, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		requests <- request{r.Method + " " + r.URL.String(), string(body)}
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"apiVersion": "example.com/v1", "kind": "Agent", "metadata": {"name": "a"}, "spec": {"wait": 5}}`)
	}))
	defer server.Close()
	g, m := NewWithT(t), Mapping{Kind: agents, Moved: map[Field]Path{MinReadySeconds: "spec.wait", Template: ""}}
	client := m.Client(dynamic.NewForConfigOrDie(&rest.Config{Host: server.URL}), "ns")

	created, err := client.Create(t.Context(), &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "a"}})
	g.Expect(created, err).To(HaveField("Spec.MinReadySeconds", int32(5)))
	sent := <-requests
	g.Expect(sent.target).To(Equal("POST /apis/example.com/v1/namespaces/ns/agents?fieldValidation=Strict"))
	var body map[string]json.RawMessage
	g.Expect(json.Unmarshal([]byte(sent.body), &body)).To(Succeed())
	g.Expect(body).NotTo(HaveKey("status"))
	g.Expect([]byte(body["spec"])).To(MatchJSON(
		`{"revisionHistoryLimit": 10, "updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 1}}}`))

	g.Expect(client.Patch(t.Context(), created, created)).Error().To(MatchError(errNoChange))
	changed := created.DeepCopy()
	changed.Spec.MinReadySeconds = 6
	g.Expect(client.Patch(t.Context(), created, changed)).Error().NotTo(HaveOccurred())
	g.Expect(<-requests).To(Equal(request{"PATCH /apis/example.com/v1/namespaces/ns/agents/a", `{"spec":{"wait":6}}`}))
}

func TestOnlyErrorsAboutTheContentAreRejections(t *testing.T) {
	resource := agents.GVR().GroupResource()
	for err, want := range map[error]bool{
		apierrors.NewInvalid(agents.GVK().GroupKind(), "a", nil):     true,
		apierrors.NewBadRequest("unknown field"):                     true,
		apierrors.NewForbidden(resource, "a", errors.New("webhook")): true,
		apierrors.NewAlreadyExists(resource, "a"):                    false,
		apierrors.NewServiceUnavailable("restarting"):                false,
	} {
		NewWithT(t).Expect(IsRejected(err)).To(Equal(want), err.Error())
	}
}
