package explore

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// symptom is the way in which a scenario fails.
type symptom struct {
	guarantee string
	// missedWakeUp says that a forced resync fixed the failure.
	missedWakeUp bool
}

// signature describes how the defect that a spec tests for appears in a shrunk scenario, in which every feature is needed for the failure.
type signature struct {
	spec string
	// The symptom must have one of the guarantees, and must be a missed wake-up exactly if wakeUp is set.
	guarantees []string
	wakeUp     bool
	// The scenario must have a feature from each set in needs, and no feature from without.
	needs   [][]string
	without []string
}

const (
	status = string(invariants.StatusMatchesPods)
	budget = string(invariants.AvailabilityBudget)
)

func anyOf(names ...string) []string { return names }

func needs(each ...[]string) [][]string { return each }

var (
	held        = anyOf("hold-pod")
	surging     = anyOf("surge:to-the-end")
	unavailable = anyOf("pods:never-ready", "break-pod", "crash-pod", "fail-pod", "finish-pod", "stop-kubelet", "min-ready", "pods:large")
	newTemplate = anyOf("roll", "roll-back", "restart", "recreate:changed")
	// unserved lists the guarantees that are broken when a node doesn't get its pod.
	unserved = anyOf(model.EveryNodeServed, model.FinishedPodsReplaced, model.RolloutGoesOn)
	// stalled lists those that are broken when the subject creates and deletes nothing for a DaemonSet.
	stalled = append(anyOf(model.NoDuplicates, model.ExcludedNodesEmptied, model.GenerationObserved), unserved...)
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
	{spec: "resync/label-returns-beside-finished-pod", guarantees: anyOf(model.EveryNodeServed), wakeUp: true, needs: needs(held, anyOf("label", "untaint"))},
	{spec: "lifecycle/succeeded-pod-replaced", guarantees: anyOf(model.FinishedPodsReplaced), needs: needs(anyOf("finish-pod"))},
	{spec: "lifecycle/terminal-deleting-pod-replaced", guarantees: anyOf(model.EveryNodeServed), needs: needs(held)},
	{spec: "surge/skips-untolerated-node", guarantees: anyOf(string(invariants.EligibleNodesOnly)), needs: needs(anyOf("surge"), newTemplate)},
	{spec: "ownership/adopted-pods-are-rolled", guarantees: anyOf(model.RolloutGoesOn, status), needs: needs(anyOf("recreate:orphan"), newTemplate)},
	{spec: "faults/namesake-during-slow-write", guarantees: anyOf(model.EveryNodeServed), needs: needs(anyOf("recreate:early"))},
	{spec: "faults/namesake-keeps-own-status", guarantees: anyOf(string(invariants.GenerationNeverBack), model.GenerationObserved), needs: needs(anyOf("recreate"))},
	{spec: "surge/rollout-beside-pod-of-deleted-node", guarantees: anyOf(model.RolloutGoesOn, model.RevisionsKept), needs: needs(anyOf("surge"), anyOf("late-pod-gc"))},
	{spec: "status/reported-when-creates-refused", guarantees: anyOf(status), needs: needs(anyOf("lasting-fault"), anyOf("fault:create-pod:refuse"))},
	{spec: "isolation/pod-names-owner-in-other-namespace", guarantees: append(anyOf(status), unserved...), needs: needs(anyOf("stray-pod"))},
	{spec: "faults/new-pod-never-seen", guarantees: stalled, needs: needs(anyOf("expire-watch:pods"), anyOf("delete-pod", "remove-node"))},
}

func (s signature) matches(seen symptom, shrunk *scenario.Scenario) bool {
	features := sets.New(shrunk.Features()...)
	lacksAll := func(names []string) bool { return !features.HasAny(names...) }
	return s.wakeUp == seen.missedWakeUp && slices.Contains(s.guarantees, seen.guarantee) &&
		lacksAll(s.without) && !slices.ContainsFunc(s.needs, lacksAll)
}

// recognise returns the ID of a spec whose signature a failure has, or "". It prefers a spec that is among the subject's
// known deviations, and then also returns the reason given there.
func recognise(seen symptom, shrunk *scenario.Scenario, deviations map[string]string) (spec, deviation string) {
	for _, s := range signatures {
		if s.matches(seen, shrunk) {
			if reason, known := deviations[s.spec]; known {
				return s.spec, reason
			}
			spec = cmp.Or(spec, s.spec)
		}
	}
	return spec, ""
}

// Excused lists the invariants that a known deviation of a spec excuses in a finding. The catalogue's tests check them.
func Excused(id string) []invariants.Guarantee {
	return lists.Filter(invariants.Guarantees(), func(invariant invariants.Guarantee) bool {
		return slices.ContainsFunc(signatures, func(s signature) bool {
			return s.spec == id && !s.wakeUp && slices.Contains(s.guarantees, string(invariant))
		})
	})
}

// Signed lists the IDs of the specs that have a signature. The catalogue's tests check that they exist.
func Signed() []string { return lists.Map(signatures, func(s signature) string { return s.spec }) }
