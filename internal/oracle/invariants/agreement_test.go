package invariants_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	. "github.com/rollcall/rollcall/internal/oracle/invariants"
)

// drawRandomWrites lets a subject write at random, each time with a barrier behind it that proves what it has seen.
func drawRandomWrites(t *rapid.T) *builder {
	strategy := rapid.SampledFrom([]objects.DaemonSetOption{
		objects.MaxUnavailable("1"), objects.MaxUnavailable("2"), objects.MaxUnavailable("34%"), objects.MaxSurge("1"), objects.MaxSurge("1"), objects.MaxSurge("50%"), objects.OnDelete(),
	})
	minReady := rapid.SampledFrom([]objects.DaemonSetOption{objects.MinReady(0), objects.MinReady(10 * time.Second)})
	nodeChange := rapid.SampledFrom([]objects.NodeOption{
		taint, objects.Untaint("t"), objects.Label("k", "v"), objects.Unlabel("k"), objects.Unlabel(objects.PoolLabel), objects.Clock(time.Minute), objects.Clock(-time.Minute),
	})
	nodes, made := rapid.IntRange(1, 4).Draw(t, "nodes"), 0
	p := withReadyPods(nodes, strategy.Draw(t, "strategy"), minReady.Draw(t, "minReadySeconds"), objects.Requiring(objects.Term("k", corev1.NodeSelectorOpDoesNotExist)))
	if rapid.IntRange(0, 3).Draw(t, "rolling") > 0 {
		p.spec(v2)
	}
	node := func() string { return fmt.Sprint("n", rapid.IntRange(0, nodes-1).Draw(t, "node")) }
	name := func() string {
		made++
		return fmt.Sprint("made", made)
	}
	withLivePod := func(do func(name string)) func() {
		return func() {
			live := slices.DeleteFunc(slices.Sorted(maps.Keys(p.pods)), func(name string) bool { return !daemonset.Live(p.pods[name]) })
			if len(live) > 0 {
				do(rapid.SampledFrom(live).Draw(t, "pod"))
			}
		}
	}
	creates := func() { p.barrier(); p.creates(name(), node()) }
	deletes := withLivePod(func(name string) { p.barrier(); p.deletes(name) })
	steps := []func(){
		creates, creates, deletes, deletes,
		withLivePod(func(name string) {
			p.barrier()
			p.request(history.Patch, history.Pods, "status", name)
			p.finishes(name)
		}),
		func() { p.spec(objects.Template(fmt.Sprint("v", p.version))) },
		func() { p.spec(strategy.Draw(t, "strategy"), minReady.Draw(t, "minReadySeconds")) },
		func() { p.node(node(), nodeChange.Draw(t, "change")) },
		func() { p.wait(time.Duration(rapid.IntRange(1, 12).Draw(t, "seconds")) * time.Second) },
		withLivePod(func(name string) {
			p.readyAt(name, true, p.now.Add(rapid.SampledFrom([]time.Duration{0, 0, time.Minute, -time.Minute}).Draw(t, "clock")))
		}),
		withLivePod(func(name string) { p.ready(name, false) }),
		withLivePod(func(name string) {
			p.add(history.Event{Stimulus: &history.Stimulus{Deletes: p.pods[name].UID}})
			p.terminates(name)
		}),
		func() {
			podName := name()
			p.add(history.Event{Stimulus: &history.Stimulus{Creates: podName}})
			p.addPod(podName, node(), "d")
		},
		func() {
			for _, name := range slices.Sorted(maps.Keys(p.pods)) {
				if p.pods[name].DeletionTimestamp != nil {
					p.removePod(name)
				}
			}
		},
		func() {
			n := rapid.Int32Range(int32(nodes)-1, int32(nodes))
			c := daemonset.Counts{Desired: n.Draw(t, "desired"), Current: n.Draw(t, "current"), Ready: n.Draw(t, "ready"), Available: n.Draw(t, "available")}
			c.Unavailable, c.Updated = c.Desired-c.Available, rapid.SampledFrom([]int32{0, c.Current}).Draw(t, "updated")
			p.reportsGeneration(c, rapid.Int64Range(1, p.ds.Generation).Draw(t, "generation"))
		},
	}
	for _, step := range rapid.SliceOfN(rapid.IntRange(0, len(steps)-1), 0, 25).Draw(t, "steps") {
		steps[step]()
	}
	p.barrier().Closing = true
	if rapid.IntRange(0, 9).Draw(t, "deleted") == 0 {
		p.change(history.Change{DaemonSet: p.ds.DeepCopy(), Gone: true})
		creates()
	}
	return p
}

