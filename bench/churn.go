package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const (
	// churnPeriod is the time from one rollout to the next, unless the whole run is shorter. ticksPerPeriod nodes are replaced in it.
	churnPeriod, ticksPerPeriod = time.Minute, 15
	// noticeTicks is how long a node stays after it has been tainted with noticeTaint, as a spot instance does.
	noticeTicks, noticeTaint = 7, "rollcall.test/terminating"
)

func churn() trial.Scenario {
	return trial.Scenario{Name: "churn", OnlyIfNamed: true, Variants: []trial.Variant{
		{Name: "during-rollouts", Timed: true, Nodes: 100, Requires: []workload.Capability{workload.Budget}, Run: runChurn},
	}}
}

// churning is the state of the churn scenario.
type churning struct {
	t            *trial.T
	daemonSets   []*appsv1.DaemonSet
	period, tick time.Duration
	// present has the nodes that aren't leaving, the next to leave first. notified has those that are, by the tick at which they go.
	present  []*corev1.Node
	notified map[int]string
	podGC    bulk.PodGC
	// evictions has a function that waits for each taint eviction.
	evictions []func()
	joins     []expectation
	// rollouts has the time at which each began.
	rollouts                     []time.Time
	subjectMemory, harnessMemory []float64
}

func runChurn(t *trial.T) {
	duration := t.Params().Duration
	c := &churning{t: t, period: min(churnPeriod, duration), notified: map[int]string{}}
	c.tick = c.period / ticksPerPeriod
	// A number, unlike a share, doesn't depend on how many nodes the subject has seen.
	c.daemonSets = t.Workload(objects.MaxUnavailable(strconv.Itoa(max(1, len(t.Nodes)/10))), objects.MinReady(0))
	t.ApplyNodes()
	t.Deploy(c.daemonSets)
	for i := range t.Nodes {
		t.EditNode(i, objects.PodDelays(c.period/20, 0))
	}
	t.ApplyNodes()
	for _, target := range t.PickTargets(c.daemonSets, len(t.Nodes)) {
		c.present = append(c.present, t.Nodes[target.Index])
	}
	if len(c.present) == 0 {
		t.Skip("no DaemonSet of the workload runs on any node")
	}

	var end time.Time
	var settled bool
	m := t.Measure(func() {
		c.run(int(duration / c.tick))
		// Every subject does the same work: the rollouts that it has fallen behind with follow, on nodes that hold still.
		for settled = c.settle(); settled && len(c.rollouts) < int(duration/c.period); settled = c.settle() {
			c.beginRollout()
		}
		end = time.Now()
	})
	joins := latencies(t, c.joins, podCreated, t.Timeouts.Progress)
	uncovered, rolloutTimes := replayChurn(t.History(), c.rollouts, m.Start, end)
	t.ReportAggregate(trial.Cost("node_seconds_without_daemon", stats.Seconds), trial.Sum, uncovered)
	t.ReportDistribution(trial.Cost("rollout_time", stats.Seconds), rolloutTimes)
	t.ReportDistribution(trial.Cost("latency", stats.Seconds), joins)
	t.ReportMissed(joins)
	t.Report(trial.Cost("stalled", stats.Count), trial.OneIf(!settled))
	reportDrift(t, "latency_drift", lists.Map(joins, func(s trial.Sample) float64 { return s.Value }))
	reportDrift(t, "subject_memory_drift", c.subjectMemory)
	reportDrift(t, "harness_memory_drift", c.harnessMemory)
	t.ReportCosts(m, 0)
}

// run replaces a node at each tick. Halfway to the next it does all else, so that a rollout begins when the subject has seen the last node.
func (c *churning) run(ticks int) {
	t, start := c.t, time.Now()
	for tick := range ticks {
		due := start.Add(time.Duration(tick) * c.tick)
		t.Sleep(time.Until(due))
		c.replaceNode(tick, due)
		t.Sleep(time.Until(due.Add(c.tick / 2)))
		t.Must(c.podGC.Scan(t.Context(), t.Driver))
		if len(c.rollouts) <= tick/ticksPerPeriod && len(c.rollouts) < ticks/ticksPerPeriod && c.readyForRollout() {
			c.beginRollout()
		}
		subject, harness := t.Memory()
		c.subjectMemory, c.harnessMemory = append(c.subjectMemory, subject), append(c.harnessMemory, harness)
		t.PackHistory()
	}
	for _, wait := range c.evictions {
		wait()
	}
}

// replaceNode removes the oldest node, at once or after a notice in turn, and adds one like it.
func (c *churning) replaceNode(tick int, due time.Time) {
	t, leaving := c.t, c.present[0]
	if name, found := c.notified[tick]; found {
		delete(c.notified, tick)
		t.Must(t.DeleteNode(t.Context(), name))
	}
	if tick%2 == 0 {
		t.Must(t.DeleteNode(t.Context(), leaving.Name))
	} else {
		c.notified[tick+noticeTicks] = leaving.Name
		tainted := objects.Changed(leaving, objects.Taint(noticeTaint, corev1.TaintEffectNoExecute))
		t.Must(t.ApplyNode(t.Context(), tainted))
		evictions, err := t.TaintEvictions(t.Context(), tainted)
		t.Must(err)
		for _, eviction := range evictions {
			if eviction.After < noticeTicks*c.tick {
				c.evictions = append(c.evictions, t.Go(func(ctx context.Context) error { return t.EvictWhenDue(ctx, eviction) }))
			}
		}
	}
	// The name begins like the old one, which keeps the node in its shard of the fleet.
	original, _, _ := strings.Cut(leaving.Name, "-from-")
	joining := objects.Changed(leaving, objects.Rename(fmt.Sprintf("%s-from-%d", original, tick)))
	t.Must(t.ApplyNode(t.Context(), joining))
	c.present = append(c.present[1:], joining)
	c.joins = append(c.joins, expectPods(c.daemonSets, nil, joining, due)...)
}

// readyForRollout reports whether the last rollout has ended, and the subject has answered the last node.
func (c *churning) readyForRollout() (ready bool) {
	c.t.WithCensus(func(counted *census.Census) {
		ready = !slices.ContainsFunc(c.daemonSets, func(ds *appsv1.DaemonSet) bool {
			state := counted.DaemonSets[ds.Name]
			return state.Old > 0 || state.Updated+state.Blocked < state.Desired
		})
	})
	return ready
}

func (c *churning) beginRollout() {
	c.rollouts = append(c.rollouts, time.Now())
	for _, ds := range c.daemonSets {
		c.t.Must(c.t.ApplyDaemonSet(c.t.Context(), bulk.WithTemplate(ds, fmt.Sprint("v", len(c.rollouts)+1))))
	}
}

// settle removes what is leaving without more delay, and waits for the DaemonSets.
func (c *churning) settle() bool {
	for _, name := range c.notified {
		c.t.Must(c.t.DeleteNode(c.t.Context(), name))
	}
	clear(c.notified)
	c.t.Must(c.t.CollectOrphans(c.t.Context()))
	_, settled := c.t.WaitUntilSettled(c.t.Timeouts.Progress + c.period/20)
	return settled
}
