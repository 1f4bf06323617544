package tap

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// A subject loops if it creates objects of one kind, or changes one object, far more often than the pods that it has created explain.
// Too many pods are left to the spec, which knows its nodes.
const (
	objectsPerPod = 2
	// An object may be changed spareChanges times within changeWindow, and changesPerPod times more for each pod.
	spareChanges, changesPerPod, changeWindow = 150, 5, 5 * time.Second
)

// Loop is a subject's endless writing.
type Loop struct {
	Resource history.Resource
	// Effect is history.Create for objects that it creates again and again, and history.Update for one that it keeps changing.
	Effect history.Verb
	Writes int
	Took   time.Duration
	// Objects has the last few that it wrote.
	Objects []types.NamespacedName
}

// String completes a sentence that begins with "the subject".
func (l Loop) String() string {
	names := strings.Join(lists.Map(l.Objects, types.NamespacedName.String), ", ")
	took := l.Took.Round(100 * time.Millisecond)
	if l.Effect == history.Update {
		return fmt.Sprintf("loops: it has changed %s %s %d times in %v", l.Resource, names, l.Writes, took)
	}
	return fmt.Sprintf("loops: it has created %d %s in %v, the last being %s", l.Writes, l.Resource, took, names)
}

type loopDetector struct {
	mu          sync.Mutex
	byNamespace map[string]*loopWatch
}

// loopWatch counts the subject's writes in the namespaces of one spec.
type loopWatch struct {
	// found is nil once it has been called.
	found              func(Loop)
	spareObjects, pods int
	creates            map[history.Resource]*writeCount
	changes            map[types.UID]*writeCount
}

type writeCount struct {
	since   time.Time
	writes  int
	version history.Version
	last    []types.NamespacedName
}

// WatchForLoops calls found at most once, if the subject loops in the namespaces before stop is called. found must not block.
// spareObjects is how many objects of one kind the subject may need apart from those for its pods.
func (t *Tap) WatchForLoops(namespaces []string, spareObjects int, found func(Loop)) (stop func()) {
	d := &t.loops
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byNamespace == nil {
		d.byNamespace = map[string]*loopWatch{}
	}
	w := &loopWatch{found: found, spareObjects: spareObjects, creates: map[history.Resource]*writeCount{}, changes: map[types.UID]*writeCount{}}
	for _, namespace := range namespaces {
		d.byNamespace[namespace] = w
	}
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		for _, namespace := range namespaces {
			delete(d.byNamespace, namespace)
		}
	}
}

func (d *loopDetector) add(r *history.Request) {
	if name, _, _ := strings.Cut(string(r.Resource), "."); !r.Applied() || name == "events" {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	w := d.byNamespace[r.Namespace]
	if w == nil || w.found == nil {
		return
	}
	if count, limit := w.count(r); count != nil && count.writes > limit {
		w.found(Loop{Resource: r.Resource, Effect: r.Effect(), Writes: count.writes, Took: r.Answered.Sub(count.since), Objects: count.last})
		w.found = nil
	}
}

// count adds a write to the count that it belongs to, if any, and returns that with its limit.
func (w *loopWatch) count(r *history.Request) (_ *writeCount, limit int) {
	switch effect := r.Effect(); {
	case effect == history.Create && r.Resource == history.Pods:
		w.pods++
	case effect == history.Create:
		if w.creates[r.Resource] == nil {
			w.creates[r.Resource] = &writeCount{since: r.Answered}
		}
		return w.creates[r.Resource].add(r), w.spareObjects + objectsPerPod*w.pods
	case effect == history.Update:
		count := w.changes[r.UID]
		if count == nil || r.Answered.Sub(count.since) > changeWindow {
			count = &writeCount{since: r.Answered}
			w.changes[r.UID] = count
		}
		if r.Version != count.version { // A write that changes nothing gets no new version, and so causes no further event.
			return count.add(r), spareChanges + changesPerPod*w.pods
		}
	}
	return nil, 0
}

func (c *writeCount) add(r *history.Request) *writeCount {
	const named = 3
	c.writes, c.version = c.writes+1, r.Version
	c.last = lists.AppendUnique(c.last, types.NamespacedName{Namespace: r.Namespace, Name: r.Name})
	c.last = slices.Delete(c.last, 0, max(0, len(c.last)-named))
	return c
}
