package trial

import (
	"errors"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// HasUserWorkload reports whether the DaemonSets come from --workload.
func (t *T) HasUserWorkload() bool { return t.params.Miniature.Workload != nil }

// Workload returns the DaemonSets to pass to Deploy, with the options applied: the user's, or one built-in DaemonSet for all nodes.
func (t *T) Workload(options ...objects.DaemonSetOption) []*appsv1.DaemonSet {
	return lists.Map(t.params.Miniature.DaemonSets, func(ds *appsv1.DaemonSet) *appsv1.DaemonSet { return t.prepare(ds, options) })
}

// NewDaemonSet returns an additional DaemonSet for all nodes, with the options applied. It is not yet created.
func (t *T) NewDaemonSet(name string, options ...objects.DaemonSetOption) *appsv1.DaemonSet {
	return t.prepare(bulk.NewDaemonSet(name), options)
}

func (t *T) prepare(ds *appsv1.DaemonSet, options []objects.DaemonSetOption) *appsv1.DaemonSet {
	ds = t.AdaptDaemonSet(ds, slices.Concat(t.binding, options)...)
	t.Must(t.params.Miniature.Workload.ExplainRejection(ds.Name, t.EnsureDependencies(t.ctx, ds)))
	return ds
}

// EditNode replaces Nodes[index] with a copy that has the options applied, and returns the copy. It doesn't write to the cluster.
func (t *T) EditNode(index int, options ...objects.NodeOption) *corev1.Node {
	t.Nodes[index] = objects.Changed(t.Nodes[index], options...)
	return t.Nodes[index]
}

func (t *T) existingNodes() []*corev1.Node { return lists.Without(t.Nodes, nil) }

// ApplyNodes makes the cluster's nodes match Nodes, and waits until a canary shows that the subject and the fleet have seen them.
func (t *T) ApplyNodes() {
	t.setPhase("writing the nodes")
	t.Must(t.SetNodes(t.ctx, t.existingNodes()))
	t.setPhase("waiting for a canary")
	err := t.RunCanary(t.ctx, t.Timeouts.canary, t.binding...)
	if errors.Is(err, bulk.ErrStalled) {
		t.FailSubject("does not reconcile")
	}
	t.Must(err)
}

// Deploy creates DaemonSets, and waits until they have settled. Call ApplyNodes first.
func (t *T) Deploy(daemonSets []*appsv1.DaemonSet) {
	t.setPhase("deploying the DaemonSets")
	timing := t.ApplyAndWait(t.Timeouts.Deploy(daemonSets), t.Predict(daemonSets).Waves()...)
	if !timing.Settled {
		t.FailSubject("does not converge")
	}
}

// Predict simulates scheduling the DaemonSets on the current Nodes.
func (t *T) Predict(daemonSets []*appsv1.DaemonSet) *placement.Forecast {
	return placement.NewWorkload(daemonSets).Predict(t.existingNodes())
}

// Eligible reports whether a node should have a DaemonSet's pod, by its labels and taints. It is false for a nil node.
func Eligible(ds *appsv1.DaemonSet, node *corev1.Node) bool {
	fit, _ := daemonset.FitOf(&ds.Spec.Template.Spec, node)
	return fit == daemonset.Eligible
}

// Schedulable reports whether a node is eligible for a DaemonSet of the workload, and the pod won't stay Pending there.
func (t *T) Schedulable(ds *appsv1.DaemonSet, node *corev1.Node) bool {
	return Eligible(ds, node) && t.forecast.Pending[node.Name][ds.Name] == ""
}

// HasRoomForPod reports whether a node has room for one more pod beside the workload's, if that requests nothing.
func (t *T) HasRoomForPod(node string) bool {
	return t.forecast.Fits(node, corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")})
}

// Target names a DaemonSet, and a node on which its pod is schedulable. Index is the node's index in T.Nodes.
type Target struct {
	DaemonSet, Node string
	Index           int
}

// PickTargets picks up to n distinct nodes at random, going round the DaemonSets. Every subject gets the same targets.
func (t *T) PickTargets(daemonSets []*appsv1.DaemonSet, n int) (targets []Target) {
	shuffled := t.random.Perm(len(t.Nodes))
	taken := map[int]bool{}
	cursors := make([]int, len(daemonSets))
	for before := -1; before < len(targets); {
		before = len(targets)
		for i, ds := range daemonSets {
			for ; cursors[i] < len(shuffled) && len(targets) < n; cursors[i]++ {
				if index := shuffled[cursors[i]]; !taken[index] && t.Schedulable(ds, t.Nodes[index]) {
					taken[index] = true
					targets = append(targets, Target{ds.Name, t.Nodes[index].Name, index})
					break
				}
			}
		}
	}
	return targets
}

// LatestPod returns the newest pod that a target has had, or nil. It is safe to call from any goroutine.
func (t *T) LatestPod(target Target) (pod *corev1.Pod) {
	t.WithCensus(func(c *census.Census) {
		for _, p := range c.DaemonSets[target.DaemonSet].OnNode(target.Node).AllPods {
			pod = p.Pod
		}
	})
	return pod
}

// RunPods creates a pod that belongs to no DaemonSet for each entry of nodes, and waits until all are Ready. The pods tolerate
// every taint, and their names start with prefix. edit adjusts each pod before it is created.
func (t *T) RunPods(prefix string, nodes []string, edit func(*corev1.Pod)) (pods []*corev1.Pod) {
	for i, node := range nodes {
		pod := objects.Pod(fmt.Sprintf("%s-%d", prefix, i), node)
		pod.Spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
		edit(pod)
		pods = append(pods, pod)
	}
	ForEach(t, pods, t.CreatePod)
	t.WaitForPods(pods, (*census.Pod).LiveAndReady, "the fleet did not start the "+prefix+" pods")
	return pods
}
