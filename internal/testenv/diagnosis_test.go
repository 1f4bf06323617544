package testenv

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/results"
)

// suites/diagnosis_test.go shows the plain cases with real clients. These are the ones in which a harmless symptom could mislead.
func TestADiagnosisNamesTheStepThatTheSubjectIsStuckAt(t *testing.T) {
	everything, lease := []tap.Scope{{}}, types.NamespacedName{Namespace: "default", Name: "agent"}
	for want, c := range map[string]struct {
		contact tap.Contact
		missing []results.Rule
	}{
		`^$`:   {contact: tap.Contact{CreatedPod: true, NotServed: []string{"/apis/optional/v1"}}},
		`^()$`: {contact: tap.Contact{HandshakeError: "EOF", Unauthorized: 1, Lease: lease, HoldsLease: true, WorkloadScopes: everything}},
		`forbidden.*resources: \[leases\], verbs: \[get\]. in the namespace default`: {
			tap.Contact{Lease: lease}, []results.Rule{{Group: "coordination.k8s.io", Resource: "leases", Verb: "get", Namespace: "default"}},
		},
		`waits for the lease default/agent`:         {contact: tap.Contact{Lease: lease, WorkloadScopes: everything}},
		`rejects its pods \(no containers\)`:        {contact: tap.Contact{PodRejection: "no containers", WorkloadScopes: everything}},
		`only with the selector team=a`:             {contact: tap.Contact{WorkloadScopes: []tap.Scope{{Selector: "team=a"}}, NotServed: []string{"/apis/optional/v1"}}},
		`never listed or watched apps/v1 DaemonSet`: {},
	} {
		c.contact.Connections, c.contact.Requests = 1, 1
		d := diagnose(c.contact, c.missing, "apps/v1 DaemonSet")
		NewWithT(t).Expect(d.cause + d.remedy).To(MatchRegexp(want))
	}
}
