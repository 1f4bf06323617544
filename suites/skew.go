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
		ground = "kubernetes#77208"
		ahead  = 4 * time.Second
		behind = -time.Minute
		// The rollouts use the least that still shows, since they wait for it on every node.
		slightly, brief = 2 * time.Second, time.Second
	)
	return []spec{{
		ID: "skew/node-ahead-becomes-available", Level: extended, Ground: ground, Phase: harness.Timed, Timers: ahead + minReadyTimers,
		Requires: requires(minReadiness),
		Promise:  "A pod on a node whose clock is ahead becomes available, with no other event to help.",
		Run: func(t *test) {
			nodes := t.Nodes(3, objects.Clock(ahead))
			t.Silence()
			began := time.Now()
			ds := t.DaemonSet(objects.MinReady(minReady))
			ensureSkew(t, began, ahead, ds.AwaitReady(nodes...)...)
			ds.AwaitAvailable(nodes...)
		},
	}, {
		ID: "skew/node-behind-honours-min-ready", Level: advisory, Ground: "DaemonSetSpec.minReadySeconds", Timers: 2 * longMinReady,
		Requires: requires(minReadiness),
		Promise:  "A rollout waits for minReadySeconds of true time, even on nodes whose clocks are behind.",
		Run: func(t *test) {
			nodes := t.Nodes(3, objects.Clock(behind))
			ds := t.DaemonSet(objects.MinReady(longMinReady))
			ds.AwaitAvailable(nodes...)
			began := time.Now()
			ds.Roll("v2")
			first := awaitSome(t, "a Ready pod of the new template", func() harness.Pods { return ds.Pods().Of("v2").Ready() })[0]
			ensureSkew(t, began, behind, first)
			t.Settle()
			if len(ds.Ever().Deleted()) > 1 {
				expectMinReadyPassed(t, first, behind, longMinReady)
			}
		},
	}, {
		ID: "skew/rollout-with-mixed-clocks", Level: extended, Ground: ground, Timers: slightly + 3*brief,
		Requires: requires(minReadiness),
		About:    about(availabilityBudget),
		Promise:  "A rollout with minReadySeconds finishes within its budget when one clock is ahead and another behind.",
		Run: func(t *test) {
			nodes := []string{t.Node(objects.Clock(slightly)), t.Node(objects.Clock(behind))}
			ds := t.DaemonSet(objects.MinReady(brief))
			ds.AwaitAvailable(nodes...)
			began := time.Now()
			ds.Roll("v2")
			pods := ds.AwaitAvailable(nodes...)
			ensureSkew(t, began, slightly, pods[0])
			ensureSkew(t, began, behind, pods[1])
		},
	}, {
		ID: "skew/surge-with-node-ahead", Level: extended, Ground: "RollingUpdateDaemonSet.maxSurge", Phase: harness.Timed, Timers: ahead + 3*brief,
		Requires: requires(surging, minReadiness),
		Promise:  "With surge, the old pod goes once its successor is available, with no other event to help, though the node's clock has jumped ahead.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.MaxSurge("1"), objects.MinReady(brief))
			ds.AwaitAvailable(node)
			t.Change(node, objects.Clock(ahead))
			t.Silence()
			began := time.Now()
			ds.Roll("v2")
			ensureSkew(t, began, ahead, awaitSome(t, "a Ready pod of the new template", func() harness.Pods { return ds.Pods().Of("v2").Ready() })...)
			t.AwaitPods(0, "live pods of the old template", func() harness.Pods { return ds.Pods().Of("v1").Live() })
		},
	}, {
		ID: "skew/no-min-ready-ignores-clocks", Level: core, Ground: "DaemonSetSpec.minReadySeconds",
		Promise: "Without minReadySeconds a Ready pod is available at once, even if its node's clock is an hour ahead.",
		Run: func(t *test) {
			nodes := t.Nodes(2, objects.Clock(time.Hour))
			began := time.Now()
			ds := t.DaemonSet()
			ensureSkew(t, began, time.Hour, ds.AwaitReady(nodes...)...)
			ds.AwaitAvailable(nodes...)
			ds.Roll("v2")
			ds.AwaitReady(nodes...)
		},
	}, {
		ID: "skew/clock-steps-back", Level: extended, Ground: "DaemonSetSpec.minReadySeconds", Timers: slightly + 3*brief,
		Requires: requires(minReadiness),
		Promise:  "A rollout finishes when a node's clock steps back between the old pod's start and the new one's.",
		Run:      func(t *test) { rollAfterStep(t, behind, objects.MinReady(brief)) },
	}, {
		ID: "skew/surge-with-node-behind", Level: extended, Ground: "RollingUpdateDaemonSet.maxSurge", Timers: slightly + 3*brief,
		Requires: requires(surging, minReadiness),
		Promise:  "With surge, the new pod is the one that stays, though by its node's clock it turned Ready before the old one.",
		Run:      func(t *test) { rollAfterStep(t, behind, objects.MinReady(brief), objects.MaxSurge("1")) },
	}}
}

func rollAfterStep(t *test, clock time.Duration, options ...objects.SetOption) {
	node := t.Node()
	ds := t.DaemonSet(options...)
	ds.AwaitAvailable(node)
	t.Change(node, objects.Clock(clock))
	t.CatchUp() // The fleet has then seen the step, too.
	began := time.Now()
	ds.Roll("v2")
	ensureSkew(t, began, clock, ds.AwaitReady(node)...)
	t.CatchUp() // So the status is about the new pod.
	ds.AwaitAvailable(node)
}

// longMinReady can't pass by accident while a spec looks.
const longMinReady = 30 * time.Second

// ensureSkew checks that the wrong clock is in the status of pods that turned Ready after began.
func ensureSkew(t *test, began time.Time, clock time.Duration, pods ...*corev1.Pod) {
	for _, pod := range pods {
		stamp, _ := daemonset.ReadySince(pod)
		if truly := stamp.Add(-clock); truly.Before(began.Truncate(time.Second)) || truly.After(time.Now()) {
			t.Errorf("%s turned Ready at %v, which doesn't show a clock that is off by %v", timeline.Pod(pod), stamp, clock)
		}
	}
}
