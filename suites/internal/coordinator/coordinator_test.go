package coordinator

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/suites/internal/harness"
)

var anyCatalogue = rapid.Custom(func(t *rapid.T) []harness.Spec {
	phases := rapid.SliceOfN(rapid.SampledFrom([]harness.Phase{harness.Parallel, harness.Quiet, harness.SharedQuiet, harness.Serial}), 1, 20).Draw(t, "phases")
	var specs []harness.Spec
	for i, phase := range phases {
		kubelets := 0
		if phase == harness.Parallel {
			kubelets = rapid.IntRange(0, 4).Draw(t, "kubelets")
		}
		specs = append(specs, harness.Spec{ID: fmt.Sprint("area/", i), Phase: phase, RealNodes: kubelets, ExtraTimeout: time.Duration(rapid.IntRange(1, 9).Draw(t, "timers")) * time.Second})
	}
	return specs
})

func TestShardsAreEvenAndHoldEachSpecOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		catalogue := anyCatalogue.Draw(t, "catalogue")
		count := rapid.IntRange(1, len(catalogue)).Draw(t, "shards")
		seen := map[string]bool{}
		for i := range count {
			specs, err := plan(catalogue, Options{Shard: fmt.Sprintf("%d/%d", i+1, count)})
			if least := len(catalogue) / count; err != nil || len(specs) < least || len(specs) > least+1 {
				t.Fatalf("shard %d has %d specs: %v", i+1, len(specs), err)
			}
			for _, spec := range specs {
				if seen[spec.ID] {
					t.Fatalf("%s is in two shards", spec.ID)
				}
				seen[spec.ID] = true
			}
		}
		if len(seen) != len(catalogue) {
			t.Fatalf("the shards hold %d specs", len(seen))
		}
	})
}

func TestASlowSpecRunsOnlyOnRequest(t *testing.T) {
	catalogue := []harness.Spec{{ID: "a/quick"}, {ID: "a/slow", Slow: true}}
	for _, slow := range []bool{false, true} {
		if specs, err := plan(catalogue, Options{Slow: slow}); err != nil || len(specs) != 2 || (specs[1].skip == "") != slow {
			t.Errorf("with --slow=%v: %+v, %v", slow, specs, err)
		}
	}
}

// span is a stretch of a spec's run, in the fake time of synctest.
type span struct {
	spec     harness.Spec
	quiet    bool
	kubelets []string
	from, to time.Time
}

// simulate takes specs through their slots. Those that drop out end without ever asking for a quiet period.
func simulate(ctx context.Context, queue []planned, limit int, dropOut []bool) []span {
	var mu sync.Mutex
	var spans []span
	spend := func(spec harness.Spec, quiet bool, kubelets []string) {
		from := time.Now()
		time.Sleep(spec.ExtraTimeout)
		mu.Lock()
		defer mu.Unlock()
		spans = append(spans, span{spec, quiet, kubelets, from, time.Now()})
	}
	slots := newSlots(limits{active: limit, shared: limit}, []string{"a", "b", "c"})
	var working sync.WaitGroup
	for queue = slices.Clone(queue); len(queue) > 0; {
		i, slot, _ := slots.acquire(ctx, queue)
		p, drops := queue[i], dropOut[len(queue)-1]
		queue = slices.Delete(queue, i, i+1)
		spend := func(spec harness.Spec, quiet bool) { spend(spec, quiet, slot.kubelets) }
		working.Go(func() {
			defer slot.release()
			spend(p.Spec, false)
			if p.Phase == harness.Parallel || drops || slot.beginQuiet(ctx) != nil {
				return
			}
			spend(p.Spec, true)
			if slot.endQuiet(ctx) == nil {
				spend(p.Spec, false)
			}
		})
	}
	slots.markAllStarted()
	working.Wait()
	return spans
}

func TestNothingDisturbsAQuietPeriodOrALentNode(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		queue, _ := plan(anyCatalogue.Draw(rt, "catalogue"), Options{})
		slices.SortStableFunc(queue, startOrder)
		limit, dropOut := rapid.IntRange(1, 5).Draw(rt, "limit"), rapid.SliceOfN(rapid.Bool(), len(queue), len(queue)).Draw(rt, "dropOut")
		var spans []span
		synctest.Test(t, func(t *testing.T) { spans = simulate(t.Context(), queue, limit, dropOut) })
		for _, a := range spans {
			for _, b := range spans {
				overlap := a.spec.ID != b.spec.ID && a.from.Before(b.to) && b.from.Before(a.to)
				shared := a.quiet && b.quiet && a.spec.Phase == harness.SharedQuiet && b.spec.Phase == harness.SharedQuiet
				sameNode := slices.ContainsFunc(a.kubelets, func(node string) bool { return slices.Contains(b.kubelets, node) })
				if overlap && (a.quiet || a.spec.Phase == harness.Serial || sameNode) && !shared {
					rt.Fatalf("%+v overlaps %+v", a, b)
				}
			}
		}
	})
}

func TestSmallSpecsFillTheRealNodesThatLargeOnesLeave(t *testing.T) {
	var queue []planned
	for i, nodes := range []int{1, 1, 1, 2, 2, 2} {
		queue = append(queue, planned{Spec: harness.Spec{ID: fmt.Sprint("area/", i), RealNodes: nodes, ExtraTimeout: time.Second}})
	}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		simulate(t.Context(), queue, len(queue), make([]bool, len(queue)))
		if took := time.Since(began); took != 3*time.Second {
			t.Errorf("nine node-seconds on three nodes took %v", took)
		}
	})
}

func TestARerunHasTheFlagsThatDecideTheOutcome(t *testing.T) {
	o := Options{Strict: true, Parallel: 2, Focus: "a", Out: "run", Expect: map[string]string{"a/b.c": "keeps", "a/other": "deletes"}}
	o.Target.Controller = "my profile.yaml"
	const want = `rollcall conformance --controller 'my profile.yaml' --parallel 2 --expect a/b.c=keeps --strict --slow --focus '^a/b\.c$'`
	if got := o.rerunCommand(harness.Spec{ID: "a/b.c", Slow: true}); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
