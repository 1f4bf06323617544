package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// ErrStalled is returned by a wait that made no progress within its timeout.
var ErrStalled = errors.New("no progress")

const (
	// sweepAfter is how long a wait makes no progress before the driver looks for pods that the subject withholds.
	sweepAfter = 2 * time.Second
	// podStartTimeout is how long a schedulable pod may stay unready before that counts as a failure of the cluster.
	podStartTimeout = 5 * time.Second
	// deletionTimeout is the timeout for the cluster to confirm deletions.
	deletionTimeout = time.Minute
)

// waiter is a call of Await in progress. It is updated after each event, so it knows exactly which event ended the wait.
type waiter struct {
	remaining func(*census.Census) int
	// lowest is the lowest value that remaining has returned, first at the time progressed.
	lowest     int
	progressed time.Time
	done       chan struct{}
}

func (w *waiter) update(c *census.Census, now time.Time) {
	if w.lowest == 0 {
		return
	}
	if remaining := w.remaining(c); remaining < w.lowest {
		w.lowest, w.progressed = remaining, now
		if remaining == 0 {
			close(w.done)
		}
	}
}

// Await waits until remaining returns 0, and returns the time of the event that brought it there. It returns ErrStalled if
// remaining reaches no new minimum within the timeout. So a slow subject is waited for, and a busy one that makes no progress is not.
// remaining is called after every event, and must be cheap.
func (d *Driver) Await(ctx context.Context, timeout time.Duration, remaining func(*census.Census) int) (time.Time, error) {
	w := &waiter{remaining: remaining, lowest: math.MaxInt, done: make(chan struct{})}
	d.WithCensus(func(c *census.Census) {
		w.update(c, time.Now())
		d.waiter = w
	})
	defer d.WithCensus(func(*census.Census) { d.waiter = nil })
	for {
		progressed, done := d.poll(w, timeout)
		if done {
			return progressed, nil
		}
		if time.Since(progressed) >= timeout {
			return time.Now(), ErrStalled
		}
		select {
		case <-w.done:
			return w.progressed, nil
		case <-time.After(min(sweepAfter, time.Until(progressed.Add(timeout)))):
		case <-d.watchFailed:
			return time.Now(), d.watchErr
		case <-ctx.Done():
			return time.Now(), context.Cause(ctx)
		}
	}
}

// poll returns the state of a wait. If the wait is making no progress, poll first checks whether it waits for unschedulable pods.
func (d *Driver) poll(w *waiter, timeout time.Duration) (progressed time.Time, done bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if idle := time.Since(w.progressed); idle >= min(sweepAfter, timeout) && w.lowest > 0 {
		d.pending.sweep()
		if idle >= timeout {
			d.pending.trustScheduler(d.Existing)
		}
		w.update(d.census, time.Now())
	}
	return w.progressed, w.lowest == 0
}

// Unsettled is an argument for Await. It returns 0 once every DaemonSet has settled: each eligible node has its current pod,
// unless that pod is unschedulable, and the status says so.
func (d *Driver) Unsettled(c *census.Census) int {
	return unsettled(maps.Values(c.DaemonSets), func(*census.DaemonSetState) []string { return d.history.Unreported })
}

// Unsettled is like Driver.Unsettled, for the given DaemonSets only. ignored returns the status fields that may be wrong.
func Unsettled(c *census.Census, daemonSets []*appsv1.DaemonSet, ignored func(*census.DaemonSetState) []string) int {
	counted := lists.Map(daemonSets, func(ds *appsv1.DaemonSet) *census.DaemonSetState { return c.DaemonSets[ds.Name] })
	return unsettled(slices.Values(counted), ignored)
}

func unsettled(daemonSets iter.Seq[*census.DaemonSetState], ignored func(*census.DaemonSetState) []string) (remaining int) {
	// An unschedulable pod may fit once another DaemonSet has made progress, so it counts until all have settled.
	settled := true
	for ds := range daemonSets {
		if !ds.Gone {
			remaining += ds.RemainingWork(ignored(ds))
			settled = settled && ds.Settled(ignored(ds))
		}
	}
	if settled {
		return 0
	}
	return remaining
}

