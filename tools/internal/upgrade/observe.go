package upgrade

import (
	"cmp"
	"context"
	"errors"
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
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// snapshot is one DaemonSet as the API server has it.
type snapshot struct {
	set *appsv1.DaemonSet
	// pods are those that are bound, by node, and revisions oldest first.
	pods      map[string]*corev1.Pod
	revisions []appsv1.ControllerRevision
}

func (r *rehearsal) snapshots(ctx context.Context) ([]snapshot, error) {
	revisions, err := r.Client.AppsV1().ControllerRevisions(r.driver.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(revisions.Items, func(a, b appsv1.ControllerRevision) int { return cmp.Compare(a.Revision, b.Revision) })
	all := make([]snapshot, len(r.daemonSets))
	for i, ds := range r.daemonSets {
		s := &all[i]
		if s.set, err = r.driver.Stored(ctx, ds.Name); err != nil {
			return nil, err
		}
		pods, err := r.Client.CoreV1().Pods(r.driver.Namespace).List(ctx, metav1.ListOptions{LabelSelector: census.SetLabel + "=" + ds.Name})
		if err != nil {
			return nil, err
		}
		s.pods = map[string]*corev1.Pod{}
		for j := range pods.Items {
			if pod := &pods.Items[j]; daemonset.Live(pod) && pod.Spec.NodeName != "" {
				s.pods[daemonset.NodeOf(pod)] = pod
			}
		}
		s.revisions = slices.DeleteFunc(slices.Clone(revisions.Items), func(c appsv1.ControllerRevision) bool { return daemonset.OwnerOf(&c) != s.set.UID })
	}
	return all, nil
}

// observe makes a swap, has the subject prove that it has looked at every DaemonSet since, and lets it finish
// whatever that has set off.
func (r *rehearsal) observe(ctx context.Context, swap func() error) ([]Effect, error) {
	if err := swap(); err != nil {
		return nil, err
	}
	if err := r.AwaitAdmission(ctx, progress.Silent()); err != nil {
		return nil, err
	}
	// A controller may write a status before it acts on it, so the second forceResync proves that the first sync has ended.
	for range 2 {
		if err := r.forceResync(ctx); err != nil {
			return nil, err
		}
	}
	r.Replicas.Reset()
	return r.effectsSinceLastLook(ctx)
}

// effectsSinceLastLook is what has become of the DaemonSets since it was last called, so that no moment goes unwatched.
func (r *rehearsal) effectsSinceLastLook(ctx context.Context) (effects []Effect, _ error) {
	now, err := r.snapshots(ctx)
	if err != nil {
		return nil, err
	}
	for i := range r.lastSnapshots {
		effect := effectOf(r.lastSnapshots[i], now[i])
		if effect.Outdated > 0 { // Under OnDelete they stay so, and the summary says that.
			r.driver.Disregard(workload.Updated)
		}
		effects = append(effects, effect)
	}
	r.lastSnapshots = now
	return effects, nil
}

// forceResync changes each DaemonSet's generation and nothing that is in its template.
func (r *rehearsal) forceResync(ctx context.Context) error {
	if err := r.driver.Canary(ctx, stallTimeout, bulk.BoundByFleet()); errors.Is(err, bulk.ErrStalled) {
		return r.ExplainShortfall("does not reconcile", r.driver)
	} else if err != nil {
		return err
	}
	ofWorkload := func(name string) bool {
		return slices.ContainsFunc(r.daemonSets, func(ds *appsv1.DaemonSet) bool { return ds.Name == name })
	}
	if err := r.driver.Poke(ctx, ofWorkload); err != nil {
		return err
	}
	// Under OnDelete, pods that the subject takes for outdated stay as they are.
	unreported := r.Mapping.Unreported()
	ignored := func(set *census.Set) []string {
		if set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType {
			return append(slices.Clip(unreported), string(workload.Updated))
		}
		return unreported
	}
	err := r.await(ctx, "does not come to rest after the swap", func(c *census.Census) int { return bulk.Unsettled(c, r.daemonSets, ignored) })
	return cmp.Or(err, r.Tap.AwaitIdleWithin(ctx, 300*time.Millisecond, 5*time.Second))
}

func effectOf(before, after snapshot) Effect {
	e := Effect{Name: after.set.Name, Pods: len(before.pods), Revisions: []string{}, Template: differences(&before.set.Spec.Template, &after.set.Spec.Template)}
	for _, node := range slices.Sorted(maps.Keys(before.pods)) {
		was, now := before.pods[node], after.pods[node]
		if now != nil && now.UID == was.UID {
			continue
		}
		e.Replaced++
		if now != nil && e.Pod == nil {
			e.Pod = differences(essence(was), essence(now))
		}
	}
	e.Outdated = max(0, int(before.set.Status.UpdatedNumberScheduled-after.set.Status.UpdatedNumberScheduled))
	for _, revision := range after.revisions {
		if slices.ContainsFunc(before.revisions, func(known appsv1.ControllerRevision) bool { return known.UID == revision.UID }) {
			continue
		}
		e.Revisions = append(e.Revisions, revision.Name)
		if len(before.revisions) > 0 {
			e.Revision = differences(&before.revisions[len(before.revisions)-1].Data, &revision.Data)
		}
	}
	return e
}

// essence is what a pod has from its template and its controller.
func essence(pod *corev1.Pod) *corev1.PodTemplateSpec {
	return &corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
}
