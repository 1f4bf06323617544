package bench

import (
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// largeTemplate adds 30 KB of environment variables to a template.
func largeTemplate() objects.DaemonSetOption {
	return objects.Spec(func(spec *corev1.PodSpec) {
		for i := range 300 {
			variable := corev1.EnvVar{Name: fmt.Sprintf("ROLLCALL_SETTING_%03d", i), Value: strings.Repeat("x", 80)}
			spec.Containers[0].Env = append(spec.Containers[0].Env, variable)
		}
	})
}

// fanoutResync measures syncs that have nothing to do: each event changes a DaemonSet's spec, outside its template. No latency is measured,
// so each event waits for the one before it. No two then share a sync, which makes this the steadiest of the costs.
func fanoutResync(options ...objects.DaemonSetOption) func(*trial.T) {
	return func(t *trial.T) {
		if !t.Mapping.Has(workload.RevisionHistoryLimit) || !t.Mapping.Has(workload.ObservedGeneration) {
			t.Skip("forcing a resync takes a workload with revisionHistoryLimit and observedGeneration")
		}
		daemonSets := t.Workload(options...)
		t.ApplyNodes()
		t.Deploy(daemonSets)
		sent := 0
		m := t.Measure(func() {
			for settled := true; settled && sent < t.Params().Events; sent++ {
				start, name := time.Now(), daemonSets[sent%len(daemonSets)].Name
				t.Must(t.ForceResync(t.Context(), func(other string) bool { return other == name }))
				if _, settled = t.WaitUntilSettled(t.Timeouts.Progress); settled {
					t.Sleep(min(max(2*time.Since(start), 20*time.Millisecond), 2*t.EventInterval())) // The new status may cause one more sync.
				}
			}
		})
		t.ReportCosts(m, sent)
	}
}