// StatusErrors is an argument for Await. It returns 0 once the status of every DaemonSet matches its pods.
func (d *Driver) StatusErrors(c *census.Census) (total int) {
	for _, ds := range c.DaemonSets {
		if !ds.Gone {
			total += ds.StatusDistance(d.history.Unreported)
		}
	}
	return total
}

// PodsRemaining returns an argument for Await, which is 0 once all the pods have reached a state. The state must be permanent.
func PodsRemaining(pods []*corev1.Pod, reached func(*census.Pod) bool) func(*census.Census) int {
	return func(c *census.Census) int {
		for len(pods) > 0 && c.Pods[pods[0].UID] != nil && reached(c.Pods[pods[0].UID]) {
			pods = pods[1:]
		}
		return len(pods)
	}
}

// Gone reports whether a pod has been removed from the API server.
func Gone(pod *census.Pod) bool { return !pod.Gone.IsZero() }

// AwaitGone waits until a pod that the census has seen is gone. Unlike Await, it may be called by many goroutines at once.
func (d *Driver) AwaitGone(ctx context.Context, uid types.UID) error {
	var departure chan struct{}
	d.WithCensus(func(c *census.Census) {
		if !Gone(c.Pods[uid]) {
			departure = cmp.Or(d.departures[uid], make(chan struct{}))
			d.departures[uid] = departure
		}
	})
	if departure == nil {
		return nil
	}
	select {
	case <-departure:
		return nil
	case <-d.watchFailed:
		return d.watchErr
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ExplainUnsettled says why the DaemonSets have not settled, and whether the subject is at fault. The cluster is at fault for a pod that
// exists and could run, but doesn't start. Nobody is at fault for an unschedulable pod.
func (d *Driver) ExplainUnsettled() (why string, subjectAtFault bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(d.census.DaemonSets)) {
		ds := d.census.DaemonSets[name]
		if ds.Gone || ds.Settled(d.history.Unreported) {
			continue
		}
		stuck, misconfigured := d.unstartedPods(ds)
		switch {
		case stuck > 0:
			return fmt.Sprintf("%s has %s that the cluster did not schedule or start", name, spelling.Plural(stuck, "pod")), false
		case misconfigured != nil:
			why = fmt.Sprintf("the template of %s fits %s, but the scheduler rejects the pod %s: %s",
				name, misconfigured.Node, misconfigured.Name, misconfigured.Status.Conditions[0].Message)
		case ds.Done+ds.Blocked < ds.Desired || ds.Old+ds.Overdue > 0:
			why = fmt.Sprintf("%s has its one current pod on %d of %d nodes, and pods on %d that exclude it",
				name, ds.Done, ds.Desired, ds.Overdue)
		default:
			why = fmt.Sprintf("%s has %d Ready pods, but its status has %v", name, ds.Ready, daemonset.CountsOf(&ds.Status).Describe(d.history.Unreported))
		}
	}
	return why, why != ""
}

// unstartedPods counts the schedulable pods that have not become Ready in time. It also returns a pod, if there is one, that is
// unschedulable only because the subject built it differently from its template.
func (d *Driver) unstartedPods(ds *census.DaemonSetState) (stuck int, misconfigured *census.Pod) {
	for _, state := range ds.NodeStates() {
		for _, pod := range state.Pods {
			if !daemonset.Live(pod.Pod) || pod.LiveAndReady() || state.UnschedulableReason != "" {
				continue
			}
			isMisconfigured := d.pending.misconfigured(pod)
			if isMisconfigured && state.Fit == daemonset.Eligible && state.Ready == 0 {
				misconfigured = pod
			} else if !isMisconfigured && time.Since(pod.Created) > podStartTimeout {
				stuck++
			}
		}
	}
	return stuck, misconfigured
}
