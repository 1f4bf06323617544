package suites

import (
	"cmp"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func ownership() []spec {
	return []spec{{
		ID: "ownership/pods-name-their-owner", Level: core, Source: ownersPage, RealNodes: 1,
		About:   about(ownObjectsOnly),
		Promise: "A pod names its DaemonSet as its controller, and blocks that DaemonSet's foreground deletion.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1)
			owner := metav1.GetControllerOf(pods[0])
			t.Expect(owner.Name).To(gomega.Equal(ds.Name), "the owner reference has the wrong name")
			t.Expect(owner.BlockOwnerDeletion).To(gomega.HaveValue(gomega.BeTrue()), "the owner reference lacks blockOwnerDeletion")
		},
	}, {
		ID: "ownership/deletion-takes-everything", Level: core, Source: gcPage, RealNodes: 2,
		Promise: "Deleting a DaemonSet, in the background or the foreground, removes its pods and revisions permanently.",
		Run: func(t *test) {
			nodes := t.CreateNodes(2)
			background, foreground := t.CreateDaemonSet(), t.CreateDaemonSet(objects.Name("second"), objects.App("second"))
			background.WaitForReadyPods(nodes...)
			foreground.WaitForReadyPods(nodes...)
			t.ResyncUntilStable()
			background.Delete(metav1.DeletePropagationBackground)
			foreground.Delete(metav1.DeletePropagationForeground)
			nothingLeft := func() error {
				n := len(t.Revisions())
				revisionsLeft := harness.ErrorUnless(n == 0, "%d revisions are left", n)
				return cmp.Or(checkRemoved(t, foreground), revisionsLeft, t.Pods().On(nodes...).CheckCount(0))
			}
			t.WaitFor("no pod or revision to be left", nothingLeft)
			t.ResyncUntilStable()
			t.WaitFor("no pod or revision to come back", nothingLeft)
		},
	}, {
		ID: "ownership/nothing-created-while-deleting", Level: extended, Source: "kubernetes#64797", RealNodes: 1,
		About:   about(nothingWhileDeleting),
		Promise: "A DaemonSet that is being deleted gets no new pod or revision.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1, func(ds *appsv1.DaemonSet) { ds.Finalizers = []string{harness.Finalizer} })
			t.ResyncUntilStable()
			ds.Delete(metav1.DeletePropagationBackground)
			t.ResyncUntilStable()
			for _, revision := range ds.Revisions() {
				t.DeleteRevision(revision)
			}
			t.DeletePod(pods[0], noGracePeriod)
			t.CreateNode()
			t.ResyncUntilStable()
			t.ExpectPodCount(0, "new pods", ds.PodsEverSeen().Except(pods[0]))
			t.Expect(len(ds.Revisions())).To(gomega.BeZero(), "a revision was created again")
		},
	}, {
		ID: "ownership/orphans-adopted", Level: core, Source: daemonSetPage, RealNodes: 2,
		Requires: requires(adoption),
		Promise:  "Pods outlive a DaemonSet that is deleted with orphans, and a new one with the same template adopts them as they are.",
		Run: func(t *test) {
			nodes, pods := createOrphanPods(t, 2)
			adopter := t.CreateDaemonSet()
			adopter.WaitForReadyPods(nodes...)
			expectPodsSurviveResync(t, pods...)
			t.ExpectPodCount(0, "pods besides the adopted ones", adopter.PodsEverSeen().Except(pods...))
		},
	}, {
		ID: "ownership/adopted-pods-are-rolled", Level: advisory, Source: daemonSetPage, RealNodes: 2,
		Concerns: concerns(harness.RollingUpdate),
		About:    about(statusMatchesPods),
		Requires: requires(adoption),
		Promise:  "Pods that are adopted without their revision are updated to the adopter's template.",
		Run: func(t *test) {
			nodes, _ := createOrphanPods(t, 2)
			for _, revision := range t.Revisions() {
				t.DeleteRevision(revision)
			}
			t.CreateDaemonSet(objects.Template("v2")).WaitForReadyPods(nodes...)
		},
	}, {
		ID: "ownership/relabelled-pod-released", Level: core, Source: "DaemonSetSpec.selector", RealNodes: 1,
		Requires: requires(adoption),
		Promise:  "A pod that stops matching the selector is released, not deleted, and its node gets a new one.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1)
			t.UpdatePodMetadata(pods[0], "takes the selected label off", func(m *metav1.ObjectMeta) { delete(m.Labels, objects.AppLabel) })
			ds.WaitForReplacement(pods[0])
			expectPodsSurviveResync(t, pods[0])
			t.Expect(daemonset.OwnerOf(t.LatestPod(pods[0]))).To(gomega.BeEmpty(), "the relabelled pod still has a controller")
		},
	}, {
		ID: "ownership/overlapping-selectors", Level: core, Source: ownersPage, RealNodes: 2,
		About:   about(healthyPodsStay),
		Promise: "Two DaemonSets with the same selector each run their own pods, and leave the other's alone.",
		Run: func(t *test) {
			first, nodes, pods := setUpReadyPods(t, 2)
			t.CreateDaemonSet(objects.Name("second"), objects.Template("other")).WaitForReadyPods(nodes...)
			expectPodsSurviveResync(t, pods...)
			t.ExpectPodCount(2, "pods ever owned by the first DaemonSet", first.PodsEverSeen())
		},
	}, {
		ID: "ownership/recreated-namesake", Level: extended, Source: "kubernetes#91915", RealNodes: 2,
		Promise: "A DaemonSet that takes the name of a deleted one gets pods of its own at once.",
		Run: func(t *test) {
			first, nodes, _ := setUpReadyPods(t, 2)
			first.Delete(metav1.DeletePropagationBackground)
			t.CreateDaemonSet(objects.Template("v2")).WaitForReadyPods(nodes...)
		},
	}, {
		ID: "ownership/namesake-beside-terminating-pods", Level: observed, Source: "kubernetes#131684",
		Behaviours: []string{"overlaps", "waits"}, RealNodes: 1,
		Promise: "A DaemonSet that is deleted and created again gets its pod either beside the old one that is terminating, or after it.",
		Run: func(t *test) {
			first, nodes, pods := setUpReadyPods(t, 1, objects.Lingering())
			first.Delete(metav1.DeletePropagationBackground)
			t.WaitForPodCount(1, "terminating pod", func() podList { return first.Pods().Deleted() })
			recreated := t.CreateDaemonSet(objects.Template("v2"))
			t.WaitUntilStable()
			t.RecordBehaviour(ifElse(len(recreated.Pods().OfTemplate("v2")) > 0, "overlaps", "waits"))
			t.LetPodsTerminate(pods...)
			recreated.WaitForReadyPods(nodes...)
		},
	}, {
		ID: "ownership/others-pods-left-alone", Level: core, Source: ownersPage, RealNodes: 1,
		About:   about(ownObjectsOnly),
		Promise: "A pod that matches the selector, but has another controller, is neither adopted nor deleted, and its node still gets a daemon pod.",
		Run: func(t *test) {
			node := t.CreateNode()
			owner := t.CreatePod(objects.Pod("keeper", node))
			foreign := objects.Pod("theirs", node)
			foreign.Labels = selectedLabels(t)
			foreign.OwnerReferences = []metav1.OwnerReference{
				{APIVersion: "v1", Kind: "Pod", Name: owner.Name, UID: owner.UID, Controller: new(true)},
			}
			foreign = t.CreatePod(foreign)
			t.WaitForSubjectCacheSync()
			t.CreateDaemonSet().WaitForReadyPods(node)
			expectPodsSurviveResync(t, owner, foreign)
			t.Expect(t.LatestPod(foreign).OwnerReferences).To(gomega.Equal(foreign.OwnerReferences), "the foreign pod has new owners")
		},
	}}
}

// createOrphanPods creates n nodes, each with a Ready pod that has no owner, and waits until the subject has seen them.
func createOrphanPods(t *test, n int) (nodes []string, pods podList) {
	ds, nodes, pods := setUpReadyPods(t, n)
	t.ResyncUntilStable()
	ds.Delete(metav1.DeletePropagationOrphan)
	// The garbage collector is known to work, so a timeout means that the subject has written an object that it can't patch.
	t.WaitFor("the garbage collector to orphan the pods and revisions", func() error { return checkRemoved(t, ds) })
	expectPodsSurviveResync(t, pods...)
	return nodes, pods
}

func checkRemoved(t *test, ds *harness.DaemonSet) error {
	return harness.ErrorUnless(t.IsRemoved(ds.Object()), "DaemonSet %s is still there", ds.Name)
}
