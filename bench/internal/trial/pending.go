package trial

import (
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/placement"
	"github.com/rollcall/rollcall/internal/rig"
)

// schedulerBackOff is the longest that kube-scheduler waits before it tries a pod again.
const schedulerBackOff = 10 * time.Second

// Predict says what a scheduler will do with DaemonSets on the Fleet as it is now.
func (t *T) Predict(sets []*appsv1.DaemonSet) *placement.Forecast {
	return placement.NewWorkload(sets).Predict(t.present())
}

// Runs reports whether a node wants a DaemonSet's pod, and a scheduler will bind it there.
func (t *T) Runs(ds *appsv1.DaemonSet, node *corev1.Node) bool {
	return Wants(ds, node) && t.forecast.Pending[node.Name][ds.Name] == ""
}

// PutWaves is the rig's, and reports whether the DaemonSets came to rest. If the cluster kept them from it, the trial ends.
func (t *T) PutWaves(waves [][]*appsv1.DaemonSet, patience time.Duration) (began map[string]time.Time, ended time.Time, settled bool) {
	began, ended, err := t.Rig.PutWaves(t.ctx, waves, t.withBackOff(patience))
	if errors.Is(err, rig.ErrStalled) {
		t.skipIfClusterFailed()
	} else {
		t.Must(err)
	}
	return began, ended, err == nil
}

// Settle waits until all DaemonSets are at rest, and reports whether that came. If the cluster kept them from it, the trial ends.
func (t *T) Settle(patience time.Duration) (at time.Time, settled bool) {
	at, settled = t.Until(t.withBackOff(patience), t.Unsettled)
	if !settled {
		t.skipIfClusterFailed()
	}
	return at, settled
}

func (t *T) withBackOff(patience time.Duration) time.Duration {
	if t.Scheduled() {
		return patience + schedulerBackOff
	}
	return patience
}

// reportPending names the workload's pods that can't be scheduled.
func (t *T) reportPending() {
	for _, ds := range t.Given() {
		for _, pending := range t.Pending(ds.Name) {
			t.outcome.Pending = append(t.outcome.Pending, pending)
			t.Warn(pending.String())
		}
	}
}