// verdicts leaves out the times, since one checker goes by the requests and the other by their effects.
func verdicts(h history.History, condensed bool) (all []string) {
	h.Condensed = condensed
	for _, v := range Check(&h) {
		if v.Guarantee == StatusMatchesPods {
			v.Node = v.Message
		}
		all = append(all, string(v.Guarantee)+" "+v.Node)
	}
	return all
}

func TestBothCheckersAgreeOnASubjectThatIsCaughtUp(t *testing.T) {
	seen := map[Guarantee]bool{}
	rapid.Check(t, func(t *rapid.T) {
		for range 5 { // Some breaches need several steps in a row.
			h := drawRandomWrites(t).History
			if views, scan := verdicts(h, false), verdicts(h, true); !slices.Equal(views, scan) {
				t.Fatalf("for a spec: %q\nfor a benchmark: %q", views, scan)
			}
			for _, g := range broken(&h) {
				seen[g] = true
			}
		}
	})
	if len(seen) < 6 {
		t.Errorf("the histories break only %v", seen)
	}
}

func TestBothCheckersOnEdgeCases(t *testing.T) {
	unlabelled := func(name string, owner types.UID) *corev1.Pod {
		pod := objects.Pod(name, "n0")
		pod.UID, pod.OwnerReferences = types.UID(name), ownedBy(owner)
		return pod
	}
	cases := func() []historyCase {
		return []historyCase{
			{"a wrong count of scheduled pods", withReadyPods(4), func(p *builder) {
				p.reports(daemonset.Counts{Desired: 4, Current: 99, Updated: 4, Ready: 4, Available: 4})
				p.barrier().Closing = true
			}, breaks(StatusMatchesPods)},
			{"old pods that aren't available yet", withReadyPods(3), func(p *builder) {
				p.spec(v2, objects.MinReady(time.Hour))
				p.deletes("p0")
				p.deletes("p1")
			}, nil},
			{"a pod that the subject makes fail", withReadyPods(1), func(p *builder) { p.request(history.Patch, history.Pods, "status", "p0"); p.finishes("p0") }, breaks(HealthyPodsStay)},
			{"a pod that the subject releases", withReadyPods(1), func(p *builder) { p.releases("p0") }, breaks(HealthyPodsStay)},
			{"a pod with another owner", withReadyPods(1), func(p *builder) {
				p.request(history.Create, history.Pods, "", "a")
				p.lastRequest().Owners = []types.UID{"n0"}
				p.change(history.Change{Pod: unlabelled("a", "n0")})
			}, breaks(OwnObjectsOnly)},
			{"a duplicate without the template's labels", withReadyPods(1), func(p *builder) {
				p.request(history.Create, history.Pods, "", "a")
				p.change(history.Change{Pod: unlabelled("a", "d")})
			}, breaks(OnePodPerNode)},
			{"a pod lost during a rollout", withReadyPods(3), func(p *builder) { p.spec(v2); p.ready("p0", false); p.deletes("p1") }, nil},
			{"a third pod", withReadyPods(1, surge), func(p *builder) {
				p.spec(v2)
				p.creates("a", "n0")
				p.spec(objects.Template("v3"))
				p.creates("b", "n0")
			}, breaks(OnePodPerNode)},
		}
	}
	runCases(t, cases())
	condensed := cases()
	for _, c := range condensed {
		c.start.Condensed = true
	}
	runCases(t, condensed)
}

func TestOnlyOverlookedDeletionsMatchTheirSpec(t *testing.T) {
	ends := func(p *builder) { p.reports(daemonset.Counts{Desired: 3, Current: 3, Ready: 3, Available: 3}) }
	for name, c := range map[string]struct {
		before func(*builder)
		like   string
	}{
		"a deletion of the sync before": {func(p *builder) { p.deletes("p0"); ends(p) }, "faults/other-deletions-keep-budget"},
		"one of the same sync":          {func(p *builder) { p.deletes("p0") }, ""},
		"one that it has acted on":      {func(p *builder) { p.replaces("p0", "a"); ends(p) }, ""},
	} {
		p := withReadyPods(3)
		p.Condensed = true
		p.spec(v2)
		c.before(p)
		p.deletes("p1")
		if found := Check(&p.History); len(found) != 1 || found[0].Like != c.like {
			t.Errorf("%s: %+v", name, found)
		}
	}
}
