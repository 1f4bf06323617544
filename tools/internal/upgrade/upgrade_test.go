package upgrade

import (
	"cmp"
	"io"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

func raw(text string) *runtime.RawExtension { return &runtime.RawExtension{Raw: []byte(text)} }

func TestDiffFields(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`{"a": 1, "b": 2}`, `{"b": 2, "a": 1}`, ""},
		{`{"a": {"b": 1}}`, `{"a": {"b": 2}}`, "a.b: 1 → 2"},
		{`{"a": null, "b": 1}`, `{"b": 1}`, "a: null → absent"},
		{`{"b": 1}`, `{"a": {}, "b": 1, "c": []}`, "a: absent → {}; c: absent → []"},
		{`{"a": ["x", "y"]}`, `{"a": ["y"]}`, `a[0]: "x" → "y"; a[1]: "y" → absent`},
		{`{"name": "kube-api-access-abcde"}`, `{"name": "kube-api-access-x2y4z"}`, ""},
	} {
		NewWithT(t).Expect(strings.Join(diffFields(raw(c.before), raw(c.after)), "; ")).To(Equal(c.want), c.before)
	}
}

func pod(uid types.UID, node string, changes ...func(*corev1.Pod)) corev1.Pod {
	p := corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: uid}, Spec: corev1.PodSpec{NodeName: node}}
	for _, change := range changes {
		change(&p)
	}
	return p
}

func daemonSet(updated int32) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{Name: "agent", UID: "agent"}, Status: appsv1.DaemonSetStatus{UpdatedNumberScheduled: updated},
	}
}

func TestWhatCountsAsAReplacedPod(t *testing.T) {
	terminating := func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }
	relabelled := func(p *corev1.Pod) { p.Labels = map[string]string{"hash": "2"} }
	before := newSnapshot(daemonSet(2), []corev1.Pod{pod("1", "a"), pod("2", "b"), pod("pending", "")}, nil)
	for name, c := range map[string]struct {
		after    []corev1.Pod
		replaced int
		diff     string
	}{
		"the same pods":             {[]corev1.Pod{pod("1", "a"), pod("2", "b")}, 0, ""},
		"a pod changed in place":    {[]corev1.Pod{pod("1", "a", relabelled), pod("2", "b")}, 0, ""},
		"a pod on a further node":   {[]corev1.Pod{pod("1", "a"), pod("2", "b"), pod("3", "c")}, 0, ""},
		"a pod that is gone":        {[]corev1.Pod{pod("1", "a")}, 1, ""},
		"a pod that is terminating": {[]corev1.Pod{pod("1", "a"), pod("2", "b", terminating)}, 1, ""},
		"an identical new pod":      {[]corev1.Pod{pod("1", "a"), pod("3", "b")}, 1, ""},
		"new pods that differ":      {[]corev1.Pod{pod("3", "a", relabelled), pod("4", "b", relabelled)}, 2, `metadata.labels.hash: absent → "2"`},
	} {
		g := NewWithT(t)
		e := effectOf(before, newSnapshot(daemonSet(2), c.after, nil))
		g.Expect(e).To(And(HaveField("Pods", 2), HaveField("Replaced", c.replaced)), name)
		g.Expect(strings.Join(e.PodDiff, "; ")).To(ContainSubstring(c.diff), name)
		g.Expect(len(e.PodDiff) > 0).To(Equal(c.diff != ""), name)
		g.Expect(needlessRestarts([]Swap{{DaemonSets: []Effect{e}}})).To(HaveLen(min(1, c.replaced)), name)
	}
}

func TestANewRevisionIsReportedButIsNoRestart(t *testing.T) {
	revision := func(name string, owner types.UID, data string) appsv1.ControllerRevision {
		owners := []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", UID: owner, Controller: new(true)}}
		return appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), OwnerReferences: owners}, Data: *raw(data)}
	}
	g := NewWithT(t)
	revisions := []appsv1.ControllerRevision{
		revision("older", "agent", `{"a": 0}`), revision("current", "agent", `{"a": 1}`),
		revision("new", "agent", `{"a": 2}`), revision("foreign", "other", `{"a": 3}`),
	}
	e := effectOf(newSnapshot(daemonSet(3), nil, revisions[:2]), newSnapshot(daemonSet(1), nil, revisions))
	g.Expect(e).To(Equal(Effect{Name: "agent", Outdated: 2, Revisions: []string{"new"}, RevisionDiff: []string{"a: 1 → 2"}}))
	g.Expect(e.hasChanges()).To(BeTrue())
	g.Expect(needlessRestarts([]Swap{{DaemonSets: []Effect{e}}})).To(BeEmpty())
}

