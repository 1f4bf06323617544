// Package bulk drives fleet nodes and DaemonSets by the thousand. It records what it does and sees as a condensed
// history, and keeps a census to wait on.
package bulk

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// workers is how many writes are under way at once when there are many to do.
const workers = 16

// Site is a cluster to work on. Its nodes outlast a rig.
type Site struct {
	// Name is the fleet's.
	Name    string
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	Mapping workload.Mapping
	// Guest is true on someone else's cluster.
	Guest bool
	// Topology is the topology labels that a guest's nodes keep.
	Topology []string

	mu         sync.Mutex
	nodes      map[string]*corev1.Node
	namespaces int
}

// Driver is one namespace on a site.
type Driver struct {
	*Site
	Namespace string
	workloads workload.Client
	// unwatch ends the watches.
	unwatch  func()
	canaries int

	mu       sync.Mutex
	history  history.History
	census   *census.Census
	blocking *blocking
	// changed is when a watch last showed something.
	changed time.Time
	waiter  *waiter
	// broken is closed when a watch has ended, for the reason in breakage.
	broken   chan struct{}
	breakage error
}

// Open makes a namespace and watches it, until Close. The history gets the name.
func (s *Site) Open(ctx context.Context, name string) (*Driver, error) {
	s.namespaces++
	r := &Driver{Site: s, Namespace: fmt.Sprintf("%s-%d", s.Name, s.namespaces), census: census.New(), broken: make(chan struct{})}
	r.blocking = newBlocking(r.census)
	r.history = history.History{Name: name, Condensed: true, Untapped: true, Unreported: s.Mapping.Unreported()}
	r.workloads = s.Mapping.Client(s.Dynamic, r.Namespace)
	if _, err := s.Client.CoreV1().Namespaces().Create(ctx, objects.Namespace(r.Namespace, s.Name), metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("creating a namespace: %w", err)
	}
	if err := r.provideAccount(ctx, "default"); err != nil {
		return nil, err
	}
	for _, node := range s.nodes {
		r.record(history.Event{Change: &history.Change{Node: node}})
	}
	return r, r.Watch(ctx)
}

// Close ends the watches. The objects stay.
func (r *Driver) Close() { r.unwatch() }

// record stamps an event with the present time.
func (r *Driver) record(e history.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.apply(e, nil)
}

// recordPod records a pod's state, condensed.
func (r *Driver) recordPod(pod *corev1.Pod, gone bool) {
	change := &history.Change{Pod: condense(pod), Gone: gone}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.blocking.preempted(pod, gone) {
		r.apply(history.Event{Stimulus: &history.Stimulus{Text: "lets the scheduler preempt pod " + pod.Name, Deletes: pod.UID}}, nil)
	}
	r.apply(history.Event{Change: change}, pod)
}

// apply needs the lock. For a pod's change, full is the pod before it was condensed.
func (r *Driver) apply(e history.Event, full *corev1.Pod) {
	e.At = time.Now()
	r.history.Events = append(r.history.Events, e)
	r.census.Apply(e)
	if e.Change != nil {
		r.changed = e.At
		r.blocking.apply(e.Change, full, r.Namespace)
	}
	if r.waiter != nil {
		r.waiter.look(r.census, e.At)
	}
}

// Narrate records what is about to be done.
func (r *Driver) Narrate(stimulus history.Stimulus) { r.record(history.Event{Stimulus: &stimulus}) }

// Look lends the census, which stands still meanwhile.
func (r *Driver) Look(at func(*census.Census)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	at(r.census)
}

// Changed is when an object last changed.
func (r *Driver) Changed() time.Time {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.changed
}

// History is the record so far, in the order of time.
func (r *Driver) History() *history.History {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history
	h.Events = slices.Clip(h.Events)
	return &h
}

// Each does something to many items, several at a time, and stops at the first error.
func Each[Item any](ctx context.Context, items []Item, do func(context.Context, Item) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range workers {
		group.Go(func() (err error) {
			for i := next.Add(1) - 1; i < int64(len(items)) && err == nil; i = next.Add(1) - 1 {
				err = cmp.Or(do(ctx, items[i]), ctx.Err())
			}
			return err
		})
	}
	return group.Wait()
}
