package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const (
	// rolloutBudget, which makes three waves, and minReady apply to the built-in DaemonSet. The user's DaemonSets keep their own.
	rolloutBudget = "34%"
	minReady      = 2 * time.Second
	// clockAhead is large enough that a pod's timestamp, rounded down, is still too recent when minReady has truly passed.
	clockAhead  = 3 * time.Second
	clockBehind = -time.Minute
	// stragglerDelay is how much longer one pod in twenty takes to start.
	stragglerDelay = 3 * time.Second
	// maxIdealRollout limits the ideal time of a user's DaemonSet. One node at a time, with a minute's wait each, would take hours.
	maxIdealRollout = 5 * time.Minute
)

type rolloutConfig struct {
	// skews are the clock offsets, which are assigned to the nodes round-robin.
	skews             []time.Duration
	stragglers, surge bool
}

func rollout() trial.Scenario {
	variant := func(name string, duration time.Duration, c rolloutConfig, requires ...workload.Capability) trial.Variant {
		return trial.Variant{Name: name, Estimate: duration, Requires: append(requires, workload.Budget), Run: c.run}
	}
	return trial.Scenario{Name: "rollout", Variants: []trial.Variant{
		variant("clocks-true", 9*time.Second, rolloutConfig{}),
		variant("clocks-ahead", 19*time.Second, rolloutConfig{skews: []time.Duration{clockAhead}}, workload.MinReady),
		variant("clocks-behind", 5*time.Second, rolloutConfig{skews: []time.Duration{clockBehind}}, workload.MinReady),
		variant("clocks-mixed", 13*time.Second, rolloutConfig{skews: []time.Duration{0, clockAhead, clockBehind}}, workload.MinReady),
		variant("stragglers", 12*time.Second, rolloutConfig{stragglers: true}),
		variant("surge", 9*time.Second, rolloutConfig{surge: true}, workload.Surge),
	}}
}

// workload returns the DaemonSets to deploy, and how long a new pod takes to start on each node.
func (c rolloutConfig) workload(t *trial.T) (daemonSets []*appsv1.DaemonSet, startup map[string]time.Duration) {
	strategy := objects.MaxUnavailable(rolloutBudget)
	if c.surge {
		strategy = objects.MaxSurge(rolloutBudget)
	}
	var delay time.Duration
	switch {
	case t.HasUserWorkload():
		daemonSets = t.Workload()
	case t.Mapping.HasCapability(workload.MinReady):
		daemonSets = t.Workload(strategy, objects.MinReady(minReady))
	default:
		daemonSets = t.Workload(strategy)
		delay = minReady // The subject has no minReadySeconds, so the pods take that long to start instead.
	}
	startup = map[string]time.Duration{}
	for i, node := range t.Nodes {
		startup[node.Name] = delay
		if c.stragglers && i%20 == 0 {
			startup[node.Name] += stragglerDelay
		}
	}
	return daemonSets, startup
}

func (c rolloutConfig) run(t *trial.T) {
	daemonSets, startup := c.workload(t)
	updated := daemonSets
	if t.HasUserWorkload() {
		updated = c.selectForUpdate(t, daemonSets, startup)
	}
	t.ApplyNodes()
	t.Deploy(daemonSets)

	// The clocks are skewed only now, so that the old pods have true timestamps and all count as available.
	for i, node := range t.Nodes {
		var skew time.Duration
		if len(c.skews) > 0 {
			skew = c.skews[i%len(c.skews)]
		}
		t.EditNode(i, objects.PodDelays(startup[node.Name], 0), objects.Clock(skew))
	}
	t.ApplyNodes()
	waves := t.Predict(daemonSets).UpdateWaves(lists.Map(updated, withNewTemplate))

	timeout := t.Timeouts.Progress + 2*max(minReady, bulk.LongestMinReady(daemonSets)) + clockAhead
	var timing *bulk.Waves
	m := t.Measure(func() { timing = t.ApplyAndWait(timeout, waves...) })
	times := reportWall(t, updated, m.Start, timing)
	reportWallToIdeal(t, updated, times, startup)
	t.Report(trial.Cost("stalled", stats.Count), trial.OneIf(!timing.Settled || trial.Max(times).AtLeast))
	if timing.Settled {
		warnOfBlockedRollouts(t, updated)
	} else {
		t.MarkInvalid(trial.Stalled)
	}
	checkClocks(t, daemonSets, m.Start)
	reportSafety(t, updated, m.Start)
	t.ReportCosts(m, 0)
}

func withNewTemplate(ds *appsv1.DaemonSet) *appsv1.DaemonSet { return bulk.WithTemplate(ds, "v2") }

// reportWallToIdeal omits a DaemonSet whose pods are available as soon as they are created, since its ideal time is 0.
func reportWallToIdeal(t *trial.T, daemonSets []*appsv1.DaemonSet, times []trial.Sample, startup map[string]time.Duration) {
	var ratios []trial.Sample
	for _, sample := range times {
		i := slices.IndexFunc(daemonSets, func(ds *appsv1.DaemonSet) bool { return ds.Name == sample.DaemonSet })
		if ideal := idealRollout(t, daemonSets[i], startup); ideal > 0 {
			sample.Value /= ideal.Seconds()
			ratios = append(ratios, sample)
		}
	}
	if len(ratios) > 0 {
		t.ReportAggregate(trial.Info("wall_to_ideal", stats.Ratio), trial.Max, ratios)
	}
}