func TestABrokenInvariantIsReportedOnce(t *testing.T) {
	const podsStay, budget = string(invariants.HealthyPodsStay), "availability-budget"
	for _, c := range []struct {
		inSpec, broken string
		want           bool
	}{
		{budget, budget, true},
		{budget, podsStay, false},
		{"", podsStay, true},
		{"", budget, false},
	} {
		specs := []results.Spec{{}, {Evidence: []results.Evidence{{Invariant: c.inSpec}}}}
		NewWithT(t).Expect(isReported(c.broken, specs)).To(Equal(c.want), "%+v", c)
	}
}

func TestTheSuccessionOfSubjects(t *testing.T) {
	const release = kubebin.ControllerManager
	target := func(name, group, apiServer string) *testenv.ResolvedTarget {
		subject, err := fixtures.InCluster(apiServer)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		subject.Profile().Name, subject.Profile().Upstream = name, name == release
		subject.Profile().Mapping.Kind.Group = group
		plane := kubebin.Set{Version: apiServer}
		return &testenv.ResolvedTarget{Subject: subject, ControlPlane: plane, Release: plane}
	}
	for name, c := range map[string]struct {
		next                 *testenv.ResolvedTarget
		apiServer, note, err string
	}{
		"the same release":        {next: target(release, "apps", "v1.32.3"), apiServer: "v1.32.3"},
		"the next minor release":  {next: target(release, "apps", "v1.33.4"), apiServer: "v1.33.4"},
		"a skipped minor release": {next: target(release, "apps", "v1.34.3"), apiServer: "v1.34.3", note: "skips a minor release"},
		"an older release":        {next: target(release, "apps", "v1.31.4"), err: "new is older than old"},
		"a subject of no release": {next: target("mine", "apps", "v1.31.4"), apiServer: "v1.32.3"},
		"another kind":            {next: target("kruise", "apps.kruise.io", "v1.32.3"), err: "can't take over"},
	} {
		g := NewWithT(t)
		var notes strings.Builder
		u := &upgrade{
			options: Options{Subjects: []string{"old", "new"}, Progress: &notes},
			targets: []*testenv.ResolvedTarget{target(release, "apps", "v1.32.3"), c.next},
		}
		err := u.checkSuccession(t.Context(), 1)
		if c.err != "" {
			g.Expect(err).To(And(MatchError(ContainSubstring(c.err)), Satisfy(usage.Is)), name)
			continue
		}
		g.Expect(c.next.ControlPlane.Version, err).To(Equal(c.apiServer), name)
		g.Expect(notes.String()).To(MatchRegexp(cmp.Or(c.note, "^$")), name)
	}
}

func TestWrongOptionsAreRejected(t *testing.T) {
	for _, o := range []Options{
		{Nodes: 0}, {Nodes: -1}, {Nodes: 100_001},
		{Nodes: 6, Target: testenv.Target{Cluster: cluster.Options{Type: cluster.Kind}}},
	} {
		o.Progress = io.Discard
		NewWithT(t).Expect(Run(t.Context(), o)).Error().To(Satisfy(usage.Is), "%+v", o)
	}
}

func TestTheBuiltInWorkloadParses(t *testing.T) {
	NewWithT(t).Expect(builtInWorkload()).To(And(HaveLen(3), HaveEach(HaveField("Spec.Template.Spec.Containers", HaveLen(1)))))
}

func TestTheSummaryEndsWithTheAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		outcome results.Outcome
		effect  Effect
		stop    *results.Stop
		code    int
		want    string
	}{
		"a new revision": {results.Pass, Effect{Pods: 2, Revisions: []string{"r"}, RevisionDiff: []string{"a: 1 → 2"}}, nil, 0,
			`In a, b:\n.*new revision differs.*a: 1 → 2.*\nPASS: 0 pods restarted needlessly and 2 revisions created`},
		"replaced pods": {results.Fail, Effect{Pods: 2, Replaced: 1}, nil, 1,
			`2 of 4 pods replaced.*\nFAIL: 2 pods restarted needlessly.* from old to new.*\n  ✗ a, b: .*hashes or matches it differently\nNext: `},
		"a cluster that failed": {results.Pass, Effect{}, &results.Stop{Cause: results.HarnessFailed, Message: "etcd exited"}, 3,
			`\nNO VERDICT.*stopped early: etcd exited.*Not judged, since no pod runs: a, b`},
	} {
		g := NewWithT(t)
		a, b := c.effect, c.effect
		a.Name, b.Name = "a", "b"
		report := &results.Report{Specs: []results.Spec{{Level: results.Core, Outcome: c.outcome}}, Stop: c.stop}
		report.Settings.Upgrade = []string{"old", "new"}
		r := &Result{Report: report, Steps: []StepResult{{Swaps: []Swap{{DaemonSets: []Effect{a, b}}}}}}
		report.Upgrade, report.Specs[0].ID = r.digest(), "upgrade/1/no-needless-restart"
		var summary strings.Builder
		g.Expect(r.WriteSummary(&summary)).To(Succeed())
		g.Expect(summary.String()).To(MatchRegexp("(?s)"+c.want), name)
		g.Expect(r.ExitCode()).To(Equal(c.code), name)
	}
}
