package daemonset_test

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset"
	. "github.com/rollcall/rollcall/internal/daemonset/objects"
)

func TestFit(t *testing.T) {
	const noSchedule, noExecute = corev1.TaintEffectNoSchedule, corev1.TaintEffectNoExecute
	requiring := func(operator corev1.NodeSelectorOperator, values ...string) DaemonSetOption {
		return Requiring(Term("k", operator, values...))
	}
	plain, hostNetwork := Healthy(), Spec(func(s *corev1.PodSpec) { s.HostNetwork = true })
	for name, c := range map[string]struct {
		ds   DaemonSetOption
		node NodeOption
		want daemonset.Fit
	}{
		"selector matches":            {Selecting("k", "v"), Label("k", "v"), daemonset.Eligible},
		"selector wants an empty one": {Selecting("k", ""), Label("other", ""), daemonset.Excluded},
		"another nodeName":            {Spec(func(s *corev1.PodSpec) { s.NodeName = "m" }), Label("k", "v"), daemonset.Excluded},
		"NotIn without the label":     {requiring(corev1.NodeSelectorOpNotIn, "v"), Unlabel("k"), daemonset.Eligible},
		"In with another value":       {requiring(corev1.NodeSelectorOpIn, "v"), Label("k", "w"), daemonset.OutsideAffinity},
		"Gt compares numbers":         {requiring(corev1.NodeSelectorOpGt, "9"), Label("k", "10"), daemonset.Eligible},
		"Lt without the label":        {requiring(corev1.NodeSelectorOpLt, "9"), Unlabel("k"), daemonset.OutsideAffinity},
		"an empty term":               {Requiring(corev1.NodeSelectorTerm{}), Label("k", "v"), daemonset.OutsideAffinity},
		"NoSchedule":                  {plain, Taint("t", noSchedule), daemonset.Tainted},
		"NoExecute":                   {plain, Taint("t", noExecute), daemonset.Excluded},
		"PreferNoSchedule":            {plain, Taint("t", corev1.TaintEffectPreferNoSchedule), daemonset.Eligible},
		"wildcard":                    {Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists}), Taint("t", noExecute), daemonset.Eligible},
		"another value":               {Tolerating(corev1.Toleration{Key: "t", Value: "a"}), TaintValue("t", "b", noSchedule), daemonset.Tainted},
		"cordon":                      {plain, Cordon(), daemonset.Eligible},
		"unreachable":                 {plain, Unreachable(), daemonset.Tainted},
		"no network":                  {plain, Taint(corev1.TaintNodeNetworkUnavailable, noSchedule), daemonset.Tainted},
		"no network, host's":          {hostNetwork, Taint(corev1.TaintNodeNetworkUnavailable, noSchedule), daemonset.Eligible},
	} {
		if got, why := daemonset.FitOf(&DaemonSet("d", "pool", c.ds).Spec.Template.Spec, Node("n", "fleet", "pool", c.node)); got != c.want {
			t.Errorf("%s: got %d (%s), want %d", name, got, why, c.want)
		}
	}
}

func TestAPercentageIsTheLeastNumberThatCoversIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		percent, nodes := rapid.IntRange(1, 100).Draw(t, "percent"), rapid.IntRange(1, 100000).Draw(t, "nodes")
		n := daemonset.BudgetOf(DaemonSet("d", "pool", MaxUnavailable(fmt.Sprint(percent, "%"))), nodes).Unavailable
		if 100*n < percent*nodes || 100*(n-1) >= percent*nodes {
			t.Fatalf("the budget is %d", n)
		}
	})
}

func TestBudgetOf(t *testing.T) {
	for name, c := range map[string]struct {
		strategy DaemonSetOption
		want     daemonset.Budget
	}{
		"the default":    {Healthy(), daemonset.Budget{Unavailable: 1}},
		"maxUnavailable": {MaxUnavailable("3"), daemonset.Budget{Unavailable: 3}},
		"maxSurge":       {MaxSurge("11%"), daemonset.Budget{Surge: 2}},
		"OnDelete":       {OnDelete(), daemonset.Budget{}},
	} {
		ds := DaemonSet("d", "pool", c.strategy)
		if got := daemonset.BudgetOf(ds, 10); got != c.want || daemonset.Surges(ds) != (c.want.Surge > 0) {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestCountsWithoutUnreportedFields(t *testing.T) {
	counts := daemonset.CountsOf(&appsv1.DaemonSetStatus{
		DesiredNumberScheduled: 1, CurrentNumberScheduled: 2, UpdatedNumberScheduled: 3,
		NumberReady: 4, NumberAvailable: 5, NumberUnavailable: 6, NumberMisscheduled: 7,
	})
	const want = "desired 1, current 2, updated 3, ready 4, available 0, unavailable 6, misscheduled 7"
	if got := counts.Without([]string{"numberAvailable", "conditions"}).String(); got != want {
		t.Errorf("got %s", got)
	}
}
