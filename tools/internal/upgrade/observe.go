package upgrade

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// snapshot is one DaemonSet with its pods and revisions, as the API server has them.
type snapshot struct {
	ds *appsv1.DaemonSet
	// pods has the live pods that are bound, by node name.
	pods map[string]*corev1.Pod
	// revisions are oldest first.
	revisions []appsv1.ControllerRevision
}

func (r *rehearsal) takeSnapshots(ctx context.Context) ([]snapshot, error) {
	revisions, err := r.Client.AppsV1().ControllerRevisions(r.driver.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(revisions.Items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	all := make([]snapshot, len(r.daemonSets))
	for i, ds := range r.daemonSets {
		stored, err := r.driver.GetDaemonSet(ctx, ds.Name)
		if err != nil {
			return nil, err
		}
		pods, err := r.Client.CoreV1().Pods(r.driver.Namespace).List(ctx, metav1.ListOptions{LabelSelector: census.DaemonSetLabel + "=" + ds.Name})
		if err != nil {
			return nil, err
		}
		all[i] = newSnapshot(stored, pods.Items, revisions.Items)
	}
	return all, nil
}

// newSnapshot takes the DaemonSet's pods, and the revisions of all DaemonSets.
func newSnapshot(ds *appsv1.DaemonSet, pods []corev1.Pod, revisions []appsv1.ControllerRevision) snapshot {
	owned := func(revision appsv1.ControllerRevision) bool { return daemonset.OwnerOf(&revision) == ds.UID }
	s := snapshot{ds: ds, pods: map[string]*corev1.Pod{}, revisions: lists.Filter(revisions, owned)}
	for _, pod := range pods {
		if daemonset.Live(&pod) && pod.Spec.NodeName != "" {
			s.pods[daemonset.NodeOf(&pod)] = &pod
		}
	}
	return s
}

// observeSwap returns a swap's effects, once the subject has synced every DaemonSet since the swap and has finished what that set off.
func (r *rehearsal) observeSwap(ctx context.Context) ([]Effect, error) {
	if err := r.AwaitAdmission(ctx, progress.Silent()); err != nil {
		return nil, err
	}
	// A controller may write a status before it acts on it, so the second resync proves that the first has ended.
	for range 2 {
		if err := r.forceResync(ctx); err != nil {
			return nil, err
		}
	}
	r.Replicas.Reset()
	return r.newEffects(ctx)
}

// newEffects returns what has happened to each DaemonSet since the previous call, so that no change falls between two calls.
func (r *rehearsal) newEffects(ctx context.Context) (effects []Effect, _ error) {
	now, err := r.takeSnapshots(ctx)
	if err != nil {
		return nil, err
	}
	for i, before := range r.lastSnapshots {
		effect := effectOf(before, now[i])
		if effect.Outdated > 0 { // Under OnDelete these pods stay outdated, which the summary reports.
			r.driver.IgnoreStatusField(workload.Updated)
		}
		effects = append(effects, effect)
	}
	r.lastSnapshots = now
	return effects, nil
}

// forceResync raises each DaemonSet's generation without changing its template, and waits for the subject to converge.
func (r *rehearsal) forceResync(ctx context.Context) error {
	if err := r.driver.RunCanary(ctx, stallTimeout, bulk.BoundByFleet()); err != nil {
		return r.explainStall(err, "does not reconcile")
	}
	inWorkload := func(name string) bool {
		return slices.ContainsFunc(r.daemonSets, func(ds *appsv1.DaemonSet) bool { return ds.Name == name })
	}
	if err := r.driver.ForceResync(ctx, inWorkload); err != nil {
		return err
	}
	// Under OnDelete, pods that the subject considers outdated stay as they are.
	unreported := r.Mapping.Unreported()
	ignored := func(ds *census.DaemonSetState) []string {
		if ds.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			return append(slices.Clip(unreported), string(workload.Updated))
		}
		return unreported
	}
	err := r.await(ctx, "does not converge after the swap", func(c *census.Census) int { return bulk.Unsettled(c, r.daemonSets, ignored) })
	if err != nil {
		return err
	}
	return r.Tap.AwaitIdle(ctx, 300*time.Millisecond, 5*time.Second)
}

// effectOf compares two snapshots of a DaemonSet. A pod counts as replaced if its node now has another pod, or none.
func effectOf(before, after snapshot) Effect {
	e := Effect{
		Name: after.ds.Name, Pods: len(before.pods), Revisions: []string{},
		Outdated:     max(0, int(before.ds.Status.UpdatedNumberScheduled-after.ds.Status.UpdatedNumberScheduled)),
		TemplateDiff: diffFields(&before.ds.Spec.Template, &after.ds.Spec.Template),
	}
	for _, node := range slices.Sorted(maps.Keys(before.pods)) {
		was, now := before.pods[node], after.pods[node]
		if now != nil && now.UID == was.UID {
			continue
		}
		e.Replaced++
		if now != nil && e.PodDiff == nil {
			e.PodDiff = diffFields(templateOf(was), templateOf(now))
		}
	}
	for _, revision := range after.revisions {
		if slices.ContainsFunc(before.revisions, func(known appsv1.ControllerRevision) bool { return known.UID == revision.UID }) {
			continue
		}
		e.Revisions = append(e.Revisions, revision.Name)
		if len(before.revisions) > 0 {
			e.RevisionDiff = diffFields(&before.revisions[len(before.revisions)-1].Data, &revision.Data)
		}
	}
	return e
}

// templateOf returns the parts of a pod that come from its template and its controller.
func templateOf(pod *corev1.Pod) *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}
