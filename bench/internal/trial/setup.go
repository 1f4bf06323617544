package trial

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/testenv"
)

// Given is the workload as it came.
func (t *T) Given() []*appsv1.DaemonSet { return t.order.Cluster.Sets }

// Own reports whether the workload is the user's.
func (t *T) Own() bool { return t.order.Cluster.Workload != nil }

// Sets is the workload, fit for this trial and not yet created.
func (t *T) Sets(options ...objects.SetOption) []*appsv1.DaemonSet {
	var sets []*appsv1.DaemonSet
	for _, ds := range t.Given() {
		sets = append(sets, t.Set(ds, options...))
	}
	return sets
}

// Set does the same for any DaemonSet.
func (t *T) Set(ds *appsv1.DaemonSet, options ...objects.SetOption) *appsv1.DaemonSet {
	ds = t.Adopt(ds, append(t.binding(), options...)...)
	t.Must(t.order.Cluster.Blame(ds.Name, t.Provide(t.ctx, ds)))
	return ds
}

func (t *T) binding() []objects.SetOption {
	if t.Scheduled() {
		return nil
	}
	return []objects.SetOption{bulk.BoundByFleet()}
}

// Change replaces one of the Fleet by a changed copy, and returns that. It writes nothing.
func (t *T) Change(index int, options ...objects.NodeOption) *corev1.Node {
	t.Fleet[index] = objects.Changed(t.Fleet[index], options...)
	return t.Fleet[index]
}

// present is the nodes of the Fleet that aren't nil.
func (t *T) present() []*corev1.Node {
	return slices.DeleteFunc(slices.Clone(t.Fleet), func(node *corev1.Node) bool { return node == nil })
}

// Populate makes the cluster's nodes those of the Fleet that aren't nil, and has the subject and the fleet prove that
// they have seen them.
func (t *T) Populate() {
	t.enter("writing the nodes")
	t.Must(t.Arrange(t.ctx, t.present()))
	t.enter("waiting for a canary")
	err := t.Canary(t.ctx, max(testenv.ResponseTimeout, t.Patience()), t.binding()...)
	if errors.Is(err, bulk.ErrStalled) {
		t.Blame("does not reconcile")
	}
	t.Must(err)
}

// Put creates or changes DaemonSets, all at once.
func (t *T) Put(sets []*appsv1.DaemonSet) { t.Must(bulk.Each(t.ctx, sets, t.PutSet)) }

// Deploy creates DaemonSets, and waits until they are at rest.
func (t *T) Deploy(sets []*appsv1.DaemonSet) {
	t.enter("bringing the DaemonSets up")
	waves := t.PutWaves(t.Predict(sets).Waves(), t.PatienceFor(sets))
	if !waves.Settled {
		t.Blame("does not converge")
	}
}

// PatienceFor allows for minReadySeconds, and for the pauses between a scheduler's tries.
func (t *T) PatienceFor(sets []*appsv1.DaemonSet) time.Duration {
	return t.Patience() + testenv.ResponseTimeout + 2*bulk.LongestWait(sets)
}

// Blame ends the run with a verdict against the subject, if it is the subject that has left the DaemonSets unfinished.
// Otherwise it ends only the trial.
func (t *T) Blame(how string) {
	t.skipIfClusterFailed()
	t.Must(t.testbed.ExplainShortfall(how, t.Driver))
}

func (t *T) skipIfClusterFailed() {
	if why, subjects := t.Shortfall(); !subjects && why != "" {
		t.outcome.ClusterFailed = true
		t.Skip("the cluster failed: %s", why)
	}
}

// Target is a node of the Fleet, by index and by name, and a DaemonSet that wants it.
type Target struct {
	Set   string
	Index int
	Node  string
}

// Pick draws up to n different nodes, for each DaemonSet in turn one on which its pod can run. Every subject gets the same.
func (t *T) Pick(sets []*appsv1.DaemonSet, n int) []Target {
	order, taken, cursors := t.random.Perm(len(t.Fleet)), map[int]bool{}, make([]int, len(sets))
	var picked []Target
	for before := -1; before < len(picked); {
		before = len(picked)
		for i, ds := range sets {
			for ; cursors[i] < len(order) && len(picked) < n; cursors[i]++ {
				if index := order[cursors[i]]; !taken[index] && t.Runs(ds, t.Fleet[index]) {
					taken[index], picked = true, append(picked, Target{ds.Name, index, t.Fleet[index].Name})
					break
				}
			}
		}
	}
	return picked
}

// Wants reports whether a node, which may be nil, should have a DaemonSet's pod.
func Wants(ds *appsv1.DaemonSet, node *corev1.Node) bool {
	fit, _ := daemonset.FitOf(&ds.Spec.Template.Spec, node)
	return fit == daemonset.Eligible
}

// PodOf returns a target's latest pod, or nil if it has had none.
func (t *T) PodOf(target Target) (pod *corev1.Pod) {
	t.Look(func(c *census.Census) {
		for _, p := range c.Sets[target.Set].On(target.Node).Ever {
			pod = p.Pod
		}
	})
	return pod
}

// Lodge creates a pod of no DaemonSet on each of the nodes, and waits until they run.
func (t *T) Lodge(prefix string, nodes []string, change func(*corev1.Pod)) []*corev1.Pod {
	pods, indexes := make([]*corev1.Pod, len(nodes)), make([]int, len(nodes))
	for i := range indexes {
		indexes[i] = i
	}
	t.Must(bulk.Each(t.ctx, indexes, func(ctx context.Context, i int) (err error) {
		pod := objects.Pod(fmt.Sprintf("%s-%d", prefix, i), nodes[i])
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		change(pod)
		pods[i], err = t.CreatePod(ctx, pod)
		return err
	}))
	if _, up := t.Until(t.Patience(), bulk.Remaining(pods, (*census.Pod).Up)); !up {
		t.Must(fmt.Errorf("the fleet did not start the %s pods", prefix))
	}
	return pods
}
