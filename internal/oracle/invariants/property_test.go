package invariants_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	. "github.com/rollcall/rollcall/internal/oracle/invariants"
)

// staleController is a correct controller whose view is a snapshot, refreshed at random, plus its own writes.
type staleController struct {
	*builder
	budget   int
	template string
	tainted  map[string]bool
	seen     map[string]*corev1.Pod
	made     int
}

func (l *staleController) refresh() {
	l.template, l.seen, l.tainted = daemonset.CurrentTemplate(l.ds), maps.Clone(l.pods), map[string]bool{}
	for name, node := range l.nodes {
		l.tainted[name] = len(node.Spec.Taints) > 0
	}
}

func (l *staleController) seenOn(node string) *corev1.Pod {
	for _, pod := range l.seen {
		if pod.Spec.NodeName == node {
			return pod
		}
	}
	return nil
}

func (l *staleController) act(node string) {
	down := 0
	for name, tainted := range l.tainted {
		if pod := l.seenOn(name); !tainted && (pod == nil || !daemonset.Live(pod) || !daemonset.Ready(pod)) {
			down++
		}
	}
	switch pod := l.seenOn(node); {
	case l.tainted[node]:
	case pod == nil && l.template == daemonset.CurrentTemplate(l.ds):
		l.made++
		name := fmt.Sprint("made", l.made)
		l.creates(name, node)
		l.seen[name] = l.pods[name]
	case pod != nil && l.pods[pod.Name] != nil && daemonset.Live(pod) && daemonset.TemplateOf(pod) != l.template && (down < l.budget || !daemonset.Ready(pod)):
		l.deletes(pod.Name)
		l.seen[pod.Name] = l.pods[pod.Name]
	}
}

// drawStaleController changes the template only while the subject is caught up, if onlyWhenIdle is set, as benchmarks do.
func drawStaleController(t *rapid.T, onlyWhenIdle bool) *staleController {
	nodes, budget := rapid.IntRange(1, 4).Draw(t, "nodes"), rapid.IntRange(1, 2).Draw(t, "budget")
	l := &staleController{builder: withReadyPods(nodes, objects.MaxUnavailable(fmt.Sprint(budget))), budget: budget}
	l.refresh()
	for range rapid.IntRange(0, 60).Draw(t, "steps") {
		node := fmt.Sprint("n", rapid.IntRange(0, nodes-1).Draw(t, "node"))
		switch step := rapid.IntRange(0, 9).Draw(t, "step"); step {
		case 0:
			l.spec(objects.Template(fmt.Sprint("v", l.version)))
			if onlyWhenIdle {
				l.refresh()
			}
		case 1:
			l.node(node, rapid.SampledFrom([]objects.NodeOption{taint, objects.Untaint("t")}).Draw(t, "taint"))
		case 2, 3, 4:
			for _, name := range slices.Sorted(maps.Keys(l.pods)) {
				if pod := l.pods[name]; pod.Spec.NodeName == node && pod.DeletionTimestamp != nil {
					l.removePod(name)
				} else if pod.Spec.NodeName == node {
					l.ready(name, step != 2)
				}
			}
		case 5:
			l.refresh()
			if rapid.Bool().Draw(t, "barrier") {
				l.barrier()
			}
		default:
			l.act(node)
		}
	}
	return l
}

func maybeUntapped(t *rapid.T, h history.History) *history.History {
	h.Untapped = rapid.Bool().Draw(t, "untapped")
	if h.Untapped {
		h.Events = slices.DeleteFunc(h.Events, func(e history.Event) bool { return e.Request != nil })
	}
	return &h
}

func TestACorrectControllerWithAStaleViewIsNeverBlamed(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if found := Check(maybeUntapped(t, drawStaleController(t, false).History)); len(found) > 0 {
			t.Fatalf("%+v", found)
		}
	})
}

func TestAStaleViewIsNotBlamedInABenchmarkEither(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		h := maybeUntapped(t, drawStaleController(t, true).History)
		h.Condensed = true
		if found := Check(h); len(found) > 0 {
			t.Fatalf("%+v", found)
		}
	})
}

func TestAWrongCreateAfterABarrierIsAlwaysFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawStaleController(t, false)
		l.barrier()
		l.creates("first", "n0")
		l.creates("second", "n0")
		if found := Check(maybeUntapped(t, l.History)); len(found) == 0 || found[len(found)-1].Node != "n0" {
			t.Fatalf("%+v", found)
		}
	})
}

// Watches deliver independently, so the order in which changes were seen must not matter.
func TestTheVerdictFollowsVersionsAndNotArrival(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		l := drawStaleController(t, false)
		l.creates("extra", "n0")
		shuffled := history.History{Events: rapid.Permutation(l.Events).Draw(t, "order")}
		if want, got := broken(&l.History), broken(&shuffled); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
