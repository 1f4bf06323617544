package suites

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// batches lists the specs in which the subject has many pods to write at once.
func batches() []spec {
	// Pods that no scheduler takes are cheap.
	unscheduled := objects.Spec(func(spec *corev1.PodSpec) { spec.SchedulerName = "nobody" })
	return []spec{{
		ID: "placement/hundreds-of-nodes", Level: observed, Source: "kubernetes#136521", Behaviours: []string{"in-bursts", "all-at-once"},
		Needs: harness.Tap, Phase: harness.Quiet, ExtraTimeout: retryDelay,
		About:   about(onePodPerNode),
		Promise: "More than 250 nodes get one pod each, in bursts or all at once, and lose it when they stop matching, with no other event to help.",
		Run: func(t *test) {
			const n, step = 252, 42 // Waiting step by step allows for a subject with a low rate limit.
			nodes := t.CreateNodes(n)
			t.BeginQuietPeriod()
			ds := t.CreateDaemonSet(unscheduled)
			waitForSteps := func(what string, list func() podList) {
				for want := step; want <= n; want += step {
					t.WaitFor(what, func() error { return harness.ErrorUnless(len(list()) >= want, "there are %d of %d", len(list()), n) })
				}
			}
			waitForSteps("a pod for each node", ds.PodsEverSeen)
			t.BeginQuietPeriod()
			ds.UpdateTemplate("v2", selectGPU)
			waitForSteps("the deletion of each pod", deletedPodsOf(ds))
			t.ResyncUntilStable()
			t.ExpectPodCount(0, "second pods for a node", ds.PodsEverSeen().Except(firstPodPerNode(ds.PodsEverSeen(), nodes)...))
			// Only the creates tell: a subject may delete pods both as misplaced and as outdated in one sync, if its watch is quick.
			t.RecordBehaviour(ifElse(burstsOf(ds.Writes())[0] < n, "in-bursts", "all-at-once"))
		},
	}, {
		ID: "rollout/pods-written-together", Level: observed, Source: "RollingUpdateDaemonSet.maxUnavailable",
		Behaviours: []string{"together", "one-at-a-time"}, Needs: harness.Tap,
		Requires: requires(maxUnavailable),
		Promise:  "A rollout whose budget covers all nodes finishes, and deletes their pods, Ready or not, together or one between each two status writes.",
		Run:      func(t *test) { recordWhetherWrittenTogether(t, objects.MaxUnavailable("100%")) },
	}, {
		ID: "surge/pods-written-together", Level: observed, Source: "RollingUpdateDaemonSet.maxSurge",
		Behaviours: []string{"together", "one-at-a-time"}, Needs: harness.Tap,
		Requires: requires(maxSurge),
		Promise:  "A surge that covers all nodes finishes, and creates the successors of pods, Ready or not, together or one between each two status writes.",
		Run:      func(t *test) { recordWhetherWrittenTogether(t, objects.MaxSurge("100%")) },
	}, {
		ID: "faults/every-create-refused", Level: observed, Source: "kubernetes#74856", Behaviours: []string{"stops-early", "tries-all"},
		Needs: harness.Tap, ExtraTimeout: retryDelay,
		About:   about(onePodPerNode),
		Promise: "A controller whose creates are refused stops early or tries every node, and gives each one pod once they are allowed.",
		Run: func(t *test) {
			const n = 40
			t.CreateNodes(n)
			t.WaitForSubjectCacheSync()
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Reject, Resource: history.Pods, Verb: history.Create})
			ds := t.CreateDaemonSet(unscheduled)
			t.WaitForFaultHits(1)
			t.WaitForSubjectCacheSync()
			t.ClearWriteFaults()
			t.ResyncUntilStable()
			t.WaitForPodCount(n, "pods", ds.PodsEverSeen)
			t.WaitForSubjectCacheSync()
			t.RecordBehaviour(ifElse(burstsOf(ds.Writes())[0] < n, "stops-early", "tries-all"))
		},
	}, {
		ID: "faults/create-refused-for-long", Level: extended, Source: controllerGuidelines,
		Needs: harness.Tap, Phase: harness.SharedQuiet, ExtraTimeout: 2*longRefusal + retryDelay,
		Promise: "A pod that a quota has refused for twelve seconds is still tried again, with no other event to help.",
		Run: func(t *test) {
			ds := t.CreateDaemonSet()
			t.BeginQuietPeriod()
			t.InjectWriteFaults(tap.WriteFault{Kind: tap.Reject, Resource: history.Pods, Verb: history.Create})
			node := t.CreateNode()
			t.WaitForFaultHits(1)
			t.LetTimePass(longRefusal)
			t.ClearWriteFaults()
			waitForPodCreated(t, ds, node)
		},
	}}
}

// longRefusal is how long a lasting fault lasts. A back-off that doubles may take about as long again.
const longRefusal = 12 * time.Second

// recordWhetherWrittenTogether replaces Ready pods, and then pods that aren't Ready. It looks at the first pod writes of each rollout.
func recordWhetherWrittenTogether(t *test, strategy objects.DaemonSetOption) {
	ds, nodes, _ := setUpAvailablePods(t, 3, strategy)
	rollOut := func(template string) (together bool) {
		t.ResyncUntilStable()
		earlier := len(ds.Writes())
		rollOutAndWait(ds, template, nodes)
		t.WaitForSubjectCacheSync()
		return burstsOf(ds.Writes()[earlier:])[0] > 1
	}
	readyTogether := rollOut("v2")
	for _, pod := range ds.Pods().Live() {
		t.SetPodState(pod, script.NeverReady)
	}
	unreadyTogether := rollOut("v3")
	t.RecordBehaviour(ifElse(readyTogether && unreadyTogether, "together", "one-at-a-time"))
}

// burstsOf returns how many pod writes the subject has sent in a row, each time that it did so with no write to the DaemonSet between them.
func burstsOf(writes []*history.Request) []int {
	bursts := []int{0}
	for _, r := range writes {
		switch last := len(bursts) - 1; {
		case r.Resource == history.Pods:
			bursts[last]++
		case r.Resource == history.DaemonSets && bursts[last] > 0:
			bursts = append(bursts, 0)
		}
	}
	return bursts
}
