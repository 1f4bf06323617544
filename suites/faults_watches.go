package suites

import (
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

const watchesPage = "https://kubernetes.io/docs/reference/using-api/api-concepts/#efficient-detection-of-changes"

// reconnecting is the longest that a subject may take before it watches or lists again.
const reconnecting = 15 * time.Second

// watchFaults act on a whole stream, so each of these specs has the subject to itself.
func watchFaults() []spec {
	const alone = harness.Disruptive
	return []spec{{
		ID: "faults/pod-watch-delayed", Level: extended, Ground: "kubernetes#134937", Needs: harness.Tap, Phase: alone,
		About:   about(onePodPerNode),
		Promise: "A controller that has not yet seen the pods that it created doesn't create them again.",
		Run: func(t *test) {
			ds, nodes := createUnseen(t, 3)
			t.Stir()
			resumeWithOnePodEach(t, ds, nodes)
		},
	}, {
		ID: "faults/pod-watch-delayed-for-minutes", Level: extended, Ground: "kubernetes#134937", Needs: harness.Tap, Phase: alone, Slow: true, Timers: reconnecting,
		About:   about(onePodPerNode),
		Promise: "It doesn't create them again when its watch of pods is more than five minutes behind, either.",
		Run: func(t *test) {
			ds, nodes := createUnseen(t, 3)
			doubled := func() bool { return len(ds.Ever()) > len(nodes) }
			for i := 0; i < 11 && !doubled(); i++ {
				t.Stir()
				t.Outlast(30*time.Second, doubled)
			}
			t.Stir()
			resumeWithOnePodEach(t, ds, nodes)
		},
	}, {
		ID: "faults/create-refused-in-later-batch", Level: extended, Ground: "kubernetes#74856", Needs: harness.Tap, Phase: alone, Timers: retryPause,
		About:   about(onePodPerNode),
		Promise: "When one of many creates is refused while the others are still unseen, its node is served later, and no node twice.",
		Run: func(t *test) {
			nodes := t.Nodes(8)
			t.CatchUp()
			t.Disturb(tap.Delay, history.Pods)
			t.Inject(tap.WriteFault{Effect: tap.Refuse, Resource: history.Pods, Verb: history.Create, After: 3, Times: 1})
			ds := t.DaemonSet()
			t.AwaitHits(1)
			t.Stir()
			resumeWithOnePodEach(t, ds, nodes)
		},
	}, {
		ID: "faults/unseen-deletes-keep-budget", Level: extended, Ground: "RollingUpdateDaemonSet.maxUnavailable", Needs: harness.Tap, Phase: alone, Kubelets: 2,
		About:   about(availabilityBudget),
		Promise: "A rollout counts the pod that it deleted against its budget before it has seen the deletion.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			ds.AwaitAvailable(nodes...)
			t.Disturb(tap.Delay, history.Pods)
			ds.Roll("v2", objects.NeverReady())
			awaitSome(t, "a deleted pod", func() harness.Pods { return ds.Ever().Deleted() })
			t.Stir()
			t.ExpectPods(1, "deleted pod", ds.Ever().Deleted())
			t.Disturb(tap.Resume, history.Pods)
			t.Make(awaitRunning(t, ds, "v2")[0], script.Ready)
			awaitDeleted(t, ds, 2)
		},
	}, {
		ID: "faults/other-deletions-keep-budget", Level: advisory, Ground: "RollingUpdateDaemonSet.maxUnavailable", Needs: harness.Tap, Phase: alone, Timers: retryPause,
		Requires: requires(anyBudget),
		About:    about(availabilityBudget),
		Promise:  "A rollout that waits to see its deletions doesn't take those of other pods for them, and spend its budget again.",
		Run: func(t *test) {
			// With this many to choose from, a subject that chooses at random doesn't choose the same pods twice.
			const budget = 4
			going, staying := t.Nodes(2), t.Nodes(38)
			ds := t.DaemonSet(objects.MaxUnavailable(strconv.Itoa(budget)))
			stranded := ds.AwaitAvailable(slices.Concat(going, staying)...).On(going...)
			t.Inject(tap.WriteFault{Effect: tap.Throttle, Resource: history.Pods, Verb: history.Delete})
			ds.Roll("v2", objects.NeverReady())
			t.AwaitHits(1)
			for _, pod := range stranded {
				t.DeleteNode(pod.Spec.NodeName)
				t.DeleteWithin(pod, 0)
			}
			t.EnsureGone(stranded...)
			t.Stir()
			t.Disturb(tap.Delay, history.Pods)
			t.Lift()
			deleted := func() harness.Pods { return ds.Ever().On(staying...).Deleted() }
			awaitSome(t, "a deleted pod", deleted)
			t.Stir()
			if len(deleted()) > budget {
				t.Failf("expected at most %d pods to be deleted from the nodes that stay, but %d were", budget, len(deleted()))
			}
			t.Disturb(tap.Resume, history.Pods)
			t.AwaitPods(budget, "deleted pods", deleted)
		},
	}, {
		ID: "faults/generation-observed-once-acted-on", Level: extended, Ground: "kubernetes#67251", Needs: harness.Tap, Phase: alone,
		Requires: requires(workload.Reports(workload.ObservedGeneration)),
		Promise:  "observedGeneration doesn't rise while the controller is still waiting for its watch, and has not acted on the change.",
		Run: func(t *test) {
			tainted := t.Node(objects.Taint(dedicated, noSchedule))
			ds, nodes := createUnseen(t, 1, objects.NeverReady())
			ds.Roll("v2", objects.Healthy(), objects.Tolerating(corev1.Toleration{Key: dedicated, Operator: corev1.TolerationOpExists}))
			changed := ds.Object().Generation
			t.Stir()
			if ds.Object().Status.ObservedGeneration >= changed {
				t.ExpectPods(1, "pod for the node that the observed generation tolerates", ds.Ever().On(tainted))
			}
			t.Disturb(tap.Resume, history.Pods)
			ds.AwaitReady(nodes[0], tainted)
		},
	}, {
		ID: "faults/namesake-of-unseen-creates", Level: extended, Ground: "kubernetes#91915", Needs: harness.Tap, Phase: alone,
		Promise: "A DaemonSet doesn't inherit the wait for the unseen pods of a deleted one with the same name.",
		Run: func(t *test) {
			first, nodes := createUnseen(t, 2)
			first.Delete(metav1.DeletePropagationBackground)
			namesake := t.DaemonSet(objects.Template("v2"))
			t.Stir()
			t.Disturb(tap.Resume, history.Pods)
			namesake.AwaitReady(nodes...)
		},
	}, {
		ID: "faults/watches-closed", Level: extended, Ground: watchesPage, Needs: harness.Tap, Phase: alone, Timers: reconnecting,
		Promise: "When its watches are closed, the controller takes them up again, and acts on what happened meanwhile.",
		Run:     func(t *test) { missEvents(t, tap.Cut) },
	}, {
		ID: "faults/watches-expired", Level: extended, Ground: watchesPage, Needs: harness.Tap, Phase: alone, Timers: reconnecting,
		Promise: "When its watches have expired, the controller lists again, and acts on the objects that came and went unseen.",
		Run:     func(t *test) { missEvents(t, tap.Expire) },
	}, {
		ID: "faults/new-pod-first-seen-terminating", Level: observed, Ground: "kubernetes#136932", Behaviours: []string{"replaces", "stalls"},
		Needs: harness.Tap, Phase: alone, Timers: reconnecting,
		Promise: "A new pod that is terminating when the controller first sees it holds its node, and is then either replaced or not.",
		Run: func(t *test) {
			ds, nodes := createUnseen(t, 1, objects.Lingering())
			pod := ds.AwaitReady(nodes...)[0]
			t.Delete(pod)
			t.Disturb(tap.Expire, history.Pods)
			t.Rest()
			t.ExpectPods(1, "pod while the first is terminating", ds.Ever())
			t.DeleteWithin(pod, 0)
			t.Rest()
			t.Choose(len(ds.Pods()) > 0, "replaces", "stalls")
			ds.Delete(metav1.DeletePropagationBackground) // One that has stalled would answer no closing poke.
		},
	}, {
		ID: "faults/new-pod-never-seen", Level: advisory, Ground: watchesPage, Needs: harness.Tap, Phase: alone, Timers: reconnecting,
		Promise: "A new pod that is gone again before the controller has seen it is replaced, once the controller has listed the pods anew.",
		Run: func(t *test) {
			ds, nodes := createUnseen(t, 1)
			pod := ds.AwaitReady(nodes...)[0]
			t.DeleteWithin(pod, 0)
			t.EnsureGone(pod)
			t.Disturb(tap.Expire, history.Pods)
			t.Rest()
			t.Within(retryPause, func() bool { return len(ds.Ever()) > 1 }) // It may give the pod a moment to appear.
			t.ExpectPods(1, "replacement", ds.Ever().Except(pod))
		},
	}}
}

