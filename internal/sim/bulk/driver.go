// Package bulk creates, changes and deletes simulated nodes and DaemonSets by the thousand. It records its writes and the watch
// events as a condensed history, and keeps a census that callers can wait on.
package bulk

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/kubeapi"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// workers is the number of concurrent calls that ForEach makes.
const workers = 16

// Cluster is a cluster with a fleet. Its simulated nodes outlive each Driver, so that the next Driver can reuse them.
type Cluster struct {
	// Name is the name of the fleet.
	Name    string
	Client  kubernetes.Interface
	Dynamic dynamic.Interface
	// Watcher, if set, takes Client's place for the watch of pods.
	Watcher kubernetes.Interface
	Mapping workload.Mapping
	// Existing is true for an existing cluster, which rollcall didn't create.
	Existing bool
	// TopologyKeys lists the topology labels that simulated nodes keep on an existing cluster.
	TopologyKeys []string
	// SharedNamespace, if set, exists already and serves one Driver after another. Otherwise each gets a new one.
	SharedNamespace string
	// Seed, if set, creates nodes or pods faster than the API server can. It may return errors.ErrUnsupported.
	Seed func(context.Context, []runtime.Object) error

	nodesMu    sync.Mutex
	nodes      map[string]*corev1.Node
	namespaces int
}

// Driver writes and watches the objects of one namespace, and the cluster's simulated nodes.
type Driver struct {
	*Cluster
	Namespace   string
	workloads   workload.Client
	stopWatches func()
	canaries    int

	mu      sync.Mutex
	history history.History
	// packed holds the events before those in history: see PackHistory.
	packed     []history.Packed
	census     *census.Census
	pending    *pendingTracker
	lastChange time.Time
	waiter     *waiter
	// departures has a channel for each pod that AwaitGone waits for.
	departures map[types.UID]chan struct{}
	// podLabels has the labels that the condensed pods of one DaemonSet and template share.
	podLabels map[[2]string]map[string]string
	// watchFailed is closed when a watch can't be resumed. watchErr then holds the cause.
	watchFailed chan struct{}
	watchErr    error
}

// NewDriver creates a namespace, and returns a Driver that watches it until Close. name names the history.
func (c *Cluster) NewDriver(ctx context.Context, name string) (*Driver, error) {
	if c.nodes == nil {
		c.nodes = map[string]*corev1.Node{}
	}
	c.namespaces++
	d := &Driver{Cluster: c, Namespace: fmt.Sprintf("%s-%d", c.Name, c.namespaces), census: census.New(), watchFailed: make(chan struct{})}
	d.Namespace = cmp.Or(c.SharedNamespace, d.Namespace)
	d.podLabels, d.departures = map[[2]string]map[string]string{}, map[types.UID]chan struct{}{}
	d.pending = newPendingTracker(d.census, d.Namespace)
	d.history = history.History{Name: name, Condensed: true, Untapped: true, Unreported: c.Mapping.Unreported()}
	d.workloads = c.Mapping.Client(c.Dynamic, d.Namespace)
	if c.SharedNamespace == "" {
		if _, err := c.Client.CoreV1().Namespaces().Create(ctx, objects.Namespace(d.Namespace, c.Name), metav1.CreateOptions{}); err != nil {
			return nil, fmt.Errorf("creating a namespace: %w", err)
		}
	}
	if err := d.ensureServiceAccount(ctx, "default"); err != nil {
		return nil, err
	}
	for _, node := range c.nodes {
		d.record(history.Event{Change: &history.Change{Node: node}})
	}
	return d, d.Watch(ctx)
}

// Close stops the watches. It deletes nothing.
func (d *Driver) Close() { d.stopWatches() }

func (d *Driver) record(e history.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.apply(e, nil)
}

