package results

import (
	"slices"
	"strings"
)

// about returns the invariants that the spec is about. The first reports of format version 1 don't record them.
func (s *Spec) about() (invariants []string) {
	switch {
	case s.About != nil:
		return s.About
	case strings.HasPrefix(s.ID, "explore/") && len(s.Evidence) > 0:
		return []string{s.Evidence[0].Invariant}
	}
	for invariant, specs := range unrecordedAbout {
		if slices.Contains(specs, s.ID) {
			invariants = append(invariants, invariant)
		}
	}
	return invariants
}

// unrecordedAbout lists, by invariant, the specs of reports that don't record Spec.About. New specs don't belong here.
var unrecordedAbout = map[string][]string{
	"availability-budget": {
		"faults/killed-in-rollout", "faults/other-deletions-keep-budget", "faults/unseen-deletes-keep-budget",
		"rollout/budget-across-bad-templates", "rollout/budget-raised-in-mid-rollout", "rollout/max-unavailable", "rollout/min-ready-seconds",
		"rollout/on-delete", "rollout/percentage-rounds-up", "skew/rollout-with-mixed-clocks", "surge/available-one-of-two-old-pods-stays",
		"surge/min-ready-seconds", "surge/old-pod-waits-for-successor", "surge/survives-deleted-pods", "surge/template-changed-in-mid-rollout",
	},
	"eligible-nodes-only": {
		"affinity/kept-pod-holds-no-rollout-up", "affinity/match-fields", "affinity/no-new-pod-after-label-removed", "affinity/operators",
		"affinity/required-label-added", "affinity/required-label-removed", "affinity/terms-are-alternatives",
		"affinity/together-with-node-selector", "placement/node-name", "placement/node-selector", "scaledown/evicted-pod-stays-gone",
		"scaledown/many-nodes-at-once", "surge/skips-untolerated-node", "taints/network-unavailable-needs-host-network",
		"taints/toleration-must-match", "taints/unreachable-node", "taints/untolerated-keeps-pods-off",
	},
	"generation-never-back": {"faults/namesake-keeps-own-status"},
	"healthy-pods-stay": {
		"affinity/label-changed-but-still-matching", "affinity/unsorted-values", "faults/api-server-restarted", "faults/changes-while-down",
		"lifecycle/lingering-pod-is-no-duplicate", "ownership/overlapping-selectors", "revisions/duplicate-restarts-nothing",
		"rollout/budget-across-bad-templates", "rollout/other-changes-restart-nothing", "rollout/rollback-without-restarts",
		"scaledown/kubectl-drain", "taints/toleration-seconds",
	},
	"nothing-while-deleting": {"ownership/nothing-created-while-deleting"},
	"one-pod-per-node": {
		"faults/create-refused-in-later-batch", "faults/killed-between-creates", "faults/leader-failover", "faults/pod-watch-delayed",
		"faults/pod-watch-delayed-for-minutes", "lifecycle/terminating-pod-blocks-replacement", "placement/one-pod-per-node",
	},
	"own-objects-only": {"ownership/others-pods-left-alone", "ownership/pods-name-their-owner"},
	"status-matches-pods": {
		"ownership/adopted-pods-are-rolled", "status/counts-nodes-and-pods", "status/counts-updated-pods",
		"status/ready-is-not-yet-available", "status/reported-when-creates-refused",
	},
	"surge-budget": {"surge/old-pod-waits-for-successor", "surge/percentage-rounds-up"},
}
