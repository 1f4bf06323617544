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
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const roleLabel, role = "rollcall.test/role", "wanted"

func affinity() trial.Scenario {
	const lasts = 2 * time.Second
	churning := func(choice objects.SetOption) func(*trial.T) { return func(t *trial.T) { affinityChurn(t, choice) } }
	return trial.Scenario{Name: "affinity", Question: "What does label churn cost, and what does it evict?", Variants: []trial.Variant{
		{Name: "node-selector", Lasts: lasts, Run: churning(objects.Selecting(roleLabel, role))},
		{Name: "one-term", Lasts: lasts, Run: churning(alsoRequiring(1))},
		{Name: "many-terms", Lasts: lasts, Run: churning(alsoRequiring(20))},
		{Name: "irrelevant-labels", Lasts: lasts, Run: func(t *trial.T) {
			affinityNoise(t, func(ctx context.Context, node *corev1.Node) error {
				return t.PutNode(ctx, objects.Changed(node, objects.Label("rollcall.test/irrelevant", "")))
			})
		}},
		{Name: "heartbeats", Lasts: lasts, Run: func(t *trial.T) {
			// The time is later than any that the node has, or the write would change nothing and make no event.
			affinityNoise(t, func(ctx context.Context, node *corev1.Node) error {
				return t.Heartbeat(ctx, node.Name, time.Now().Add(2*time.Second))
			})
		}},
	}}
}

// alsoRequiring adds to a DaemonSet's required affinity that a node has one of so many roles. Only the last exists.
func alsoRequiring(roles int) objects.SetOption {
	return objects.Spec(func(spec *corev1.PodSpec) {
		spec.Affinity = cmp.Or(spec.Affinity, &corev1.Affinity{})
		spec.Affinity.NodeAffinity = cmp.Or(spec.Affinity.NodeAffinity, &corev1.NodeAffinity{})
		required := &spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
		own := cmp.Or(*required, &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{}}}).NodeSelectorTerms
		*required = &corev1.NodeSelector{}
		for left := roles - 1; left >= 0; left-- {
			for _, term := range own {
				term.MatchExpressions = slices.Concat(term.MatchExpressions, objects.Term(roleLabel, corev1.NodeSelectorOpIn, role+strings.Repeat("x", left)).MatchExpressions)
				(*required).NodeSelectorTerms = append((*required).NodeSelectorTerms, term)
			}
		}
	})
}

func castAll(t *trial.T) {
	for i := range t.Fleet {
		t.Change(i, objects.Label(roleLabel, role))
	}
}

// affinityChurn takes the label from one node and gives it to another, again and again. The last event calls for a
// pod, which shows that the subject has seen them all.
func affinityChurn(t *trial.T, choice objects.SetOption) {
	castAll(t)
	sets := t.Sets(choice)
	// Each DaemonSet gets nodes that leave and nodes that join.
	targets := t.Pick(sets, max(2, t.Events()))
	slices.SortStableFunc(targets, func(a, b trial.Target) int { return cmp.Compare(a.Set, b.Set) })
	changed := make([]*corev1.Node, len(targets))
	for i, target := range targets {
		changed[i] = objects.Changed(t.Fleet[target.Index], objects.Unlabel(roleLabel))
		if joins := (len(targets)-i)%2 == 1; joins {
			changed[i], t.Fleet[target.Index] = t.Fleet[target.Index], changed[i]
		}
	}
	t.Populate()
	t.Deploy(sets)

	var awaited []expectation
	var due []time.Time
	var ended time.Time
	var settled bool
	spent, finish := t.Measure(func() {
		due = t.Schedule(len(targets), t.Pace()/2, func(ctx context.Context, i int) error { return t.PutNode(ctx, changed[i]) })
		for i, target := range targets {
			awaited = append(awaited, newlyWanted(sets, t.Fleet[target.Index], changed[i], due[i])...)
		}
		ended, settled = t.Settle(t.Patience() + 2*bulk.LongestWait(sets))
	})
	if settled {
		ended = spent.Ended // Evictions under required affinity aren't waited for, and may have come later.
	} else {
		t.Stalled()
	}
	times := restTimes(t, sets, ended, func(_ string, until time.Time) time.Duration { return max(0, until.Sub(due[len(due)-1])) })
	t.Folded(trial.Cost("settle", stats.Seconds), trial.Most, times)
	reportChurn(t, sets, spent.Began)
	reportMissed(t, answerTimes(t, awaited, created, answerLimit(t.Patience(), len(awaited), len(targets))))
	finish(len(targets))
}

// affinityNoise changes nodes in a way that calls for nothing.
func affinityNoise(t *trial.T, touch func(context.Context, *corev1.Node) error) {
	castAll(t)
	sets := t.Sets(alsoRequiring(1))
	t.Populate()
	t.Deploy(sets)
	targets := t.Pick(sets, t.Events())
	spent, finish := t.Measure(func() {
		t.Schedule(len(targets), t.Pace()/2, func(ctx context.Context, i int) error { return touch(ctx, t.Fleet[targets[i].Index]) })
	})
	reportChurn(t, sets, spent.Began)
	finish(len(targets))
}

// reportChurn's counts are no costs: the documentation allows both keeping and evicting.
func reportChurn(t *trial.T, sets []*appsv1.DaemonSet, since time.Time) {
	t.Folded(trial.Fact("pods_created", stats.Count), trial.Sum, t.EachPod(sets, func(p *census.Pod) (float64, bool) { return trial.One(p.Created.After(since)), true }))
	t.Folded(trial.Fact("pods_evicted", stats.Count), trial.Sum, t.EachPod(sets, func(p *census.Pod) (float64, bool) { return trial.One(p.Deleted.After(since)), true }))
}