// createUnseen has the subject begin to serve n nodes, and keeps it from seeing the pods.
func createUnseen(t *test, n int, options ...objects.SetOption) (*harness.DaemonSet, []string) {
	nodes := t.Nodes(n)
	t.CatchUp() // It must know all the nodes, since it may rightly wait after its first creates.
	t.Disturb(tap.Delay, history.Pods)
	ds := t.DaemonSet(options...)
	awaitSome(t, "a pod", ds.Ever)
	return ds, nodes
}

func resumeWithOnePodEach(t *test, ds *harness.DaemonSet, nodes []string) {
	t.ExpectPods(0, "second pods for a node", ds.Ever().Except(firstOn(ds.Ever(), nodes)...))
	t.Disturb(tap.Resume, history.Pods)
	ds.AwaitReady(nodes...)
	t.Settle()
	t.ExpectPods(len(nodes), "pods ever created", ds.Ever())
}

// missEvents breaks the watches while the news of a node's arrival and of a pod's removal is on its way.
func missEvents(t *test, how tap.Disturbance) {
	nodes := t.Nodes(2)
	ds := t.DaemonSet()
	pods := ds.AwaitAvailable(nodes...)
	t.Silence()
	t.Disturb(tap.Delay, history.Nodes, history.Pods)
	t.DeleteWithin(pods[0], 0)
	t.EnsureGone(pods[0])
	nodes = append(nodes, t.Node())
	t.Disturb(how, history.Nodes, history.Pods)
	ds.AwaitReady(nodes...)
	t.ExpectUntouched(pods[1])
}
