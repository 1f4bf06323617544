package results

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// FailureGroup is the gating failures that have one cause, or that broke one invariant or one expectation in the same way.
type FailureGroup struct {
	Cause string   `json:"cause"`
	Specs []string `json:"specs"`
}

// particulars matches what differs between two occurrences of one symptom: pods, lists of nodes, and words with a number.
// It matches a status's counters too, which tell symptoms apart and so are kept.
var particulars = regexp.MustCompile(`\bpod \S+-\S+|\[[^\]]*\]|\([^)]*\)|[^\s,;:()]*\d[^\s,;:()]*`)

// symptom returns a text that is the same for the specs of one FailureGroup.
func (s *Spec) symptom() string {
	if s.Cause != "" || len(s.Evidence) == 0 {
		return s.Cause
	}
	return particulars.ReplaceAllStringFunc(s.nearestToCause(), func(particular string) string {
		return cmp.Or(onlyIf(strings.HasPrefix(particular, "[desired "), particular), "…")
	})
}

// nearestToCause returns the evidence that says most about a failure's cause. A broken invariant says more than the expectation that it spoilt.
func (s *Spec) nearestToCause() string {
	return firstLine(s.Evidence[max(0, slices.IndexFunc(s.Evidence, func(e Evidence) bool { return e.Invariant != "" }))].String())
}

// SharedCauses returns the groups of two or more failures.
func (r *Report) SharedCauses() (groups []FailureGroup) {
	failed := lists.Filter(r.Specs, func(s Spec) bool { return s.Gates(r.Settings.Strict) && s.symptom() != "" })
	for _, specs := range lists.GroupBy(failed, func(s Spec) string { return s.symptom() }) {
		if len(specs) > 1 {
			cause := specs[0].Cause
			if cause == "" {
				cause = "as in the first, " + specs[0].nearestToCause()
			}
			groups = append(groups, FailureGroup{cause, lists.Map(specs, func(s Spec) string { return s.ID })})
		}
	}
	return groups
}
