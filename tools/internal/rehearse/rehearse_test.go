package rehearse

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

func TestWhatIsKnownOfARelease(t *testing.T) {
	outcome := func(release string, failed bool) results.ReleaseOutcome {
		return results.ReleaseOutcome{Release: version.MustParse(release), Failed: failed}
	}
	outcomes := []results.ReleaseOutcome{outcome("1.25.3", false), outcome("1.28.1", true), outcome("1.30.3", true), outcome("1.33.4", false), outcome("1.34.3", true)}
	for release, want := range map[string]knowledge{
		"1.22.0": {}, "1.25.9": {}, "1.26.0": {mayFail, "1.33.4"}, "1.29.4": {fails, "1.33.4"}, "1.30.0": {fails, "1.33.4"},
		"1.32.3": {mayFail, "1.33.4"}, "1.33.1": {}, "1.34.3": {fails, ""}, "1.40.0": {fails, ""},
	} {
		NewWithT(t).Expect(knownOfRelease(outcomes, version.MustParse(release))).To(Equal(want), release)
	}
}

func TestADeviationIsListedOnlyWithItsSettings(t *testing.T) {
	g := NewWithT(t)
	daemonSets := []*appsv1.DaemonSet{
		bulk.NewDaemonSet("plain"),
		bulk.NewDaemonSet("surge", objects.MaxSurge("1")),
		bulk.NewDaemonSet("waiting-surge", objects.MaxSurge("1"), objects.MinReady(time.Second)),
		bulk.NewDaemonSet("on-delete", objects.OnDelete(), objects.MinReady(time.Second)),
		bulk.NewDaemonSet(strings.Repeat("a", 250)),
	}
	r := &results.Rehearsal{DaemonSets: make([]results.RehearsedDaemonSet, len(daemonSets))}
	g.Expect(addExposure(r, daemonSets, results.Subject{Release: "v1.30.3"})).To(Succeed())
	for spec, want := range map[string][]bool{
		"skew/surge-with-node-ahead":          {false, false, true, false, false},
		"skew/node-behind-honours-min-ready":  {false, false, true, false, false},
		"rollout/budget-across-bad-templates": {true, false, false, false, true},
		"placement/long-name":                 {false, false, false, false, true},
		"status/follows-taint-added":          {false, false, false, false, false},
		"status/follows-node-deleted":         {true, true, true, true, true},
	} {
		for i, ds := range r.DaemonSets {
			g.Expect(slices.Contains(ds.Deviations, spec)).To(Equal(want[i]), "%s for %.20s", spec, daemonSets[i].Name)
		}
	}
	g.Expect(r.Deviations).To(ContainElement(And(HaveField("Spec", "rollout/budget-across-bad-templates"), HaveField("FixedIn", "1.33.4"))))
}

func TestTheSchedulersReasonForTheOwnNode(t *testing.T) {
	for message, want := range map[string]string{
		"0/5 nodes are available: 1 Insufficient cpu, 1 Too many pods, 4 node(s) didn't satisfy plugin(s) [NodeAffinity]. preemption: 0/5 nodes are available: 1 No preemption victims found.":                  "Insufficient cpu, Too many pods",
		"0/5 nodes are available: 1 node(s) didn't have free ports for the requested pod ports, 1 node(s) had taint {a: b}, that the pod didn't tolerate, 3 node(s) didn't match Pod's node affinity/selector.": "didn't have free ports for the requested pod ports",
		"something else": "",
	} {
		NewWithT(t).Expect(ownNodesReason(message)).To(Equal(want))
	}
}

func TestWhatLeavesANodeOut(t *testing.T) {
	node := objects.Node("n", "fleet", "pool", objects.Label("zone", "a"), objects.Cordon(), objects.TaintValue("gpu", "yes", corev1.TaintEffectNoSchedule))
	inZone := func(zone string) corev1.NodeSelectorTerm { return objects.Term("zone", corev1.NodeSelectorOpIn, zone) }
	for want, option := range map[string]objects.DaemonSetOption{
		"nodeSelector zone=b":                  objects.Selecting("zone", "b"),
		"node affinity zone In b or zone In c": objects.Requiring(inZone("b"), inZone("c")),
		"taint gpu=yes:NoSchedule":             objects.Requiring(inZone("b"), inZone("a")),
	} {
		NewWithT(t).Expect(whyLeftOut(&bulk.NewDaemonSet("d", option).Spec.Template.Spec, node)).To(Equal(want))
	}
}

func TestAProjectionFollowsTheBudget(t *testing.T) {
	g, o := NewWithT(t), &rollout{RolloutOptions: RolloutOptions{PodStart: 2 * time.Second, Project: 500}}
	g.Expect(o.project(bulk.NewDaemonSet("d"), 25, 50, 50).Seconds).To(Equal(500.0))
	g.Expect(o.project(bulk.NewDaemonSet("d", objects.MaxUnavailable("10%")), 50, 50, 20).Seconds).To(Equal(20.0))
	g.Expect(o.project(bulk.NewDaemonSet("d", objects.MaxSurge("10%")), 50, 50, 21).Seconds).To(BeNumerically(">", 21), "the control plane reacts more slowly")
}

func TestATaintParsesBackOrIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[a-c./=: ]{0,8}(:NoSchedule|:NoExecute)?`).Draw(t, "text")
		if taint, err := parseTaint(text); err != nil {
			NewWithT(t).Expect(usage.Is(err)).To(BeTrue())
		} else {
			NewWithT(t).Expect(taint.ToString()).To(Equal(strings.Replace(text, "=:", ":", 1)))
		}
	})
}
