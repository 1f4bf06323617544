// Package invariants judges a history by the guarantees that hold whatever the spec is about.
//
// Only the subject's own writes are judged. A controller acts on a slightly old view, so a write is wrong only if
// no view that it could still have held justifies it. Each guarantee is defined once, on an outlook. For a spec,
// view.go supplies every outlook that the subject may have had; for a benchmark, scan.go supplies one, in one pass.
package invariants

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Guarantee names an invariant.
type Guarantee string

// The guarantees.
const (
	EligibleNodesOnly    Guarantee = "eligible-nodes-only"
	OnePodPerNode        Guarantee = "one-pod-per-node"
	HealthyPodsStay      Guarantee = "healthy-pods-stay"
	AvailabilityBudget   Guarantee = "availability-budget"
	SurgeBudget          Guarantee = "surge-budget"
	OwnObjectsOnly       Guarantee = "own-objects-only"
	OwnBusinessOnly      Guarantee = "own-business-only"
	NothingWhileDeleting Guarantee = "nothing-while-deleting"
	GenerationNeverBack  Guarantee = "generation-never-back"
	StatusMatchesPods    Guarantee = "status-matches-pods"
)

// Guarantees lists them all.
func Guarantees() []Guarantee {
	return []Guarantee{
		EligibleNodesOnly, OnePodPerNode, HealthyPodsStay, AvailabilityBudget, SurgeBudget, OwnObjectsOnly, OwnBusinessOnly,
		NothingWhileDeleting, GenerationNeverBack, StatusMatchesPods,
	}
}

// Violation is one breach of a guarantee.
type Violation struct {
	Guarantee Guarantee
	At        time.Time
	// Node is "" if the breach is not about one node.
	Node    string
	Message string
	// Like is the spec whose very situation has come about in a benchmark, and explains the breach. It is mostly "".
	Like string
}

// breach is a Violation that lacks its time and place.
func breach(guarantee Guarantee, format string, args ...any) *Violation {
	return &Violation{Guarantee: guarantee, Message: fmt.Sprintf(format, args...)}
}

// Check returns every violation in a history, oldest first.
func Check(h *history.History) []Violation {
	found := trespasses(h)
	if h.Condensed {
		found = append(found, scan(h)...)
	} else {
		found = append(found, newRecord(h).violations()...)
	}
	slices.SortStableFunc(found, func(a, b Violation) int { return a.At.Compare(b.At) })
	return found
}

// CheckStatus judges only StatusMatchesPods, for a spec that is waiting for it to hold.
func CheckStatus(h *history.History) []Violation { return newRecord(h).closingMismatches() }

func (r *record) violations() []Violation {
	var found []Violation
	for _, w := range r.writes {
		if v := r.judge(w); v != nil {
			v.At, v.Node = w.began, w.node
			found = append(found, *v)
		}
	}
	return slices.Concat(found, r.generationsGoingBack(), r.closingMismatches())
}

func (r *record) judge(w *write) *Violation {
	if w.Resource == history.DaemonSets {
		return nil
	}
	if v := r.judgeOwnership(w); v != nil {
		return v
	}
	switch {
	case w.Effect() == history.Create && w.pod == nil:
		return r.inEveryView(w, func(v view) (*Violation, bool) { return nothingWhileDeleting(v, w.Resource, w.Name), true })
	case w.Effect() == history.Create:
		return r.inEveryView(w, func(v view) (*Violation, bool) { return judgeCreate(v, w.pod.life[0].object), true })
	case w.pod != nil && (w.Effect() == history.Delete || w.takesPodAway()):
		return r.inEveryView(w, func(v view) (*Violation, bool) {
			target := v.see(w.pod)
			if target == nil || w.Effect() != history.Delete && v.set != nil && !selects(v.set, target) {
				return nil, target != nil || v.set == nil || v.set.DeletionTimestamp != nil
			}
			return judgeDelete(v, target), true
		})
	}
	return nil
}
