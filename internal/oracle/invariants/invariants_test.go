package invariants_test

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	. "github.com/rollcall/rollcall/internal/oracle/invariants"
)

func broken(h *history.History) []Guarantee {
	var guarantees []Guarantee
	for _, v := range Check(h) {
		guarantees = append(guarantees, v.Guarantee)
	}
	return guarantees
}

type historyCase struct {
	name  string
	start *builder
	then  func(*builder)
	want  []Guarantee
}

func runCases(t *testing.T, cases []historyCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			c.then(c.start)
			if got := broken(&c.start.History); !slices.Equal(got, c.want) {
				t.Errorf("want %v, got %+v", c.want, Check(&c.start.History))
			}
		})
	}
}

func breaks(guarantees ...Guarantee) []Guarantee { return guarantees }

var (
	taint = objects.Taint("t", corev1.TaintEffectNoSchedule)
	v2    = objects.Template("v2")
	surge = objects.MaxSurge("1")
)

func TestCreates(t *testing.T) {
	runCases(t, []historyCase{
		{"for a node that was just tainted", newBuilder(1), func(p *builder) { p.node("n0", taint); p.creates("a", "n0") }, nil},
		{"after a barrier behind the taint", newBuilder(1), func(p *builder) { p.node("n0", taint); p.barrier(); p.creates("a", "n0") }, breaks(EligibleNodesOnly)},
		{"after a status that shows the taint", newBuilder(1), func(p *builder) {
			p.node("n0", taint)
			p.reports(daemonset.Counts{})
			p.creates("a", "n0")
		}, breaks(EligibleNodesOnly)},
		{"for a node that never existed", newBuilder(1), func(p *builder) { p.creates("a", "other") }, breaks(EligibleNodesOnly)},
		{"as the successor of a deleted node's old pod", withReadyPods(1, surge), func(p *builder) {
			p.change(history.Change{Gone: true, Node: p.nodes["n0"].DeepCopy()})
			p.spec(v2)
			p.barrier()
			p.creates("a", "n0")
		}, nil},
		{"for a deleted node whose old pod is gone", withReadyPods(1, surge), func(p *builder) {
			p.change(history.Change{Gone: true, Node: p.nodes["n0"].DeepCopy()})
			p.removePod("p0")
			p.spec(v2)
			p.barrier()
			p.creates("a", "n0")
		}, breaks(EligibleNodesOnly)},
		{"for no node in particular", newBuilder(1), func(p *builder) { p.creates("a", "") }, breaks(EligibleNodesOnly)},
		{"of a template that dropped the toleration", withReadyPods(1, surge), func(p *builder) {
			p.spec(v2, objects.Selecting("k", "v"))
			p.creates("a", "n0")
		}, breaks(EligibleNodesOnly)},
		{"twice, the second for 2 ms", newBuilder(1), func(p *builder) { p.creates("a", "n0"); p.creates("b", "n0"); p.deletes("b") }, breaks(OnePodPerNode)},
		{"twice, by server-side apply", newBuilder(1), func(p *builder) {
			for _, name := range []string{"a", "b"} {
				p.request(history.Patch, history.Pods, "", name)
				p.lastRequest().Code = 201
				p.addPod(name, "n0", "d")
			}
		}, breaks(OnePodPerNode)},
		{"beside a pod that it may not have seen", newBuilder(1), func(p *builder) { p.addPod("a", "n0", "d"); p.creates("b", "n0") }, nil},
		{"beside a pod that is still terminating", withReadyPods(1), func(p *builder) { p.terminates("p0"); p.creates("a", "n0") }, breaks(OnePodPerNode)},
		{"beside a finished pod", withReadyPods(1), func(p *builder) { p.terminates("p0"); p.finishes("p0"); p.creates("a", "n0") }, nil},
		{"a surge pod", withReadyPods(2, surge), func(p *builder) { p.spec(v2); p.creates("a", "n0") }, nil},
		{"a surge pod of the same template", withReadyPods(1, surge), func(p *builder) { p.creates("a", "n0") }, breaks(OnePodPerNode)},
		{"a third pod", withReadyPods(1, surge), func(p *builder) {
			p.spec(v2)
			p.creates("a", "n0")
			p.spec(objects.Template("v3"))
			p.creates("b", "n0")
		}, breaks(OnePodPerNode)},
		{"past the surge budget", withReadyPods(2, surge), func(p *builder) { p.spec(v2); p.creates("a", "n0"); p.creates("b", "n1") }, breaks(SurgeBudget)},
		{"past it, for an unready old pod", withReadyPods(2, surge), func(p *builder) {
			p.spec(v2)
			p.creates("a", "n0")
			p.ready("p1", false)
			p.creates("b", "n1")
		}, nil},
		{"for a DaemonSet that is known to be terminating", newBuilder(1), func(p *builder) {
			p.spec(func(ds *appsv1.DaemonSet) { ds.DeletionTimestamp = new(metav1.NewTime(p.now)) })
			p.barrier()
			p.creates("a", "n0")
		}, breaks(NothingWhileDeleting)},
		{"for a terminating DaemonSet that the barrier left out", newBuilder(1), func(p *builder) {
			p.spec(func(ds *appsv1.DaemonSet) { ds.DeletionTimestamp = new(metav1.NewTime(p.now)) })
			p.barrier().DaemonSets = nil
			p.creates("a", "n0")
		}, breaks(NothingWhileDeleting)},
		{"and whose sync may have slept after a 429", newBuilder(1), func(p *builder) {
			p.add(history.Event{Request: &history.Request{Verb: history.Create, Resource: history.Revisions, Code: 429}})
			p.spec(func(ds *appsv1.DaemonSet) { ds.DeletionTimestamp = new(metav1.NewTime(p.now)) })
			p.barrier().DaemonSets = nil
			p.creates("a", "n0")
		}, nil},
		{"without an owner", newBuilder(1), func(p *builder) {
			p.request(history.Create, history.Pods, "", "a")
			p.addPod("a", "n0", "")
		}, breaks(OwnObjectsOnly)},
	})
}

