package model_test

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/suites/internal/model"
)

// state is the steady state in which a behaviour leaves a DaemonSet whose current template is v2.
type state struct {
	options []objects.DaemonSetOption
	nodes   []string
	// These are the counters of its status.
	desired, current, updated, ready, misscheduled int32
}

func statesOfBehaviours() map[string]state {
	byAffinity := []objects.DaemonSetOption{
		objects.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = nil }),
		objects.Requiring(objects.Term(objects.PoolLabel, corev1.NodeSelectorOpExists)),
	}
	surge := []objects.DaemonSetOption{objects.MaxSurge("1")}
	served := state{nil, []string{"v2"}, 1, 1, 1, 1, 0}
	return map[string]state{
		"affinity/required-label-removed=evicts":                 {byAffinity, []string{"unlabelled", "v2"}, 1, 1, 1, 1, 0},
		"affinity/required-label-removed=keeps":                  {byAffinity, []string{"unlabelled, v2", "v2"}, 1, 1, 1, 1, 1},
		"faults/create-timed-out=retries":                        served,
		"faults/new-pod-first-seen-terminating=replaces":         served,
		"faults/stale-list-after-restart=duplicates":             {nil, []string{"v2 deleted, v2"}, 1, 1, 1, 1, 0},
		"faults/stale-list-after-restart=one-pod":                served,
		"lifecycle/node-shutting-down=recreates":                 {nil, []string{"not Ready, v2"}, 1, 1, 1, 1, 0},
		"lifecycle/node-shutting-down=waits":                     {nil, []string{"not Ready, ended", "not Ready, ended, v2 succeeded"}, 2, 0, 0, 0, 0},
		"ownership/namesake-beside-terminating-pods=overlaps":    {nil, []string{"v1 deleted inherited, v2"}, 1, 1, 1, 1, 0},
		"ownership/namesake-beside-terminating-pods=waits":       {nil, []string{"v1 deleted inherited"}, 1, 0, 0, 0, 0},
		"placement/runtime-class=ignores":                        {nil, []string{"v2", "v2 unready"}, 2, 2, 2, 1, 0},
		"revisions/rollback-to-duplicate=rolls-back":             served,
		"rollout/change-before-pods-are-available=all-at-once":   {nil, []string{"v2 unready", "v2 unready"}, 2, 2, 2, 0, 0},
		"rollout/change-before-pods-are-available=paced":         {nil, []string{"v2 unready", "v1"}, 2, 2, 1, 1, 0},
		"rollout/dead-node-and-default-budget=goes-on":           {nil, []string{"NoSchedule, v1 unready", "not Ready, v1 unready", "v2"}, 2, 2, 1, 1, 1},
		"rollout/dead-node-and-default-budget=stops":             {nil, []string{"not Ready, v1", "v1", "v1"}, 3, 3, 0, 3, 0},
		"rollout/old-pods-turn-unready-together=all-at-once":     {nil, []string{"v2 unready", "v2 unready", "v2 unready"}, 3, 3, 3, 0, 0},
		"rollout/old-pods-turn-unready-together=paced":           {nil, []string{"v2 unready", "v1 unready", "v1 unready"}, 3, 3, 1, 0, 0},
		"rollout/old-pod-on-untolerated-node=deletes":            {nil, []string{"NoSchedule", "v2"}, 1, 1, 1, 1, 0},
		"rollout/old-pod-on-untolerated-node=keeps":              {nil, []string{"NoSchedule, v1", "v2"}, 1, 1, 1, 1, 1},
		"surge/old-pod-on-untolerated-node=deletes-at-once":      {surge, []string{"NoSchedule", "v1, v2 unready"}, 1, 1, 0, 1, 0},
		"surge/old-pod-on-untolerated-node=deletes-once-covered": {surge, []string{"NoSchedule, v1", "v2 unready"}, 1, 1, 1, 0, 1},
		"surge/old-pod-on-untolerated-node=deletes-last":         {surge, []string{"NoSchedule, v1", "v1, v2 unready"}, 1, 1, 0, 1, 1},
		"surge/old-pod-on-untolerated-node=keeps":                {surge, []string{"NoSchedule, v1", "v2"}, 1, 1, 1, 1, 1},
		"surge/unready-old-pod-on-untolerated-node=deletes":      {surge, []string{"NoSchedule", "v2"}, 1, 1, 1, 1, 0},
		"surge/unready-old-pod-on-untolerated-node=keeps":        {surge, []string{"NoSchedule, v1 unready", "v2"}, 1, 1, 1, 1, 1},
		"surge/unready-old-pod-beside-unready-successor=deletes": {surge, []string{"v2 unready"}, 1, 1, 1, 0, 0},
		"surge/unready-old-pod-beside-unready-successor=keeps":   {surge, []string{"v1 unready, v2 unready"}, 1, 1, 1, 0, 0},
		"rollout/percentage-of-no-nodes=deletes":                 {nil, []string{"NoSchedule"}, 0, 0, 0, 0, 0},
		"rollout/percentage-of-no-nodes=keeps":                   {nil, []string{"NoSchedule, v1"}, 0, 0, 0, 0, 1},
		"rollout/pods-written-together=together":                 served,
		"rollout/pods-written-together=one-at-a-time":            served,
		"surge/pods-written-together=together":                   served,
		"surge/pods-written-together=one-at-a-time":              served,
		"surge/successor-of-unready-old-pod=creates-first":       served,
		"surge/successor-of-unready-old-pod=deletes-first":       served,
		"faults/every-create-refused=stops-early":                served,
		"faults/every-create-refused=tries-all":                  served,
		"lifecycle/which-duplicate-stays=the-oldest":             served,
		"lifecycle/which-duplicate-stays=another":                served,
		"placement/hundreds-of-nodes=in-bursts":                  served,
		"placement/hundreds-of-nodes=all-at-once":                served,
		"scaledown/wildcard-toleration=recreates":                {[]objects.DaemonSetOption{objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})}, []string{"NoSchedule, v2"}, 1, 1, 1, 1, 0},
		"status/updated-count-beside-old-pod=counts-new-pod":     {surge, []string{"v1, v2 unready"}, 1, 1, 1, 1, 0},
		"status/updated-count-beside-old-pod=counts-old-pod":     {surge, []string{"v1, v2 unready"}, 1, 1, 0, 1, 0},
	}
}

