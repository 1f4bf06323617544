package bench

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const roleLabel, role = "rollcall.test/role", "wanted"

func affinity() trial.Scenario {
	const duration = 2 * time.Second
	churn := func(selection objects.DaemonSetOption) func(*trial.T) {
		return func(t *trial.T) { affinityChurn(t, selection) }
	}
	return trial.Scenario{Name: "affinity", Variants: []trial.Variant{
		{Name: "node-selector", Estimate: duration, Run: churn(objects.Selecting(roleLabel, role))},
		{Name: "one-term", Estimate: duration, Run: churn(requiringRole(1))},
		{Name: "many-terms", Estimate: duration, Run: churn(requiringRole(20))},
		{Name: "irrelevant-labels", Estimate: duration, Run: func(t *trial.T) {
			affinityNoise(t, func(ctx context.Context, node *corev1.Node) error {
				return t.ApplyNode(ctx, objects.Changed(node, objects.Label("rollcall.test/irrelevant", "")))
			})
		}},
		{Name: "heartbeats", Estimate: duration, Run: func(t *trial.T) {
			// The time must be later than the node's last heartbeat, or the write would change nothing and cause no event.
			affinityNoise(t, func(ctx context.Context, node *corev1.Node) error {
				return t.SendHeartbeat(ctx, node.Name, time.Now().Add(2*time.Second))
			})
		}},
	}}
}

// requiringRole extends a DaemonSet's required node affinity so that a node must have one of n roles. Nodes have only the last role.
func requiringRole(n int) objects.DaemonSetOption {
	return objects.Spec(func(spec *corev1.PodSpec) {
		spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
		spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
		required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		original := cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}).NodeSelectorTerms
		*required = &corev1.NodeSelector{}
		for i := n - 1; i >= 0; i-- {
			hasRole := objects.Term(roleLabel, corev1.NodeSelectorOpIn, role+strings.Repeat("x", i))
			for _, term := range original {
				term.MatchExpressions = slices.Concat(term.MatchExpressions, hasRole.MatchExpressions)
				(*required).NodeSelectorTerms = append((*required).NodeSelectorTerms, term)
			}
		}
	})
}

func workloadWithRole(t *trial.T, selection objects.DaemonSetOption) []*appsv1.DaemonSet {
	for i := range t.Nodes {
		t.EditNode(i, objects.Label(roleLabel, role))
	}
	return t.Workload(selection)
}

// affinityChurn alternately removes the role from a node and adds it to another. The last event calls for a pod, which shows that
// the subject has seen all events.
func affinityChurn(t *trial.T, selection objects.DaemonSetOption) {
	daemonSets := workloadWithRole(t, selection)
	targets := t.PickTargets(daemonSets, max(2, t.EventCount()))
	// Sorting gives each DaemonSet both nodes that lose the role and nodes that gain it.
	slices.SortStableFunc(targets, func(a, b trial.Target) int { return cmp.Compare(a.DaemonSet, b.DaemonSet) })
	changed := make([]*corev1.Node, len(targets))
	for i, target := range targets {
		changed[i] = objects.Changed(t.Nodes[target.Index], objects.Unlabel(roleLabel))
		if gainsRole := (len(targets)-i)%2 == 1; gainsRole {
			changed[i], t.Nodes[target.Index] = t.Nodes[target.Index], changed[i]
		}
	}
	t.ApplyNodes()
	t.Deploy(daemonSets)

	var due []time.Time
	var end time.Time
	var settled bool
	m := t.Measure(func() {
		due = t.SendEvents(len(targets), t.EventInterval()/2, func(ctx context.Context, i int) error { return t.ApplyNode(ctx, changed[i]) })
		end, settled = t.WaitUntilSettled(trial.PlusMinReady(t.Timeouts.Progress, daemonSets))
	})
	if settled {
		end = m.End // The wait doesn't include evictions under required affinity, which may have come later.
	}
	sinceLastEvent := func(_ string, at time.Time) time.Duration { return max(0, at.Sub(due[len(due)-1])) }
	t.ReportAggregate(trial.Cost("settle", stats.Seconds), trial.Max, settleTimes(t, daemonSets, end, sinceLastEvent))
	reportChurn(t, daemonSets, m.Start)
	var expected []expectation
	for i, target := range targets {
		expected = append(expected, expectPods(daemonSets, t.Nodes[target.Index], changed[i], due[i])...)
	}
	t.ReportMissed(latencies(t, expected, podCreated, trial.PlusQueueing(t.Timeouts.Progress, len(expected), len(targets))))
	t.ReportCosts(m, len(targets))
}

// affinityNoise measures node updates that call for no action.
func affinityNoise(t *trial.T, update func(context.Context, *corev1.Node) error) {
	daemonSets := workloadWithRole(t, requiringRole(1))
	t.ApplyNodes()
	t.Deploy(daemonSets)
	targets := t.PickTargets(daemonSets, t.EventCount())
	send := func(ctx context.Context, i int) error { return update(ctx, t.Nodes[targets[i].Index]) }
	m := t.Measure(func() { t.SendEvents(len(targets), t.EventInterval()/2, send) })
	reportChurn(t, daemonSets, m.Start)
	t.ReportCosts(m, len(targets))
}

// reportChurn counts the pods created and evicted. Neither is a cost, since the documentation allows both keeping and evicting.
func reportChurn(t *trial.T, daemonSets []*appsv1.DaemonSet, since time.Time) {
	created := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) { return trial.OneIf(p.Created.After(since)), true })
	evicted := t.SamplePods(daemonSets, func(p *census.Pod) (float64, bool) { return trial.OneIf(p.Deleted.After(since)), true })
	t.ReportAggregate(trial.Info("pods_created", stats.Count), trial.Sum, created)
	t.ReportAggregate(trial.Info("pods_evicted", stats.Count), trial.Sum, evicted)
}
