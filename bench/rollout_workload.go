package bench

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
)

// longestRollout bounds the ideal time of a user's DaemonSet. One node at a time with a minute's wait takes hours.
const longestRollout = 5 * time.Minute

// choose returns those of the user's DaemonSets that the variant updates, each by its own strategy. It says why it
// leaves any out, and skips the variant if that is all of them.
func (c conditions) choose(t *trial.T, sets []*appsv1.DaemonSet, starts map[string]time.Duration) (rolled []*appsv1.DaemonSet) {
	var reasons []string
	for _, ds := range sets {
		runs := slices.ContainsFunc(t.Fleet, func(node *corev1.Node) bool { return t.Runs(ds, node) })
		switch {
		case !runs, c.surge && !daemonset.Surges(ds):
		case ds.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
			reasons = append(reasons, ds.Name+" is not rolled out: its strategy is OnDelete")
		case daemonset.Surges(ds) && !t.Mapping.Can(workload.Surge):
			reasons = append(reasons, fmt.Sprintf("%s is not rolled out: the subject lacks the capability %s", ds.Name, workload.Surge))
		case ds.Spec.MinReadySeconds > 0 && !t.Mapping.Can(workload.MinReady):
			reasons = append(reasons, fmt.Sprintf("%s is not rolled out: the subject lacks the capability %s", ds.Name, workload.MinReady))
		case ideal(t, ds, starts) > longestRollout:
			reasons = append(reasons, fmt.Sprintf("%s is not rolled out: by its strategy that takes at least %s, and the limit is %s; use fewer --nodes", ds.Name, ideal(t, ds, starts), longestRollout))
		default:
			rolled = append(rolled, ds)
		}
	}
	if len(rolled) == 0 {
		t.Skip("%s", cmp.Or(strings.Join(reasons, "; "), "no DaemonSet that runs has a maxSurge, and each keeps its own strategy"))
	}
	for _, reason := range reasons {
		t.Warn(reason)
	}
	if len(c.clocks) > 0 && bulk.LongestWait(rolled) == 0 {
		t.Warn("no DaemonSet that is rolled out has minReadySeconds, so the nodes' clocks should make no difference")
	}
	return rolled
}

// warnOfHeld names each rollout that will never finish, because new pods that can't be scheduled use up its budget.
func warnOfHeld(t *trial.T, sets []*appsv1.DaemonSet) {
	t.Look(func(c *census.Census) {
		for _, ds := range sets {
			set, reasons := c.Sets[ds.Name], map[string]bool{}
			if set.Old == 0 {
				continue
			}
			for _, slot := range set.Slots() {
				if slot.Blocked > 0 {
					reasons[slot.Reason] = true
				}
			}
			t.Warn(fmt.Sprintf("the rollout of %s can't finish, since its new pods stay Pending: %s", ds.Name, strings.Join(slices.Sorted(maps.Keys(reasons)), "; ")))
		}
	})
}
