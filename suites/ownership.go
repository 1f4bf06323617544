package suites

import (
	"fmt"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func ownership() []spec {
	return []spec{{
		ID: "ownership/pods-name-their-owner", Level: core, Ground: ownersPage, Kubelets: 1,
		About:   about(ownObjectsOnly),
		Promise: "A pod names its DaemonSet as its controller, and holds up that DaemonSet's foreground deletion.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			owner := metav1.GetControllerOf(ds.AwaitReady(node)[0])
			t.Expect(owner.Name).To(gomega.Equal(ds.Name), "the owner reference has the wrong name")
			t.Expect(owner.BlockOwnerDeletion).To(gomega.HaveValue(gomega.BeTrue()), "the owner reference lacks blockOwnerDeletion")
		},
	}, {
		ID: "ownership/deletion-takes-everything", Level: core, Ground: gcPage, Kubelets: 2,
		Promise: "Deleting a DaemonSet, in the background or the foreground, takes its pods and revisions with it for good.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			background, foreground := t.DaemonSet(), t.DaemonSet(objects.Name("second"), objects.App("second"))
			background.AwaitReady(nodes...)
			foreground.AwaitReady(nodes...)
			t.Settle()
			background.Delete(metav1.DeletePropagationBackground)
			foreground.Delete(metav1.DeletePropagationForeground)
			leftOver := func() error {
				if err := removed(foreground); err != nil {
					return err
				}
				if n := len(t.Revisions()); n > 0 {
					return fmt.Errorf("%d revisions are left", n)
				}
				return t.Pods().On(nodes...).Number(0)
			}
			t.Await("no pod or revision to be left", leftOver)
			t.Settle()
			t.Await("no pod or revision to come back", leftOver)
		},
	}, {
		ID: "ownership/nothing-created-while-deleting", Level: extended, Ground: "kubernetes#64797", Kubelets: 1,
		About:   about(nothingWhileDeleting),
		Promise: "A DaemonSet that is being deleted gets no new pod or revision.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(func(ds *appsv1.DaemonSet) { ds.Finalizers = []string{harness.Finalizer} })
			pod := ds.AwaitReady(node)[0]
			t.Settle()
			ds.Delete(metav1.DeletePropagationBackground)
			t.Settle()
			for _, revision := range ds.Revisions() {
				t.DeleteRevision(revision)
			}
			t.DeleteWithin(pod, 0)
			t.Node()
			t.Settle()
			t.ExpectPods(0, "new pods", ds.Ever().Except(pod))
			t.Expect(len(ds.Revisions())).To(gomega.BeZero(), "a revision was created again")
		},
	}, {
		ID: "ownership/orphans-adopted", Level: core, Ground: daemonSetPage, Kubelets: 2,
		Requires: requires(adoption),
		Promise:  "Pods outlive a DaemonSet that is deleted with orphans, and a new one with the same template adopts them as they are.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			pods := orphanPods(t, nodes)
			heir := t.DaemonSet()
			heir.AwaitReady(nodes...)
			t.Settle()
			t.ExpectUntouched(pods...)
			t.ExpectPods(0, "pods besides the adopted ones", heir.Ever().Except(pods...))
		},
	}, {
		ID: "ownership/adopted-pods-are-rolled", Level: advisory, Ground: daemonSetPage, Kubelets: 2,
		About:    about(statusMatchesPods),
		Requires: requires(adoption),
		Promise:  "Pods that are adopted without their revision are updated to the adopter's template.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			orphanPods(t, nodes)
			for _, revision := range t.Revisions() {
				t.DeleteRevision(revision)
			}
			t.DaemonSet(objects.Template("v2")).AwaitReady(nodes...)
		},
	}, {
		ID: "ownership/relabelled-pod-released", Level: core, Ground: "DaemonSetSpec.selector", Kubelets: 1,
		Requires: requires(adoption),
		Promise:  "A pod that stops matching the selector is let go, not deleted, and its node gets a new one.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet()
			pod := ds.AwaitReady(node)[0]
			t.Edit(pod, "takes the selected label off", func(meta *metav1.ObjectMeta) { delete(meta.Labels, objects.AppLabel) })
			ds.AwaitReplacement(pod)
			t.Settle()
			t.ExpectUntouched(pod)
			t.Expect(daemonset.OwnerOf(t.Latest(pod))).To(gomega.BeEmpty(), "the relabelled pod still has a controller")
		},
	}, {
		ID: "ownership/overlapping-selectors", Level: core, Ground: ownersPage, Kubelets: 2,
		About:   about(healthyPodsStay),
		Promise: "Two DaemonSets with the same selector each run their own pods, and leave the other's alone.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			first := t.DaemonSet()
			pods := first.AwaitReady(nodes...)
			t.DaemonSet(objects.Name("second"), objects.Template("other")).AwaitReady(nodes...)
			t.Settle()
			t.ExpectUntouched(pods...)
			t.ExpectPods(2, "pods ever owned by the first DaemonSet", first.Ever())
		},
	}, {
		ID: "ownership/recreated-namesake", Level: extended, Ground: "kubernetes#91915", Kubelets: 2,
		Promise: "A DaemonSet that takes the name of a deleted one gets pods of its own at once.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			first := t.DaemonSet()
			first.AwaitReady(nodes...)
			first.Delete(metav1.DeletePropagationBackground)
			t.DaemonSet(objects.Template("v2")).AwaitReady(nodes...)
		},
	}, {
		ID: "ownership/namesake-beside-terminating-pods", Level: observed, Ground: "kubernetes#131684", Behaviours: []string{"overlaps", "waits"}, Kubelets: 1,
		Promise: "A DaemonSet that is deleted and created again gets its pod either beside the old one that is terminating, or after it.",
		Run: func(t *test) {
			node := t.Node()
			first := t.DaemonSet(objects.Lingering())
			old := first.AwaitReady(node)[0]
			first.Delete(metav1.DeletePropagationBackground)
			t.AwaitPods(1, "terminating pod", func() harness.Pods { return first.Pods().Deleted() })
			namesake := t.DaemonSet(objects.Template("v2"))
			t.Rest()
			t.Choose(len(namesake.Pods().Of("v2")) > 0, "overlaps", "waits")
			t.Release(old)
			namesake.AwaitReady(node)
		},
	}, {
		ID: "ownership/others-pods-left-alone", Level: core, Ground: ownersPage, Kubelets: 1,
		About:   about(ownObjectsOnly),
		Promise: "A pod that matches the selector, but has another controller, is neither adopted nor deleted, and doesn't serve its node.",
		Run: func(t *test) {
			node := t.Node()
			keeper := t.Plant(objects.Pod("keeper", node))
			theirs := objects.Pod("theirs", node)
			theirs.Labels = objects.DaemonSet("daemon", t.Pool()).Spec.Template.Labels
			theirs.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: keeper.Name, UID: keeper.UID, Controller: new(true)}}
			theirs = t.Plant(theirs)
			t.CatchUp()
			t.DaemonSet().AwaitReady(node)
			t.Settle()
			t.ExpectUntouched(keeper, theirs)
			t.Expect(t.Latest(theirs).OwnerReferences).To(gomega.Equal(theirs.OwnerReferences), "the other controller's pod has new owners")
		},
	}}
}

// orphanPods leaves a Ready pod without an owner on each node, and the subject knowing it.
func orphanPods(t *test, nodes []string) harness.Pods {
	ds := t.DaemonSet()
	pods := ds.AwaitReady(nodes...)
	t.Settle()
	ds.Delete(metav1.DeletePropagationOrphan)
	// The garbage collector is known to work, so what holds it up is an object of the subject's that it can't patch.
	t.Await("the garbage collector to orphan the pods and revisions", func() error { return removed(ds) })
	t.Settle()
	t.ExpectUntouched(pods...)
	return pods
}

func removed(ds *harness.DaemonSet) error {
	if !ds.Gone() {
		return fmt.Errorf("DaemonSet %s is still there", ds.Name)
	}
	return nil
}