// recordPod records the condensed state of a pod, preceded by a stimulus if the scheduler is preempting the pod.
func (d *Driver) recordPod(pod *corev1.Pod, gone bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.pending.preempted(pod, gone) {
		d.apply(history.Event{Stimulus: &history.Stimulus{Text: "lets the scheduler preempt pod " + pod.Name, Deletes: pod.UID}}, nil)
	}
	d.apply(history.Event{Change: &history.Change{Pod: d.condense(pod), Gone: gone}}, pod)
	if departure := d.departures[pod.UID]; gone && departure != nil {
		close(departure)
		delete(d.departures, pod.UID)
	}
}

// apply timestamps an event, and feeds it to the history, the census and the waiter. For a pod event, full is the pod before it was
// condensed. The caller must hold d.mu.
func (d *Driver) apply(e history.Event, full *corev1.Pod) {
	e.At = time.Now()
	d.history.Events = append(d.history.Events, e)
	d.census.Apply(e)
	if e.Change != nil {
		d.lastChange = e.At
		d.pending.apply(e.Change, full)
	}
	if d.waiter != nil {
		d.waiter.update(d.census, e.At)
	}
}

// RecordStimulus adds to the history an action that rollcall is about to take.
func (d *Driver) RecordStimulus(s history.Stimulus) { d.record(history.Event{Stimulus: &s}) }

// WithCensus calls read with the census. No event is processed until read returns, and read must not call a Driver method that takes the lock.
func (d *Driver) WithCensus(read func(*census.Census)) {
	d.mu.Lock()
	defer d.mu.Unlock()
	read(d.census)
}

// LastChange returns the time at which an object was last written or seen to change.
func (d *Driver) LastChange() time.Time {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lastChange
}

// History returns the events recorded so far, oldest first.
func (d *Driver) History() *history.History {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.packed) > 0 {
		d.history.Events, d.packed = append(lists.FlatMap(d.packed, history.Packed.Unpack), d.history.Events...), nil
	}
	h := d.history
	h.Events = slices.Clip(h.Events)
	return &h
}

// PackHistory compresses the events so far, until History is next called. A long run calls it now and then, to keep its memory level.
func (d *Driver) PackHistory() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.packed, d.history.Events = append(d.packed, history.Pack(d.history.Events)), nil
}

// ForEach calls do for each item, several at a time, and stops at the first error.
func ForEach[Item any](ctx context.Context, items []Item, do func(context.Context, Item) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	workqueue.ParallelizeUntil(ctx, workers, len(items), func(i int) {
		if err := do(ctx, items[i]); err != nil {
			cancel(err)
		}
	})
	return context.Cause(ctx)
}

// ConfirmObjects returns an error if someone else has deleted the namespace, or a node or DaemonSet that the driver created. The
// census follows what the driver sent, so it would blame the subject for such a loss.
func (d *Driver) ConfirmObjects(ctx context.Context) error {
	if err := objects.ConfirmNamespace(ctx, d.Client, d.Namespace); err != nil {
		return err
	}
	missing := map[string]bool{}
	d.nodesMu.Lock()
	for name := range d.nodes {
		missing["node "+name] = true
	}
	d.nodesMu.Unlock()
	for _, event := range d.History().Events {
		if c := event.Change; c != nil && c.DaemonSet != nil && c.DaemonSet.UID == "" { // Only what the driver sent has no UID.
			missing["DaemonSet "+c.DaemonSet.Name] = !c.Gone
		}
	}

	owned := metav1.ListOptions{LabelSelector: objects.FleetLabel + "=" + d.Name}
	err := kubeapi.Paged(d.Client.CoreV1().Nodes().List).EachListItem(ctx, owned, func(node runtime.Object) error {
		delete(missing, "node "+node.(*corev1.Node).Name)
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing the run's nodes: %w", err)
	}
	daemonSets, err := d.workloads.Raw().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing the run's DaemonSets: %w", err)
	}
	for _, ds := range daemonSets.Items {
		if ds.GetDeletionTimestamp() == nil {
			delete(missing, "DaemonSet "+ds.GetName())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if missing[name] {
			return fmt.Errorf("the run's %s is missing, %w", name, objects.ErrLost)
		}
	}
	return nil
}
