// Package invariants checks a history against the guarantees that hold in every spec, benchmark and upgrade.
//
// Only the subject's own writes are judged. A controller acts on a slightly stale cache, so a write is wrong only if no
// view that the controller could still have held justifies it. guarantees.go defines each guarantee once, and two
// checkers apply the definitions. The checker for specs (check.go) tries every view that the subject may have had.
// The checker for benchmarks (scan.go) keeps a single view up to date, in one pass.
package invariants

import (
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Violation is one breach of a guarantee.
type Violation struct {
	Guarantee Guarantee
	At        time.Time
	// Node is "" if the violation is not about one node.
	Node    string
	Message string
	// Like is the ID of the spec whose exact situation arose by chance in a benchmark and explains the violation, or "".
	Like string

	excusedBy staleness
}

// Check returns every violation in a history, oldest first.
func Check(h *history.History) []Violation {
	found := checkScope(h)
	if h.Condensed {
		found = append(found, scan(h)...)
	} else {
		x := newIndex(h)
		found = slices.Concat(found, x.checkWrites(), x.checkStatusChanges(), x.checkFinalStatuses())
	}
	slices.SortStableFunc(found, func(a, b Violation) int { return a.At.Compare(b.At) })
	return found
}

// CheckStatus checks only StatusMatchesPods, for a spec that is waiting for that guarantee to hold.
func CheckStatus(h *history.History) []Violation { return newIndex(h).checkFinalStatuses() }

// Guarantees returns the names of all guarantees.
func Guarantees() []Guarantee { return lists.Map(rules, func(r rule) Guarantee { return r.name }) }

// RequiringTap returns the names of the guarantees that can't be checked without the tap.
func RequiringTap() []string {
	tapped := lists.Filter(rules, func(r rule) bool { return r.needsTap })
	return lists.Map(tapped, func(r rule) string { return string(r.name) })
}

// firstViolation applies the rules for an action's type in table order, and returns the first violation, or nil.
func firstViolation[A action](a A) *Violation {
	for _, r := range rules {
		decide, applies := r.decide.(func(A) string)
		if !applies {
			continue
		}
		if message := decide(a); message != "" {
			return &Violation{Guarantee: r.name, Message: message, excusedBy: r.excusedBy}
		}
	}
	return nil
}

// appendViolation appends v with the given time and node, unless v is nil.
func appendViolation(found []Violation, v *Violation, at time.Time, node string) []Violation {
	if v == nil {
		return found
	}
	v.At, v.Node = at, node
	return append(found, *v)
}