// notStates are the behaviours that the model is never asked about.
var notStates = map[string]string{
	"faults/create-timed-out=waits-for-an-event":       "the player allows it, as TestExploringAllowsWhatObservedSpecsAllow shows",
	"faults/new-pod-first-seen-terminating=stalls":     "the player allows it, as TestExploringAllowsWhatObservedSpecsAllow shows",
	"admission/node-selector-rules-node-out=stops":     "no scenario has admission",
	"admission/node-selector-rules-node-out=goes-on":   "no scenario has admission",
	"taints/timed-unreachable-toleration=overwrites":   "no scenario has a toleration of that taint",
	"taints/timed-unreachable-toleration=keeps":        "no scenario has a toleration of that taint",
	"revisions/which-duplicate-stays=the-newest":       "no scenario plants a revision",
	"revisions/which-duplicate-stays=all":              "no scenario plants a revision",
	"revisions/which-duplicate-stays=another":          "no scenario plants a revision",
	"ownership/orphan-for-no-node=keeps":               "each stray pod of a scenario has a node",
	"ownership/orphan-for-no-node=deletes":             "each stray pod of a scenario has a node",
	"placement/runtime-class=honours":                  "no scenario has a RuntimeClass",
	"revisions/rollback-to-duplicate=keeps-newer-pods": "no scenario plants a revision",
	"scaledown/wildcard-toleration=stays-gone":         "no scenario has a wildcard toleration, or an autoscaler's taint",
	"taints/numeric-toleration=equal-only":             "no scenario has a toleration of a number",
	"taints/numeric-toleration=compares":               "no scenario has a toleration of a number",
}

func TestTheModelAllowsEachBehaviourOfEachObservedSpec(t *testing.T) {
	specs, err := suites.List("", "")
	if err != nil {
		t.Fatal(err)
	}
	states, behaviours := statesOfBehaviours(), 0
	for _, spec := range specs {
		for _, behaviour := range spec.Behaviours {
			behaviours++
			name := spec.ID + "=" + behaviour
			s, listed := states[name]
			if !listed {
				if notStates[name] == "" {
					t.Errorf("%s: add the state that it leads to", name)
				}
				continue
			}
			w := model.SnapshotOf(s.options, s.nodes...)
			w.DaemonSet.Status = appsv1.DaemonSetStatus{
				DesiredNumberScheduled: s.desired, CurrentNumberScheduled: s.current, UpdatedNumberScheduled: s.updated,
				NumberReady: s.ready, NumberAvailable: s.ready, NumberUnavailable: s.desired - s.ready, NumberMisscheduled: s.misscheduled,
			}
			if mismatch := w.Check(); mismatch != nil {
				t.Errorf("%s: %s: %v", name, mismatch.Guarantee, mismatch.Message)
			}
		}
	}
	if listed := len(states) + len(notStates); listed != behaviours {
		t.Errorf("%d behaviours are listed here, and the catalogue has %d", listed, behaviours)
	}
}
