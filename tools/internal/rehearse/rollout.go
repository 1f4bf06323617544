package rehearse

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// everyDaemonSet is the value of --roll for all that can be rolled.
const everyDaemonSet = "all"

// quietTime is how long a rollout must stand still, beyond all that it may be waiting for, to count as stalled.
const quietTime = 3 * time.Second

// rollout gives DaemonSets a new template.
type rollout struct {
	RolloutOptions
	// name is the value of --roll, and chosen the index of the DaemonSet that it names, or -1 for all.
	name   string
	chosen int
}

func (o *rollout) check(replica *miniature.Replica) error {
	var names []string
	var matches []int
	for i, ds := range replica.DaemonSets {
		given := replica.AsGiven[i].Name
		names = append(names, ds.Name)
		if slices.Contains([]string{ds.Name, given, replica.Namespaces[ds.Name] + "/" + given}, o.name) {
			matches = append(matches, i)
		}
	}
	alive := lists.Filter(replica.Nodes, func(node miniature.ReplicaNode) bool { return !node.Down })
	o.chosen = append(matches, -1)[0]
	switch {
	case o.name == everyDaemonSet:
		o.chosen = -1
	case len(matches) == 0:
		return usage.Errorf("--roll: the workload has no DaemonSet %.80q; %s", o.name, spelling.Hint(o.name, names))
	case len(matches) > 1:
		return usage.Errorf("--roll: several DaemonSets are called %s; give it as NAMESPACE/NAME", o.name)
	}
	switch {
	case o.chosen < 0 && !slices.ContainsFunc(replica.DaemonSets, isRolling):
		return usage.Errorf("--roll all: every DaemonSet has the strategy OnDelete")
	case o.DeadNodes > len(alive):
		return usage.Errorf("--dead-nodes: %d is more than the %s that there are", o.DeadNodes, spelling.Plural(len(alive), "live node"))
	}
	return nil
}

func isRolling(ds *appsv1.DaemonSet) bool {
	return ds.Spec.UpdateStrategy.Type != appsv1.OnDeleteDaemonSetStrategyType
}

func (o *rollout) apply(ctx context.Context, s *stage, r *results.Rehearsal) error {
	rolled := o.choose(s, r)
	if len(rolled) == 0 {
		return usage.Errorf("--roll all: no DaemonSet with a rolling update wants any node; --nodes-from gives the nodes your labels")
	}
	r.Change = o.describe(rolled)
	if err := o.prepareNodes(ctx, s, rolled); err != nil {
		return err
	}
	before := s.snapshot()
	title := fmt.Sprintf("Rolling out in real time, which takes about %v unless it stalls", o.estimate(s, rolled).Round(time.Second))
	return progress.Do(s.Progress, title, func() error {
		sent := map[string]time.Time{}
		for _, wave := range s.forecast.UpdateWaves(lists.Map(rolled, o.withNewTemplate)) {
			for _, ds := range wave {
				sent[ds.Name] = time.Now()
			}
			if err := bulk.ForEach(ctx, wave, s.driver.UpdateTemplate); err != nil {
				return err
			}
			if err := o.await(ctx, s, wave); err != nil {
				return err
			}
		}
		// The new pods may have preempted other daemons, which then come back.
		bystanders := lists.Without(s.daemonSets, rolled...)
		if _, err := s.driver.Await(ctx, s.timeout(), s.remainingWork(bystanders)); err != nil {
			return s.explainStall(err, "does not converge")
		}
		o.describeRollouts(s, sent, r)
		noteRateLimit(r, s.run.Report.Subject)
		s.describeMoves(before, r)
		return o.explainSilentStalls(ctx, s, r)
	})
}

// choose returns the DaemonSets to roll out. All means those that have a pod, and that don't wait for it to be deleted by hand.
func (o *rollout) choose(s *stage, r *results.Rehearsal) (rolled []*appsv1.DaemonSet) {
	if o.chosen >= 0 {
		return s.daemonSets[o.chosen : o.chosen+1]
	}
	var onDelete []string
	s.driver.WithCensus(func(c *census.Census) {
		for _, ds := range s.daemonSets {
			if !isRolling(ds) {
				onDelete = append(onDelete, ds.Name)
			} else if c.DaemonSets[ds.Name].Desired > 0 {
				rolled = append(rolled, ds)
			}
		}
	})
	if len(onDelete) > 0 {
		r.Assumptions = append(r.Assumptions, "Not rolled out, since the strategy is OnDelete: "+strings.Join(onDelete, ", ")+".")
	}
	return rolled
}

