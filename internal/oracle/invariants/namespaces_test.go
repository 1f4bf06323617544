package invariants_test

import (
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
	. "github.com/rollcall/rollcall/internal/oracle/invariants"
)

// addPodElsewhere is addPod for the spec's second namespace.
func (p *builder) addPodElsewhere(name, node string, owner types.UID) {
	p.Scope.SecondNamespace = "run-2"
	p.addPod(name, node, owner)
	p.pods[name].Namespace = "run-2"
}

func TestAnOwnerReferenceOrASelectorCountsOnlyInItsNamespace(t *testing.T) {
	deletesElsewhere := func(owner types.UID) func(*builder) {
		return func(p *builder) {
			p.addPodElsewhere("stray", "n0", owner)
			p.deletes("stray")
			for _, event := range p.Events {
				if r := event.Request; r != nil && r.Name == "stray" {
					r.Namespace = "run-2"
				}
			}
		}
	}
	runCases(t, []historyCase{
		{"a pod beside one that names the owner", newBuilder(1), func(p *builder) {
			p.addPodElsewhere("stray", "n0", "d")
			p.barrier()
			p.creates("a", "n0")
		}, nil},
		{"deleting one that names the owner", newBuilder(1), deletesElsewhere("d"), breaks(OwnObjectsOnly)},
		{"deleting an orphan that matches", newBuilder(1), deletesElsewhere(""), breaks(OwnObjectsOnly)},
		{"creating one that names the owner", newBuilder(1), func(p *builder) {
			p.request(history.Create, history.Pods, "", "stray")
			p.lastRequest().Namespace = "run-2"
			p.addPodElsewhere("stray", "n0", "d")
		}, breaks(OwnObjectsOnly)},
	})
}
