//go:build faults

package suites_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// caught lists, for switches of the reference controller, specs that must fail by their own assertion.
var caught = map[string][]string{
	"capacity-asleep":     {"resync/runs-after-capacity-freed", "resync/all-run-after-filler-finishes"},
	"no-skew-requeue":     {"skew/node-ahead-becomes-available", "skew/rollout-with-mixed-clocks", "skew/surge-with-node-ahead"},
	"wait-for-terminal":   {"lifecycle/terminal-deleting-pod-replaced", "lifecycle/lingering-pod-is-no-duplicate", "rollout/passes-a-lingering-finished-pod"},
	"recreate-on-tainted": {"scaledown/evicted-pod-stays-gone", "scaledown/many-nodes-at-once"},

	"create-twice":                       {"placement/one-pod-per-node", "scaledown/wildcard-toleration"},
	"need-selector":                      {"placement/every-node-without-selector"},
	"first-selector-key-only":            {"placement/node-selector", "affinity/together-with-node-selector"},
	"ignore-node-name":                   {"placement/node-name"},
	"skip-cordoned":                      {"placement/cordoned-node", "scaledown/cordon-alone-does-not-keep-pod-off"},
	"remember-removed-nodes":             {"placement/node-returns-under-same-name"},
	"drop-security-context":              {"placement/template-carried-whole"},
	"long-revision-names":                {"placement/long-name"},
	"ignore-affinity":                    {"affinity/operators", "affinity/terms-are-alternatives", "affinity/match-fields", "affinity/required-label-added", "affinity/no-new-pod-after-label-removed"},
	"preferred-as-required":              {"affinity/preferred-does-not-restrict"},
	"restart-on-relabel":                 {"affinity/label-changed-but-still-matching"},
	"ignore-affinity+restart-on-relabel": {"affinity/required-label-removed"},
	"keep-on-unselect":                   {"affinity/node-selector-label-removed", "affinity/selector-changed-in-template"},
	"sort-affinity-values":               {"affinity/unsorted-values"},
	"ignore-taints": {
		"taints/untolerated-keeps-pods-off", "taints/toleration-must-match", "taints/no-execute-removes-pod",
		"taints/network-unavailable-needs-host-network", "taints/unreachable-node", "surge/skips-untolerated-node",
	},
	"evict-on-no-schedule":     {"taints/no-schedule-keeps-running-pod"},
	"no-automatic-tolerations": {"taints/automatic-tolerations"},

	"create-once":             {"lifecycle/deleted-pod-replaced", "surge/survives-deleted-pods"},
	"ignore-failed":           {"lifecycle/failed-pod-replaced"},
	"ignore-succeeded":        {"lifecycle/succeeded-pod-replaced"},
	"replace-terminating":     {"lifecycle/terminating-pod-blocks-replacement"},
	"delete-crashing":         {"lifecycle/crashing-pod-left-alone"},
	"keep-duplicates":         {"lifecycle/duplicate-removed"},
	"force-delete":            {"lifecycle/deletion-keeps-grace-period"},
	"hurry-terminating":       {"scaledown/many-nodes-at-once", "rollout/passes-a-dead-node"},
	"no-back-off":             {"lifecycle/failing-pod-backs-off", "lifecycle/failing-pod-backs-off-with-surge", "lifecycle/succeeding-pod-backs-off"},
	"keep-pending-pods":       {"scaledown/no-pending-pod-for-removed-node"},
	"no-block-owner-deletion": {"ownership/pods-name-their-owner"},
	"leak-revisions":          {"ownership/deletion-takes-everything"},
	"work-while-deleting":     {"ownership/nothing-created-while-deleting"},
	"never-adopt":             {"ownership/orphans-adopted"},
	"trust-adopted":           {"ownership/adopted-pods-are-rolled"},
	"never-release":           {"ownership/relabelled-pod-released"},
	"steal-pods":              {"ownership/overlapping-selectors"},
	"confuse-namesakes":       {"ownership/recreated-namesake"},

	"never-roll":                 {"rollout/replaces-every-pod"},
	"roll-on-delete":             {"rollout/on-delete"},
	"budget-one-over":            {"rollout/max-unavailable", "surge/old-pod-waits-for-successor"},
	"round-down":                 {"rollout/percentage-rounds-up", "surge/percentage-rounds-up"},
	"ignore-min-ready":           {"rollout/min-ready-seconds", "surge/min-ready-seconds", "status/ready-is-not-yet-available"},
	"budget-forgets-unready-old": {"rollout/budget-across-bad-templates"},
	"keep-unready-old":           {"rollout/unready-old-pods-replaced", "surge/unready-old-pod-is-outside-budget"},
	"wait-for-terminating":       {"rollout/passes-a-dead-node"},
	"forget-old-revisions":       {"rollout/rollback-without-restarts", "revisions/one-per-template"},
	"hash-metadata":              {"rollout/other-changes-restart-nothing"},
	"surge-keeps-old":            {"surge/replaces-every-pod"},
	"no-surge":                   {"surge/old-pod-waits-for-successor"},
	"trust-node-clock":           {"skew/node-behind-honours-min-ready"},
	"wait-for-node-clock":        {"skew/no-min-ready-ignores-clocks"},

	"unlabelled-revisions":   {"revisions/pods-carry-their-hash"},
	"never-prune":            {"revisions/history-limit"},
	"prune-in-use":           {"revisions/kept-while-in-use"},
	"count-running-as-ready": {"status/counts-nodes-and-pods"},
	"count-all-as-updated":   {"status/counts-updated-pods"},
	"stale-generation":       {"status/observed-generation"},
	"no-status-on-error":     {"status/reported-when-creates-refused"},
	"drop-conditions":        {"status/keeps-others-conditions"},
	"always-write-status":    {"status/no-writes-when-nothing-changed"},

	"sleep-on-unready":      {"status/follows-readiness"},
	"sleep-on-taint":        {"status/follows-taint-added", "status/follows-taint-removed", "resync/taint-removed"},
	"sleep-on-node-removed": {"status/follows-node-deleted", "scaledown/pending-pod-removed-unprompted"},
	"sleep-on-node-added":   {"resync/node-added", "scaledown/new-node-served-afterwards"},
	"sleep-on-label":        {"resync/label-added", "resync/label-removed"},
	"sleep-on-pod-removed":  {"resync/pod-removed"},
}

