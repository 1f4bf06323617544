package suites

import (
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func lifecycle() []spec {
	return []spec{{
		ID: "lifecycle/deleted-pod-replaced", Level: core, Ground: daemonSetPage + "#bare-pods", Kubelets: 3,
		Promise: "A pod that is deleted is replaced, and the others are left alone.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			pods := ds.AwaitReady(nodes...)
			t.Delete(pods[0])
			t.DeleteWithin(pods[1], 0)
			ds.AwaitReplacement(pods[0])
			ds.AwaitReplacement(pods[1])
			t.ExpectUntouched(pods[2])
		},
	}, {
		// The DaemonSet page promises only the replacement, which resync/pod-failed checks at core level.
		ID: "lifecycle/failed-pod-replaced", Level: extended, Ground: "kubernetes#40330", Timers: backOff,
		Promise: "A pod that turns Failed is deleted and replaced.",
		Run:     func(t *test) { finishedPodIsReplaced(t, script.Fail) },
	}, {
		ID: "lifecycle/succeeded-pod-replaced", Level: extended, Ground: "kubernetes#117073", Timers: backOff,
		Promise: "A pod that turns Succeeded, as in a graceful node shutdown, is deleted and replaced.",
		Run:     func(t *test) { finishedPodIsReplaced(t, script.Succeed) },
	}, {
		ID: "lifecycle/terminal-deleting-pod-replaced", Level: extended, Ground: "kubernetes#118716", Timers: backOff, Kubelets: 3,
		Promise: "A Succeeded or Failed pod that is being deleted is replaced, though a finalizer keeps its object.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			pods := ds.AwaitReady(nodes...)
			lingerFinished(t, pods[0], corev1.PodSucceeded)
			lingerFinished(t, pods[1], corev1.PodFailed)
			ds.AwaitReplacement(pods[0])
			ds.AwaitReplacement(pods[1])
		},
	}, {
		ID: "lifecycle/terminating-pod-blocks-replacement", Level: extended, Ground: "kubernetes#51279", Kubelets: 1,
		About:   about(onePodPerNode),
		Promise: "A pod that is being deleted but still runs is replaced only once it has stopped.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.Lingering())
			old := ds.AwaitReady(node)[0]
			t.Delete(old)
			t.Settle()
			t.ExpectPods(0, "replacements while the old pod runs", ds.Ever().Except(old))
			t.Release(old)
			ds.AwaitReplacement(old)
		},
	}, {
		ID: "lifecycle/lingering-pod-is-no-duplicate", Level: extended, Ground: "kubernetes#118716", Timers: backOff, Kubelets: 1,
		About:   about(healthyPodsStay),
		Promise: "A finished pod that lingers doesn't cost its replacement its place, and its removal brings no further pod.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			old := ds.AwaitReady(node)[0]
			lingerFinished(t, old, corev1.PodSucceeded)
			successor := ds.AwaitReplacement(old)
			t.Settle()
			t.Edit(old, "takes the finalizer off", func(meta *metav1.ObjectMeta) { meta.Finalizers = nil })
			t.EnsureGone(old)
			t.Settle()
			t.ExpectUntouched(successor)
			t.ExpectPods(2, "pods ever created", ds.Ever())
		},
	}, {
		ID: "lifecycle/crashing-pod-left-alone", Level: core, Ground: podsPage, Kubelets: 2,
		Promise: "A pod whose container crashes or is not Ready is left to its kubelet.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			pods := ds.AwaitReady(nodes...)
			t.Make(pods[0], script.Crash)
			t.Make(pods[1], script.NeverReady)
			t.Settle()
			t.ExpectUntouched(pods...)
			t.ExpectPods(2, "pods ever created", ds.Ever())
		},
	}, {
		ID: "lifecycle/duplicate-removed", Level: core, Ground: "DaemonSetSpec.template", Kubelets: 1,
		Promise: "Of two pods on one node, one is deleted and the other stays.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			t.Twin(ds.AwaitReady(node)[0])
			t.AwaitPods(1, "pod left on the node", ds.Pods)
			t.Settle()
			t.ExpectPods(1, "live pod", ds.Pods().Live())
			t.ExpectPods(2, "pods ever on the node", ds.Ever())
		},
	}, {
		ID: "lifecycle/deletion-keeps-grace-period", Level: core, Ground: podsPage, Kubelets: 1,
		Promise: "A pod that the controller deletes gets the whole grace period in its spec.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(objects.Lingering())
			pod := ds.AwaitReady(node)[0]
			ds.Roll("v2")
			t.AwaitPods(1, "deleted pod", func() harness.Pods { return ds.Ever().Deleted() })
			t.Settle()
			expectWholeGrace(t, pod)
		},
	}, {
		ID: "lifecycle/failing-pod-backs-off", Level: extended, Ground: "kubernetes#65309", Timers: 2 * backOff,
		Promise: "When every pod on a node fails, replacements slow down but go on.",
		Run:     func(t *test) { replacementsSlowDown(t, script.Fail) },
	}, {
		ID: "lifecycle/failing-pod-backs-off-with-surge", Level: advisory, Ground: "kubernetes#124388", Timers: 2 * backOff,
		Requires: requires(surging),
		Promise:  "Replacements for a pod that keeps failing slow down with maxSurge too.",
		Run:      func(t *test) { replacementsSlowDown(t, script.Fail, objects.MaxSurge("1")) },
	}, {
		ID: "lifecycle/succeeding-pod-backs-off", Level: advisory, Ground: "kubernetes#122912", Timers: 2 * backOff,
		Promise: "Replacements for a pod that keeps turning Succeeded slow down as those for a failing one do.",
		Run:     func(t *test) { replacementsSlowDown(t, script.Succeed) },
	}, {
		ID: "lifecycle/node-shutting-down", Level: observed, Ground: "kubernetes#122912", Behaviours: []string{"recreates", "waits"},
		Needs: harness.NoNodeControllers, Timers: backOff,
		Promise: "A pod that its node's shutdown has ended is replaced, either at once or when the node is Ready again.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			pod := ds.AwaitReady(node)[0]
			t.Report(node, corev1.ConditionFalse, "node is shutting down")
			t.CatchUp()
			t.Make(pod, script.Fail)
			t.Choose(t.Whether(func() error { return ds.Pods().Live().Number(1) }), "recreates", "waits")
			t.Report(node, corev1.ConditionTrue, "kubelet is posting ready status")
			ds.AwaitReplacement(pod)
		},
	}}
}