func TestDeletes(t *testing.T) {
	minReady := objects.MinReady(30 * time.Second)
	runCases(t, []historyCase{
		{"a healthy current pod", withReadyPods(1), func(p *builder) { p.deletes("p0") }, breaks(HealthyPodsStay)},
		{"by eviction", withReadyPods(1), func(p *builder) {
			p.request(history.Create, history.Pods, "eviction", "p0")
			p.terminates("p0")
		}, breaks(HealthyPodsStay)},
		{"by making it fail", withReadyPods(1), func(p *builder) { p.request(history.Patch, history.Pods, "status", "p0"); p.finishes("p0") }, breaks(HealthyPodsStay)},
		{"by releasing it", withReadyPods(1), func(p *builder) { p.releases("p0") }, breaks(HealthyPodsStay)},
		{"one that no longer matches is released", withReadyPods(1), func(p *builder) {
			p.edit("p0", func(pod *corev1.Pod) { pod.Labels = nil })
			p.releases("p0")
		}, nil},
		{"one that the spec is deleting too", withReadyPods(1), func(p *builder) {
			p.add(history.Event{Stimulus: &history.Stimulus{Deletes: "p0"}})
			p.deletes("p0")
		}, nil},
		{"one of two", withReadyPods(1), func(p *builder) { p.addPod("twin", "n0", "d"); p.deletes("p0") }, nil},
		{"one on a node that no longer matches", withReadyPods(1), func(p *builder) { p.node("n0", objects.Unlabel(objects.PoolLabel)); p.deletes("p0") }, nil},
		{"an old one under OnDelete", withReadyPods(1, objects.OnDelete()), func(p *builder) { p.spec(v2); p.deletes("p0") }, breaks(AvailabilityBudget)},
		{"one after another", withReadyPods(2), func(p *builder) { p.spec(v2); p.replaces("p1", "b"); p.ready("b", true); p.deletes("p0") }, nil},
		{"two at once", withReadyPods(3), func(p *builder) { p.spec(v2); p.deletes("p0"); p.deletes("p1") }, breaks(AvailabilityBudget)},
		{"before the new pod is Ready", withReadyPods(3), func(p *builder) { p.spec(v2); p.replaces("p0", "a"); p.deletes("p1") }, breaks(AvailabilityBudget)},
		{"an unready old pod past the budget", withReadyPods(3), func(p *builder) { p.spec(v2); p.deletes("p0"); p.ready("p1", false); p.deletes("p1") }, nil},
		{"just after another pod turned unready", withReadyPods(3), func(p *builder) { p.spec(v2); p.ready("p0", false); p.deletes("p1") }, nil},
		{"after reporting that", withReadyPods(3), func(p *builder) {
			p.spec(v2)
			p.ready("p0", false)
			p.reports(daemonset.Counts{Desired: 3, Current: 3, Ready: 2, Available: 2, Unavailable: 1})
			p.deletes("p1")
		}, breaks(AvailabilityBudget)},
		{"before minReadySeconds", withReadyPods(2, minReady), func(p *builder) {
			p.spec(v2)
			p.replaces("p0", "a")
			p.ready("a", true)
			p.wait(29 * time.Second)
			p.deletes("p1")
		}, breaks(AvailabilityBudget)},
		{"by a slow clock's timestamp", withReadyPods(2, minReady), func(p *builder) {
			p.node("n0", objects.Clock(-time.Minute))
			p.spec(v2)
			p.replaces("p0", "a")
			p.readyAt("a", true, p.now.Add(-time.Minute))
			p.deletes("p1")
		}, nil},
		{"by true time, with a fast clock", withReadyPods(2, minReady), func(p *builder) {
			p.node("n0", objects.Clock(time.Hour))
			p.spec(v2)
			p.replaces("p0", "a")
			p.readyAt("a", true, p.now.Add(time.Hour))
			p.wait(31 * time.Second)
			p.deletes("p1")
		}, nil},
		{"with surge, before the successor is Ready", withReadyPods(1, surge), func(p *builder) { p.spec(v2); p.creates("a", "n0"); p.deletes("p0") }, breaks(AvailabilityBudget)},
		{"with surge, after", withReadyPods(1, surge), func(p *builder) { p.spec(v2); p.creates("a", "n0"); p.ready("a", true); p.deletes("p0") }, nil},
		{"someone else's pod", newBuilder(1), func(p *builder) { p.addPod("a", "n0", "other"); p.deletes("a") }, breaks(OwnObjectsOnly)},
	})
}

