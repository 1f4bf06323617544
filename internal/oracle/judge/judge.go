// Package judge turns a history into a spec's evidence and timeline.
package judge

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// These limit how much the report shows of a failure. The spec's log has the whole timeline.
const (
	maxViolations = 5
	maxMoments    = 14
)

var uniquePrefix = regexp.MustCompile(`\brollcall-[a-z2-7]{5}-\d+-`)

// ShortenNames drops the prefix that makes the names of a spec's nodes and DaemonSets unique in the cluster.
func ShortenNames(text string) string { return uniquePrefix.ReplaceAllString(text, "") }

// Seconds returns the time since the start of a sorted history.
func Seconds(h *history.History, at time.Time) float64 {
	if len(h.Events) == 0 {
		return 0
	}
	return float64(at.Sub(h.Events[0].At).Milliseconds()) / 1000
}

// check returns the violations of the invariants that the history doesn't waive.
func check(h *history.History) []invariants.Violation {
	return slices.DeleteFunc(invariants.Check(h), func(v invariants.Violation) bool { return slices.Contains(h.Waived, string(v.Guarantee)) })
}

// Violations returns the first few violations in a sorted history, and then the first of every other invariant that was broken, so
// that a flood of excused violations can't hide one that gates.
func Violations(h *history.History) (evidence []results.Evidence) {
	shown := map[invariants.Guarantee]bool{}
	for i, v := range check(h) {
		if i < maxViolations || !shown[v.Guarantee] {
			evidence = append(evidence, evidenceOf(h, v))
			shown[v.Guarantee] = true
		}
	}
	return evidence
}

// FirstOfEachGuarantee returns the first violation of each guarantee, with the number of further ones in its message. Violations that match a
// spec's situation (see Violation.Like) are counted separately.
func FirstOfEachGuarantee(h *history.History) (evidence []results.Evidence) {
	kind := func(v invariants.Violation) [2]string { return [2]string{string(v.Guarantee), v.Like} }
	for _, group := range lists.GroupBy(check(h), kind) {
		first := evidenceOf(h, group[0])
		if len(group) > 1 {
			first.Message += fmt.Sprintf(" (and %d more like it)", len(group)-1)
		}
		evidence = append(evidence, first)
	}
	return evidence
}

// TrialEvidence is FirstOfEachGuarantee for a benchmark trial. It marks the evidence that matches one of the subject's known deviations.
func TrialEvidence(h *history.History, deviations map[string]string) []results.Evidence {
	evidence := FirstOfEachGuarantee(h)
	for i, e := range evidence {
		_, evidence[i].Known = deviations[e.Like]
	}
	return evidence
}

func evidenceOf(h *history.History, v invariants.Violation) results.Evidence {
	return results.Evidence{
		Invariant: string(v.Guarantee), Message: ShortenNames(v.Message), Node: ShortenNames(v.Node), Seconds: Seconds(h, v.At), Like: v.Like,
	}
}

// MentionsNode reports whether any of the evidence is about a node, given by its shortened name.
func MentionsNode(evidence []results.Evidence, node string) bool {
	return node != "" && slices.ContainsFunc(evidence, func(e results.Evidence) bool { return e.Node == node })
}

// IsNoise reports whether a change would only distract from the evidence. That holds for changes to the sentinel, except to its pods on
// a node where the subject broke a guarantee.
func IsNoise(c *history.Change, evidence []results.Evidence) bool {
	return daemonset.IsSentinel(c.Object()) && (c.Pod == nil || !NamesNode(evidence, ShortenNames(daemonset.NodeOf(c.Pod))))
}

// Timeline returns the whole timeline of a sorted history.
func Timeline(h *history.History, evidence []results.Evidence) (moments []results.Moment) {
	for _, line := range timeline.Of(h, func(c *history.Change) bool { return IsNoise(c, evidence) }) {
		moments = append(moments, results.Moment{Seconds: Seconds(h, line.At), Who: line.Who, Text: ShortenNames(line.Text)})
	}
	return moments
}

// TimelineBeforeFailure returns the last lines of the timeline before the earliest evidence, or its end if there is no evidence.
func TimelineBeforeFailure(h *history.History, evidence []results.Evidence) []results.Moment {
	moments := Timeline(h, evidence)
	if len(evidence) > 0 {
		first := slices.MinFunc(evidence, func(a, b results.Evidence) int { return cmp.Compare(a.Seconds, b.Seconds) })
		moments = slices.DeleteFunc(moments, func(m results.Moment) bool { return m.Seconds > first.Seconds })
		for i := range moments {
			moments[i].Violation = first.Invariant != "" && moments[i].Seconds == first.Seconds && moments[i].Who == "subject"
		}
	}
	// To fit, the lines about only other nodes than those of the evidence go first, the oldest first.
	aboutOthers := func(m results.Moment) bool {
		nodes := nodeName.FindAllString(m.Text, -1)
		return len(nodes) > 0 && !m.Violation && !slices.ContainsFunc(nodes, func(node string) bool { return NamesNode(evidence, node) })
	}
	if slices.ContainsFunc(evidence, func(e results.Evidence) bool { return e.Node != "" || nodeName.MatchString(e.Message) }) {
		surplus := len(moments) - maxMoments
		moments = slices.DeleteFunc(moments, func(m results.Moment) bool {
			drop := surplus > 0 && aboutOthers(m)
			if drop {
				surplus--
			}
			return drop
		})
	}
	return moments[max(0, len(moments)-maxMoments):]
}

// nodeName matches the shortened name of a spec's node.
var nodeName = regexp.MustCompile(`\b(?:node|sentinel-\d+)-\d+\b`)

// NamesNode reports whether any of the evidence is about a node, or has its shortened name in its message.
func NamesNode(evidence []results.Evidence, node string) bool {
	return MentionsNode(evidence, node) || slices.ContainsFunc(evidence, func(e results.Evidence) bool {
		return slices.Contains(nodeName.FindAllString(e.Message, -1), node)
	})
}

// ExpectationMismatch is part of the message of a spec that failed only because of --expect.
const ExpectationMismatch = "--expect pins"

// ApplyExpectation fails a spec that passed with a behaviour other than the one that --expect names.
func ApplyExpectation(s *results.Spec) {
	if s.Outcome == results.Pass && s.Expected != "" && s.Expected != s.Observed {
		s.Outcome = results.Fail
		message := fmt.Sprintf("the behaviour is %q, but %s %q", s.Observed, ExpectationMismatch, s.Expected)
		s.Evidence = []results.Evidence{{Message: message, Seconds: s.Seconds}}
	}
}
