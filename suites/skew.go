package suites

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// skew lists the specs that set a node's clock wrong, and with it the transition time of Ready. The page on rolling
// updates promises nothing for minReadySeconds under clock skew, so no spec that sets that field is core.
func skew() []spec {
	const (
		source = "kubernetes#77208"
		ahead  = 4 * time.Second
		behind = -time.Minute
		// Rollouts use the smallest values that still have an effect, since they wait for them on every node.
		slightlyAhead = 2 * time.Second
		shortMinReady = time.Second
		// longMinReady is too long to pass by accident while a spec runs.
		longMinReady = 30 * time.Second
	)
	return []spec{{
		ID: "skew/node-ahead-becomes-available", Level: extended, Source: source, Phase: harness.SharedQuiet, ExtraTimeout: ahead + minReadyDelay,
		Requires: requires(minReadySeconds),
		Promise:  "A pod on a node whose clock is ahead becomes available, with no other event to help.",
		Run: func(t *test) {
			nodes := t.CreateNodes(3, objects.Clock(ahead))
			t.BeginQuietPeriod()
			began := time.Now()
			ds := t.CreateDaemonSet(objects.MinReady(minReady))
			abortUnlessSkewed(t, began, ahead, ds.WaitForReadyPods(nodes...)...)
			ds.WaitForAvailablePods(nodes...)
		},
	}, {
		ID: "skew/node-behind-honours-min-ready", Level: advisory, Source: "DaemonSetSpec.minReadySeconds", ExtraTimeout: 2 * longMinReady,
		Concerns: concerns(harness.RollingUpdate),
		Requires: requires(minReadySeconds),
		Promise:  "A rollout waits for minReadySeconds of real time, even on nodes whose clocks are behind.",
		Run: func(t *test) {
			nodes := t.CreateNodes(3, objects.Clock(behind))
			ds := t.CreateDaemonSet(objects.MinReady(longMinReady))
			old := ds.WaitForAvailablePods(nodes...)
			began := time.Now()
			ds.UpdateTemplate("v2")
			first := waitForAnyReadyPod(t, ds, "v2")[0]
			abortUnlessSkewed(t, began, behind, first)
			t.ResyncUntilStable()
			expectMinReadyPassed(t, ds, first, old.NotOn(daemonset.NodeOf(first)), behind, longMinReady)
		},
	}, {
		ID: "skew/rollout-with-mixed-clocks", Level: extended, Source: source, ExtraTimeout: slightlyAhead + 3*shortMinReady,
		Requires: requires(minReadySeconds),
		About:    about(availabilityBudget),
		Promise:  "A rollout with minReadySeconds finishes within its budget when one clock is ahead and another behind.",
		Run: func(t *test) {
			nodes := []string{t.CreateNode(objects.Clock(slightlyAhead)), t.CreateNode(objects.Clock(behind))}
			ds := t.CreateDaemonSet(objects.MinReady(shortMinReady))
			ds.WaitForAvailablePods(nodes...)
			began := time.Now()
			ds.UpdateTemplate("v2")
			pods := ds.WaitForAvailablePods(nodes...)
			abortUnlessSkewed(t, began, slightlyAhead, pods[0])
			abortUnlessSkewed(t, began, behind, pods[1])
		},
	}, {
		ID: "skew/surge-with-node-ahead", Level: extended, Source: "RollingUpdateDaemonSet.maxSurge",
		Phase: harness.SharedQuiet, ExtraTimeout: ahead + 3*shortMinReady,
		Requires: requires(maxSurge, minReadySeconds),
		Promise:  "With surge, the old pod goes once its successor is available, with no other event to help, though the node's clock has jumped ahead.",
		Run: func(t *test) {
			ds, nodes, _ := setUpAvailablePods(t, 1, objects.MaxSurge("1"), objects.MinReady(shortMinReady))
			t.UpdateNode(nodes[0], objects.Clock(ahead))
			t.BeginQuietPeriod()
			began := time.Now()
			ds.UpdateTemplate("v2")
			abortUnlessSkewed(t, began, ahead, waitForAnyReadyPod(t, ds, "v2")...)
			waitForNoLiveV1Pods(t, ds)
		},
	}, {
		ID: "skew/no-min-ready-ignores-clocks", Level: core, Source: "DaemonSetSpec.minReadySeconds",
		Promise: "Without minReadySeconds a Ready pod is available at once, even if its node's clock is an hour ahead.",
		Run: func(t *test) {
			nodes := t.CreateNodes(2, objects.Clock(time.Hour))
			began := time.Now()
			ds := t.CreateDaemonSet()
			abortUnlessSkewed(t, began, time.Hour, ds.WaitForReadyPods(nodes...)...)
			ds.WaitForAvailablePods(nodes...)
			rollOutAndWait(ds, "v2", nodes)
		},
	}, {
		ID: "skew/clock-steps-back", Level: extended, Source: "DaemonSetSpec.minReadySeconds", ExtraTimeout: slightlyAhead + 3*shortMinReady,
		Requires: requires(minReadySeconds),
		Promise:  "A rollout finishes when a node's clock steps back between the old pod's start and the new one's.",
		Run:      func(t *test) { expectRolloutAfterClockStep(t, behind, objects.MinReady(shortMinReady)) },
	}, {
		ID: "skew/surge-with-node-behind", Level: extended, Source: "RollingUpdateDaemonSet.maxSurge", ExtraTimeout: slightlyAhead + 3*shortMinReady,
		Requires: requires(maxSurge, minReadySeconds),
		Promise:  "With surge, the new pod is the one that stays, though by its node's clock it turned Ready before the old one.",
		Run: func(t *test) {
			expectRolloutAfterClockStep(t, behind, objects.MinReady(shortMinReady), objects.MaxSurge("1"))
		},
	}}
}

func expectRolloutAfterClockStep(t *test, skew time.Duration, options ...objects.DaemonSetOption) {
	ds, nodes, _ := setUpAvailablePods(t, 1, options...)
	t.UpdateNode(nodes[0], objects.Clock(skew))
	t.WaitForSubjectCacheSync() // By then the fleet has seen the new clock too.
	began := time.Now()
	abortUnlessSkewed(t, began, skew, rollOutAndWait(ds, "v2", nodes)...)
	t.WaitForSubjectCacheSync() // This ensures that the status counts the new pod, not the old one.
	ds.WaitForAvailablePods(nodes...)
}

func waitForAnyReadyPod(t *test, ds *harness.DaemonSet, template string) podList {
	return waitForAnyPod(t, "a Ready pod of template "+template, func() podList { return ds.Pods().OfTemplate(template).Ready() })
}

// abortUnlessSkewed aborts the spec unless the Ready condition of each pod, which turned Ready after began, shows the clock skew.
func abortUnlessSkewed(t *test, began time.Time, skew time.Duration, pods ...*corev1.Pod) {
	for _, pod := range pods {
		readySince, _ := daemonset.ReadySince(pod)
		if actual := readySince.Add(-skew); actual.Before(began.Truncate(time.Second)) || actual.After(time.Now()) {
			t.Abortf("%s turned Ready at %v, which doesn't show a clock that is off by %v", timeline.Pod(pod), readySince, skew)
		}
	}
}