func TestWhatTheSubjectCannotKnow(t *testing.T) {
	restarts := func(p *builder) { p.add(history.Event{Stimulus: &history.Stimulus{Restarts: true}}) }
	runCases(t, []historyCase{
		{"its create whose reply was lost", newBuilder(1), func(p *builder) {
			p.creates("a", "n0")
			p.Events[slices.IndexFunc(p.Events, func(e history.Event) bool { return e.Request != nil })].Request.Unacknowledged = true
			p.creates("b", "n0")
		}, nil},
		{"what its last process had seen", withReadyPods(1), func(p *builder) { p.barrier(); restarts(p); p.creates("a", "n0") }, nil},
		{"but it knows the writes of this one", newBuilder(1), func(p *builder) { restarts(p); p.creates("a", "n0"); p.creates("b", "n0") }, breaks(OnePodPerNode)},
		{"and all before a new barrier", withReadyPods(1), func(p *builder) { restarts(p); p.barrier(); p.creates("a", "n0") }, breaks(OnePodPerNode)},
	})
}

func TestAdoption(t *testing.T) {
	adopts := func(p *builder) {
		p.request(history.Patch, history.Pods, "", "a")
		p.edit("a", func(pod *corev1.Pod) { pod.OwnerReferences = ownedBy("d") })
	}
	runCases(t, []historyCase{
		{"of an orphan", newBuilder(1), func(p *builder) { p.addPod("a", "n0", ""); adopts(p) }, nil},
		{"of someone else's pod", newBuilder(1), func(p *builder) { p.addPod("a", "n0", "other"); adopts(p) }, breaks(OwnObjectsOnly)},
		{"binding someone else's pod", newBuilder(1), func(p *builder) {
			p.addPod("a", "", "other")
			p.request(history.Create, history.Pods, "binding", "a")
			p.edit("a", func(pod *corev1.Pod) { pod.Spec.NodeName = "n0" })
		}, breaks(OwnObjectsOnly)},
		{"of an orphan that doesn't match", newBuilder(1), func(p *builder) {
			p.addPod("a", "n0", "")
			p.edit("a", func(pod *corev1.Pod) { pod.Labels = nil })
			p.barrier()
			adopts(p)
		}, breaks(OwnObjectsOnly)},
	})
}

