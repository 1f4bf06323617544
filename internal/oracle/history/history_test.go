package history

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestTheEffectOfARequest(t *testing.T) {
	for name, c := range map[string]struct {
		request Request
		effect  Verb
		applied bool
	}{
		"a list":                  {Request{Verb: List, Code: 200}, List, false},
		"a POST":                  {Request{Verb: Create, Code: 201}, Create, true},
		"a rejected POST":         {Request{Verb: Create, Code: 403}, Create, false},
		"a dry run":               {Request{Verb: Create, Code: 201, DryRun: true}, Create, false},
		"an apply that creates":   {Request{Verb: Patch, Code: 201}, Create, true},
		"an apply hit by a fault": {Request{Verb: Patch, Code: 500, WouldCreate: true}, Create, false},
		"a patch":                 {Request{Verb: Patch, Code: 200}, Update, true},
		"a binding":               {Request{Verb: Create, Subresource: "binding", Code: 201}, Update, true},
		"an eviction":             {Request{Verb: Create, Subresource: "eviction", Code: 201}, Delete, true},
		"a deletecollection":      {Request{Verb: DeleteCollection, Code: 200}, Delete, true},
	} {
		if effect, applied := c.request.Effect(), c.request.Applied(); effect != c.effect || applied != c.applied {
			t.Errorf("%s: effect %s, applied %v", name, effect, applied)
		}
	}
}

func TestAnEmptyFieldOfAGrantMatchesEverything(t *testing.T) {
	request := &Request{Resource: "secrets", Namespace: "operator", Name: "tls"}
	for grant, want := range map[Grant]bool{
		{Namespace: "operator"}:            true,
		{Resource: "secrets", Name: "tls"}: true,
		{Resource: "configmaps"}:           false,
		{Namespace: "default"}:             false,
		{Resource: "secrets", Name: "ca"}:  false,
	} {
		NewWithT(t).Expect(grant.Covers(request)).To(Equal(want), "%+v", grant)
	}
}

func TestAChangeKnowsItsResourceAndVersion(t *testing.T) {
	g, meta := NewWithT(t), metav1.ObjectMeta{ResourceVersion: "7"}
	for resource, change := range map[Resource]Change{
		Nodes:      {Node: &corev1.Node{ObjectMeta: meta}},
		Pods:       {Pod: &corev1.Pod{ObjectMeta: meta}},
		DaemonSets: {DaemonSet: &appsv1.DaemonSet{ObjectMeta: meta}},
		Revisions:  {Revision: &appsv1.ControllerRevision{ObjectMeta: meta}},
	} {
		g.Expect(change.Resource()).To(Equal(resource))
		g.Expect(VersionOf(change.Object())).To(Equal(Version(7)))
	}
}

func TestAddedRequestsAreMergedByTime(t *testing.T) {
	g := NewWithT(t)
	first, second, third := Event{At: time.Unix(1, 0)}, Event{At: time.Unix(2, 0)}, Event{At: time.Unix(3, 0)}
	recorded := []Event{first, third}
	h := History{Untapped: true, Events: recorded}
	h.AddRequests([]Event{second}, &Scope{})
	g.Expect(h).To(Equal(History{Scope: &Scope{}, Events: []Event{first, second, third}}))
	g.Expect(recorded).To(Equal([]Event{first, third}))
}