func TestEverySpecHasAFault(t *testing.T) {
	specs, err := suites.List("", "")
	if err != nil {
		t.Fatal(err)
	}
	var covered []string
	for _, ids := range caught {
		covered = append(covered, ids...)
	}
	for _, spec := range specs {
		if !slices.Contains(covered, spec.ID) {
			t.Errorf("no switch is listed as failing %s", spec.ID)
		}
	}
}

func TestFaultsAreCaught(t *testing.T) {
	for switches, ids := range caught {
		t.Run(switches, func(t *testing.T) {
			t.Parallel()
			report := run(t, suites.Options{Controller: "reference+" + switches, Focus: "^(" + strings.Join(ids, "|") + ")$"})
			if len(report.Specs) != len(ids) {
				t.Errorf("%d specs ran, not %d", len(report.Specs), len(ids))
			}
			for _, spec := range report.Specs {
				if spec.Outcome != results.Fail || spec.Evidence[0].Invariant != "" {
					t.Errorf("%s must fail by its own assertion, but its outcome is %s\n%s", spec.ID, spec.Outcome, spec.Explain())
				} else {
					t.Logf("%s: %s", spec.ID, spec.Evidence[0].Message)
				}
			}
		})
	}
}

// TestAllowedVariantsPass keeps the suite from demanding more than the documentation does.
func TestAllowedVariantsPass(t *testing.T) {
	for switches, focus := range map[string]string{
		"keep-on-unlabel":  "^affinity/",
		"capacity-indexed": "^(resync|scaledown)/",
		"capacity-naive":   "^(resync|scaledown)/",
	} {
		t.Run(switches, func(t *testing.T) {
			t.Parallel()
			report := run(t, suites.Options{Controller: "reference+" + switches, Focus: focus})
			for _, spec := range report.Specs {
				if spec.Outcome != results.Pass {
					t.Errorf("%s: %s\n%s", spec.ID, spec.Outcome, spec.Explain())
				}
				if spec.ID == "affinity/required-label-removed" && spec.Observed != "keeps" {
					t.Errorf("%s saw %q", spec.ID, spec.Observed)
				}
			}
		})
	}
}