func TestStatus(t *testing.T) {
	closes := func(p *builder) { p.barrier().Closing = true }
	outside := func(p *builder) { p.node("n0", objects.Label("k", "v")) }
	affine := objects.Requiring(objects.Term("k", corev1.NodeSelectorOpDoesNotExist))
	runCases(t, []historyCase{
		{"right at the close", withReadyPods(2), closes, nil},
		{"stale at the close", withReadyPods(2), func(p *builder) { p.node("n0", taint); closes(p) }, breaks(StatusMatchesPods)},
		{"stale before the close", withReadyPods(2), func(p *builder) { p.node("n0", taint); p.barrier() }, nil},
		{"a kept pod counted as wanted", withReadyPods(1, affine), func(p *builder) { outside(p); closes(p) }, nil},
		{"a kept pod counted as misscheduled", withReadyPods(1, affine), func(p *builder) { outside(p); p.reports(daemonset.Counts{Misscheduled: 1}); closes(p) }, nil},
		{"a generation that goes back", withReadyPods(1), func(p *builder) {
			p.spec()
			p.reports(daemonset.Counts{})
			p.reportsGeneration(daemonset.Counts{}, 1)
		}, breaks(GenerationNeverBack)},
	})
}

func TestWithoutATap(t *testing.T) {
	untapped := func(then func(*builder)) func(*builder) {
		return func(p *builder) {
			then(p)
			p.Untapped, p.Events = true, slices.DeleteFunc(p.Events, func(e history.Event) bool { return e.Request != nil })
		}
	}
	runCases(t, []historyCase{
		{"two deletions at once", withReadyPods(3), untapped(func(p *builder) { p.spec(v2); p.deletes("p0"); p.deletes("p1") }), breaks(AvailabilityBudget)},
		{"a healthy pod deleted", withReadyPods(1), untapped(func(p *builder) { p.deletes("p0") }), breaks(HealthyPodsStay)},
		{"one that the spec deleted", withReadyPods(1), untapped(func(p *builder) {
			p.add(history.Event{Stimulus: &history.Stimulus{Deletes: "p0"}})
			p.terminates("p0")
		}), nil},
		{"a duplicate that the spec created", withReadyPods(1), untapped(func(p *builder) {
			p.add(history.Event{Stimulus: &history.Stimulus{Creates: "twin"}})
			p.addPod("twin", "n0", "d")
		}), nil},
	})
}

// The sample is Kubernetes 1.30.3 in rollout/budget-across-bad-templates.
func TestAStoredHistoryOfFormatVersion1(t *testing.T) {
	h, err := history.Load("testdata/v1" + history.Extension)
	if err != nil {
		t.Fatal(err)
	}
	if got := broken(h); !slices.Equal(got, breaks(AvailabilityBudget)) {
		t.Errorf("got %v", got)
	}
}

func TestEveryGuaranteeIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../../docs/invariants.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, g := range Guarantees() {
		if !strings.Contains(string(page), "| `"+string(g)+"` |") {
			t.Errorf("docs/invariants.md has no row for %s", g)
		}
	}
	if got, want := RequiringTap(), []string{"own-objects-only", "own-business-only"}; !slices.Equal(got, want) {
		t.Errorf("%v need the tap, want %v", got, want)
	}
}
