package explore

import (
	"slices"

	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// symptom is what a scenario shows.
type symptom struct {
	guarantee string
	wakeUp    bool
}

// signature is how the defect that a spec is about shows in a scenario which has been cut down, so that it needs each
// of its features.
type signature struct {
	spec       string
	guarantees []string
	wakeUp     bool
	// needs has sets of features, of each of which one must be there. None of without may be.
	needs   [][]string
	without []string
}

const (
	status = string(invariants.StatusMatchesPods)
	budget = string(invariants.AvailabilityBudget)
)

func anyOf(names ...string) []string { return names }

func needs(sets ...[]string) [][]string { return sets }

var (
	ended       = anyOf("hold-pod")
	surging     = anyOf("surge:to-the-end")
	unavailable = anyOf("pods:never-ready", "break-pod", "crash-pod", "fail-pod", "finish-pod", "stop-kubelet", "min-ready", "pods:large")
	newTemplate = anyOf("roll", "roll-back", "restart", "recreate:changed")
	// unserved is what a node that waits for its pod breaks.
	unserved = anyOf(model.EveryNodeServed, model.FinishedPodsReplaced, model.RolloutGoesOn)
)

var signatures = []signature{
	{spec: "status/follows-taint-removed", guarantees: anyOf(status), wakeUp: true, needs: needs(anyOf("untaint"))},
	{spec: "status/follows-taint-added", guarantees: anyOf(status), wakeUp: true, needs: needs(anyOf("taint:NoSchedule")), without: anyOf("untaint")},
	{spec: "status/follows-node-deleted", guarantees: anyOf(status, model.RolloutGoesOn), wakeUp: true, needs: needs(anyOf("remove-node"))},
	{spec: "scaledown/pending-pod-removed-unprompted", guarantees: anyOf(model.ExcludedNodesEmptied), wakeUp: true, needs: needs(anyOf("remove-node"))},
	{spec: "skew/surge-with-node-ahead", guarantees: anyOf(model.RolloutGoesOn), wakeUp: true, needs: needs(anyOf("surge"), anyOf("clock:ahead"))},
	{spec: "surge/staggered-successors", guarantees: anyOf(model.RolloutGoesOn), wakeUp: true, needs: needs(anyOf("surge"), anyOf("min-ready"))},
	{spec: "rollout/budget-across-bad-templates", guarantees: anyOf(budget), needs: needs(newTemplate, unavailable), without: surging},
	{spec: "rollout/budget-across-bad-templates", guarantees: anyOf(string(invariants.HealthyPodsStay)), needs: needs(anyOf("roll-back"), unavailable), without: surging},
	{spec: "surge/available-one-of-two-old-pods-stays", guarantees: anyOf(budget), needs: needs(anyOf("surge"), anyOf("third-template"), unavailable)},
	{spec: "faults/other-deletions-keep-budget", guarantees: anyOf(budget), needs: needs(anyOf("surge"), newTemplate), without: surging},
	{spec: "resync/label-returns-beside-finished-pod", guarantees: anyOf(model.EveryNodeServed), wakeUp: true, needs: needs(ended, anyOf("label", "untaint"))},
	{spec: "lifecycle/succeeded-pod-replaced", guarantees: anyOf(model.FinishedPodsReplaced), needs: needs(anyOf("finish-pod"))},
	{spec: "lifecycle/terminal-deleting-pod-replaced", guarantees: anyOf(model.EveryNodeServed), needs: needs(ended)},
	{spec: "surge/skips-untolerated-node", guarantees: anyOf(string(invariants.EligibleNodesOnly)), needs: needs(anyOf("surge"), newTemplate)},
	{spec: "ownership/adopted-pods-are-rolled", guarantees: anyOf(model.RolloutGoesOn, status), needs: needs(anyOf("recreate:orphan"), newTemplate)},
	{spec: "faults/namesake-during-slow-write", guarantees: anyOf(model.EveryNodeServed), needs: needs(anyOf("recreate:early"))},
	{spec: "faults/namesake-keeps-own-status", guarantees: anyOf(string(invariants.GenerationNeverBack)), needs: needs(anyOf("recreate"))},
	{spec: "faults/new-pod-never-seen", guarantees: unserved, needs: needs(anyOf("expire-watch:pods"), anyOf("delete-pod", "remove-node"))},
}

func (s signature) matches(seen symptom, in *scenario.Scenario) bool {
	features := in.Features()
	hasOneOf := func(set []string) bool {
		return slices.ContainsFunc(set, func(feature string) bool { return slices.Contains(features, feature) })
	}
	return s.wakeUp == seen.wakeUp && slices.Contains(s.guarantees, seen.guarantee) && !hasOneOf(s.without) &&
		!slices.ContainsFunc(s.needs, func(set []string) bool { return !hasOneOf(set) })
}

// recognise returns the spec that a finding looks like, and why it is known, if it is among the subject's deviations.
func recognise(seen symptom, in *scenario.Scenario, deviations map[string]string) (spec, reason string) {
	for _, s := range signatures {
		switch why, listed := deviations[s.spec]; {
		case !s.matches(seen, in):
		case listed:
			return s.spec, why
		case spec == "":
			spec = s.spec
		}
	}
	return spec, ""
}

// Excused lists the invariants that a known deviation of the spec excuses in a finding.
func Excused(id string) (excused []invariants.Guarantee) {
	for _, s := range signatures {
		for _, invariant := range invariants.Guarantees() {
			if s.spec == id && !s.wakeUp && slices.Contains(s.guarantees, string(invariant)) {
				excused = append(excused, invariant)
			}
		}
	}
	return excused
}

// Signed lists the specs that have a signature.
func Signed() (ids []string) {
	for _, s := range signatures {
		ids = append(ids, s.spec)
	}
	return ids
}