// idealRollout returns a time that no rollout within the DaemonSet's budget can beat, by the true clock.
func idealRollout(t *trial.T, ds *appsv1.DaemonSet, startup map[string]time.Duration) time.Duration {
	var perNode []time.Duration
	for _, node := range t.Nodes {
		if t.Schedulable(ds, node) {
			perNode = append(perNode, startup[node.Name]+time.Duration(ds.Spec.MinReadySeconds)*time.Second)
		}
	}
	eligible := lists.Filter(t.Nodes, func(node *corev1.Node) bool { return trial.Eligible(ds, node) })
	budget := daemonset.BudgetOf(ds, len(eligible))
	return minMakespan(perNode, budget.Unavailable+budget.Surge)
}

// minMakespan returns a lower bound on the time for tasks of which width run at once. It is the largest of three times: that of the
// necessary waves of the shortest task, that of all work spread evenly, and that of the longest task.
func minMakespan(tasks []time.Duration, width int) time.Duration {
	if len(tasks) == 0 {
		return 0
	}
	var total time.Duration
	for _, task := range tasks {
		total += task
	}
	return max(time.Duration((len(tasks)+width-1)/width)*slices.Min(tasks), total/time.Duration(width), slices.Max(tasks))
}

// checkClocks fails the trial unless the skew took effect: corrected for its node's skew, each new pod's Ready timestamp must be
// close to the time at which rollcall saw the pod become Ready.
func checkClocks(t *trial.T, daemonSets []*appsv1.DaemonSet, since time.Time) {
	wrong := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) {
		timestamp, ready := daemonset.ReadySince(p.Pod)
		lag := p.Ready.Sub(timestamp.Add(-p.ClockOffset))
		return 0, ready && p.Created.After(since) && (lag < -time.Second || lag > -clockBehind/2)
	})
	if len(wrong) > 0 {
		const advice = "the fleet's machine and this one must agree on the time"
		t.Must(fmt.Errorf("the timestamps of %d pods don't follow their nodes' clocks; %s", len(wrong), advice))
	}
}

// selectForUpdate returns the user's DaemonSets that the variant updates, each by its own strategy. It warns of those that it has to
// leave out, and skips the variant if none is left.
func (c rolloutConfig) selectForUpdate(t *trial.T, all []*appsv1.DaemonSet, startup map[string]time.Duration) (selected []*appsv1.DaemonSet) {
	var warnings []string
	for _, ds := range all {
		runs := slices.ContainsFunc(t.Nodes, func(node *corev1.Node) bool { return t.Schedulable(ds, node) })
		if !runs || c.surge && !daemonset.Surges(ds) {
			continue
		}
		if reason := whyNotUpdatable(t, ds, startup); reason != "" {
			warnings = append(warnings, ds.Name+" is not rolled out: "+reason)
		} else {
			selected = append(selected, ds)
		}
	}
	if len(selected) == 0 {
		t.Skip("%s", cmp.Or(strings.Join(warnings, "; "), "no DaemonSet that runs has a maxSurge, and each keeps its own strategy"))
	}
	for _, warning := range warnings {
		t.Warn(warning)
	}
	if len(c.skews) > 0 && bulk.LongestMinReady(selected) == 0 {
		t.Warn("no DaemonSet that is rolled out has minReadySeconds, so the nodes' clocks should make no difference")
	}
	return selected
}

func whyNotUpdatable(t *trial.T, ds *appsv1.DaemonSet, startup map[string]time.Duration) string {
	switch {
	case ds.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		return "its strategy is OnDelete"
	case daemonset.Surges(ds) && !t.Mapping.HasCapability(workload.Surge):
		return fmt.Sprint("the subject lacks the capability ", workload.Surge)
	case ds.Spec.MinReadySeconds > 0 && !t.Mapping.HasCapability(workload.MinReady):
		return fmt.Sprint("the subject lacks the capability ", workload.MinReady)
	}
	if ideal := idealRollout(t, ds, startup); ideal > maxIdealRollout {
		return fmt.Sprintf("by its strategy that takes at least %s, and the limit is %s; use fewer --nodes", ideal, maxIdealRollout)
	}
	return ""
}

// warnOfBlockedRollouts warns of each rollout that will never finish, because unschedulable new pods use up its budget.
func warnOfBlockedRollouts(t *trial.T, daemonSets []*appsv1.DaemonSet) {
	t.WithCensus(func(c *census.Census) {
		for _, ds := range daemonSets {
			reasons := sets.New[string]()
			for _, state := range c.DaemonSets[ds.Name].NodeStates() {
				if state.Blocked > 0 {
					reasons.Insert(state.UnschedulableReason)
				}
			}
			if c.DaemonSets[ds.Name].Old > 0 {
				t.Warn("the rollout of " + ds.Name + " can't finish, since its new pods stay Pending: " + strings.Join(sets.List(reasons), "; "))
			}
		}
	})
}