func (o *rollout) describe(rolled []*appsv1.DaemonSet) string {
	text := spelling.Plural(len(rolled), "DaemonSet") + " are rolled out"
	if len(rolled) == 1 {
		text = rolled[0].Name + " is rolled out"
	}
	var conditions []string
	if o.DeadNodes > 0 {
		conditions = append(conditions, spelling.Plural(o.DeadNodes, "dead node"))
	}
	if o.ClockSkew != 0 {
		conditions = append(conditions, fmt.Sprintf("the nodes' clocks %v %s", o.ClockSkew.Abs(), map[bool]string{true: "ahead", false: "behind"}[o.ClockSkew > 0]))
	}
	pods := fmt.Sprintf("pods that start in %v", o.PodStart)
	if o.NeverReady {
		pods = "pods that never turn Ready"
	}
	conditions = append(conditions, pods)
	return text + ", with " + strings.Join(conditions, " and ")
}

// prepareNodes sets the clocks, and kills the nodes on which most of the DaemonSets run.
func (o *rollout) prepareNodes(ctx context.Context, s *stage, rolled []*appsv1.DaemonSet) error {
	skewed := func(node *corev1.Node) *corev1.Node { return objects.Changed(node, objects.Clock(o.ClockSkew)) }
	if err := s.updateNodes(ctx, lists.Map(slices.Collect(maps.Values(s.nodes)), skewed)); err != nil {
		return err
	}
	if o.DeadNodes == 0 {
		return s.catchUp(ctx)
	}
	daemons := map[string]int{}
	s.driver.WithCensus(func(c *census.Census) {
		for _, ds := range rolled {
			for node, state := range c.DaemonSets[ds.Name].NodeStates() {
				daemons[node] += state.Ready
			}
		}
	})
	alive := lists.Without(slices.Sorted(maps.Keys(s.nodes)), s.dead...)
	slices.SortStableFunc(alive, func(a, b string) int { return cmp.Compare(daemons[b], daemons[a]) })
	return s.killNodes(ctx, alive[:o.DeadNodes])
}

func (o *rollout) withNewTemplate(ds *appsv1.DaemonSet) *appsv1.DaemonSet {
	behaviour := script.Pod{Start: metav1.Duration{Duration: o.PodStart}, SkipContainerCreating: true}
	if o.NeverReady {
		behaviour.Behaviour = script.NeverReady
	}
	return objects.Apply(bulk.WithTemplate(ds, "v2"), objects.Pods(behaviour))
}

// waitPerPod is how long a rollout has to wait for each new pod. A timestamp from a clock that is ahead makes the pod look younger.
func (o *rollout) waitPerPod(ds *appsv1.DaemonSet) time.Duration {
	if ds.Spec.MinReadySeconds == 0 {
		return o.PodStart
	}
	return o.PodStart + time.Duration(ds.Spec.MinReadySeconds)*time.Second + max(0, o.ClockSkew)
}

func (o *rollout) estimate(s *stage, rolled []*appsv1.DaemonSet) (longest time.Duration) {
	s.driver.WithCensus(func(c *census.Census) {
		for _, ds := range rolled {
			longest = max(longest, time.Duration(batches(ds, c.DaemonSets[ds.Name].Desired))*o.waitPerPod(ds))
		}
	})
	return longest
}

// await returns once the rollouts have finished, or stand still though the controller, the scheduler and the fleet have caught up.
func (o *rollout) await(ctx context.Context, s *stage, rolled []*appsv1.DaemonSet) error {
	unreported := func(*census.DaemonSetState) []string { return s.Mapping.Unreported() }
	remaining := func(c *census.Census) int { return bulk.Unsettled(c, rolled, unreported) }
	// A controller that finds a pod too young may look again only a whole minReadySeconds later.
	quiet := slices.Max(lists.Map(rolled, o.waitPerPod)) + bulk.LongestMinReady(rolled) + quietTime
	for {
		if _, err := s.driver.Await(ctx, quiet, remaining); !errors.Is(err, bulk.ErrStalled) {
			return err
		}
		if err := s.catchUp(ctx); err != nil {
			return err
		}
		if time.Since(s.lastPodChange(rolled)) >= quiet {
			return nil
		}
		if s.isLooping(rolled) {
			return s.Unresponsive("does not converge", "it keeps replacing the pods of a rollout")
		}
	}
}

// batchSize returns how many of that many nodes a rollout updates at once.
func batchSize(ds *appsv1.DaemonSet, nodes int) int {
	budget := daemonset.BudgetOf(ds, nodes)
	return max(1, min(nodes, budget.Unavailable+budget.Surge))
}

// batches returns how many times a rollout on that many nodes uses up its budget.
func batches(ds *appsv1.DaemonSet, nodes int) int {
	return (nodes + batchSize(ds, nodes) - 1) / batchSize(ds, nodes)
}