func finishedPodIsReplaced(t *test, fate script.Fate) {
	nodes := t.Nodes(3)
	ds := t.DaemonSet()
	pods := ds.AwaitReady(nodes...)
	t.Make(pods[0], fate)
	ds.AwaitReplacement(pods[0])
	t.AwaitPods(0, "finished pods left", func() harness.Pods { return ds.Pods().Except(ds.Pods().Live()...) })
	t.ExpectUntouched(pods[1:]...)
}

// lingerFinished deletes a pod so that it ends in a phase, with a finalizer keeping its object.
func lingerFinished(t *test, pod *corev1.Pod, phase corev1.PodPhase) {
	t.Hold(pod)
	if phase == corev1.PodFailed {
		// It is killed at the end of its grace period.
		t.Script(pod, "has SIGTERM ignored by", script.Pod{Stop: metav1.Duration{Duration: time.Hour}})
		t.DeleteWithin(pod, time.Second)
	} else {
		t.Delete(pod)
	}
	t.Ensure(fmt.Sprintf("the phase %s for %s", phase, timeline.Pod(pod)), func() bool { return t.Latest(pod).Status.Phase == phase || t.Gone(pod) })
	if t.Gone(pod) {
		t.Failf("expected the spec's finalizer to keep %s, but it was taken off", timeline.Pod(pod))
	}
}

func expectWholeGrace(t *test, pods ...*corev1.Pod) {
	for _, pod := range pods {
		now := t.Latest(pod)
		if want := *pod.Spec.TerminationGracePeriodSeconds; t.Gone(pod) || now.DeletionGracePeriodSeconds == nil || *now.DeletionGracePeriodSeconds != want {
			t.Failf("expected %s to get its %d s of grace, but that was cut short", timeline.Pod(pod), want)
		}
	}
}

// replacementsSlowDown ends one pod after another. It doesn't time the subject, which a busy machine would spoil.
// A back-off shows as a moment when the subject has seen the finished pod, and rests without having replaced it.
func replacementsSlowDown(t *test, fate script.Fate, options ...objects.SetOption) {
	// Enough for a pause that starts at 5 ms and doubles to pass ten seconds.
	const tries = 12
	node := t.Node()
	ds := t.DaemonSet(append(options, objects.NeverReady())...)
	live := func() harness.Pods { return ds.Pods().On(node).Live() }
	for range tries {
		pod := t.AwaitPods(1, "live pod", live)[0]
		t.Make(pod, fate)
		if t.Promptly(func() error { return live().Number(1) }) {
			continue
		}
		// A poke could end the back-off: upstream keeps one for each generation.
		t.Rest()
		if len(live()) == 0 {
			t.AwaitPods(1, "replacement after the pause", live)
			return
		}
	}
	t.Failf("expected a pause before a replacement, but each of %d pods in a row on %s was replaced at once", tries, node)
}
