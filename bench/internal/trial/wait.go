package trial

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/sim/placement"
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

// Waves is the course of a PutWaves.
type Waves struct {
	// Began is when each DaemonSet was sent, and Ended when the wait for the last wave ended.
	Began map[string]time.Time
	Ended time.Time
	// Settled is false if the DaemonSets didn't come to rest.
	Settled bool
	// gaps are the times between a wave's last change and the next wave. They are rollcall's, not the subject's.
	gaps [][2]time.Time
}

// Elapsed is the time between two moments, without the gaps between waves.
func (w *Waves) Elapsed(from, to time.Time) time.Duration {
	elapsed := to.Sub(from)
	for _, gap := range w.gaps {
		if gap[0].After(from) && gap[1].Before(to) {
			elapsed -= gap[1].Sub(gap[0])
		}
	}
	return elapsed
}

// PutWaves creates or changes DaemonSets, those of one wave at once, and lets each wave come to rest. If the cluster
// keeps one from it, the trial ends.
func (t *T) PutWaves(waves [][]*appsv1.DaemonSet, patience time.Duration) *Waves {
	w := &Waves{Began: map[string]time.Time{}}
	for i, wave := range waves {
		now := time.Now()
		if i > 0 && w.Settled {
			w.gaps = append(w.gaps, [2]time.Time{t.Changed(), now})
		}
		for _, ds := range wave {
			w.Began[ds.Name] = now
		}
		t.Put(wave)
		w.Ended, w.Settled = t.Settle(patience)
	}
	return w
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
