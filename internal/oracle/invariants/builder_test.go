package invariants_test

import (
	"fmt"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// builder builds a history event by event. It acts as the API server, the kubelets, the spec and the subject.
type builder struct {
	history.History
	now     time.Time
	version history.Version
	ds      *appsv1.DaemonSet
	nodes   map[string]*corev1.Node
	pods    map[string]*corev1.Pod
}

// newBuilder begins with a DaemonSet and the nodes n0, n1 and so on, all known to the subject.
func newBuilder(nodes int, options ...objects.DaemonSetOption) *builder {
	p := &builder{now: time.Unix(1_800_000_000, 0), nodes: map[string]*corev1.Node{}, pods: map[string]*corev1.Pod{}}
	for i := range nodes {
		p.node(fmt.Sprint("n", i))
	}
	p.ds = objects.DaemonSet("d", "pool", options...)
	p.ds.UID = "d"
	p.Scope = &history.Scope{Namespace: "run-1", RunPrefix: "run-"}
	p.ds.Spec.Template.Labels[census.DaemonSetLabel] = "d"
	p.spec()
	p.barrier()
	return p
}

// withReadyPods is newBuilder with a Ready pod p0, p1 and so on for each node, and a status that says so.
func withReadyPods(nodes int, options ...objects.DaemonSetOption) *builder {
	p := newBuilder(nodes, options...)
	for i := range nodes {
		p.creates(fmt.Sprint("p", i), fmt.Sprint("n", i))
		p.ready(fmt.Sprint("p", i), true)
	}
	p.wait(time.Minute)
	n := int32(nodes)
	p.reports(daemonset.Counts{Desired: n, Current: n, Updated: n, Ready: n, Available: n})
	return p
}

func (p *builder) wait(d time.Duration) { p.now = p.now.Add(d) }

func (p *builder) add(event history.Event) {
	p.wait(time.Millisecond)
	event.At = p.now
	p.Events = append(p.Events, event)
}

func (p *builder) change(c history.Change) {
	p.version++
	c.Object().SetResourceVersion(strconv.FormatUint(uint64(p.version), 10))
	p.add(history.Event{Change: &c})
}

// request records a write of the subject's, whose effect is the next change.
func (p *builder) request(verb history.Verb, resource history.Resource, subresource, name string) {
	p.add(history.Event{Request: &history.Request{
		Namespace: "run-1", Owners: []types.UID{"d"}, Verb: verb, Resource: resource, Subresource: subresource, Name: name, UID: types.UID(name),
		Code: 200, Version: p.version + 1, Answered: p.now.Add(1500 * time.Microsecond),
	}})
}

// lastRequest returns the request that was just recorded, for the caller to change.
func (p *builder) lastRequest() *history.Request { return p.Events[len(p.Events)-1].Request }

func (p *builder) node(name string, options ...objects.NodeOption) {
	node := objects.Node(name, "fleet", "pool")
	if known := p.nodes[name]; known != nil {
		node = known.DeepCopy()
	}
	for _, option := range options {
		option(node)
	}
	node.UID = types.UID(name)
	p.nodes[name] = node
	p.change(history.Change{Node: node})
}

func (p *builder) spec(options ...objects.DaemonSetOption) {
	p.ds = p.ds.DeepCopy()
	p.ds.Generation++
	for _, option := range options {
		option(p.ds)
	}
	p.change(history.Change{DaemonSet: p.ds})
}

func (p *builder) barrier() *history.Barrier {
	b := &history.Barrier{Version: p.version, ResyncForced: p.now, DaemonSets: []types.UID{"d"}}
	p.add(history.Event{Barrier: b})
	return b
}

func (p *builder) reports(c daemonset.Counts) { p.reportsGeneration(c, p.ds.Generation) }

func (p *builder) reportsGeneration(c daemonset.Counts, generation int64) {
	p.request(history.Update, history.DaemonSets, "status", "d")
	p.ds = p.ds.DeepCopy()
	p.ds.Status = appsv1.DaemonSetStatus{
		ObservedGeneration: generation, DesiredNumberScheduled: c.Desired, CurrentNumberScheduled: c.Current, UpdatedNumberScheduled: c.Updated,
		NumberReady: c.Ready, NumberAvailable: c.Available, NumberUnavailable: c.Unavailable, NumberMisscheduled: c.Misscheduled,
	}
	p.change(history.Change{DaemonSet: p.ds})
}

func ownedBy(uid types.UID) []metav1.OwnerReference {
	return []metav1.OwnerReference{{UID: uid, Controller: new(true)}}
}

// addPod makes a pod of the present template that the subject had no part in.
func (p *builder) addPod(name, node string, owner types.UID) {
	pod := objects.Pod(name, node)
	pod.UID, pod.Labels = types.UID(name), p.ds.Spec.Template.Labels
	if owner != "" {
		pod.OwnerReferences = ownedBy(owner)
	}
	p.pods[name] = pod
	p.change(history.Change{Pod: pod})
}

func (p *builder) creates(name, node string) {
	p.request(history.Create, history.Pods, "", name)
	p.addPod(name, node, "d")
}

func (p *builder) edit(name string, change func(*corev1.Pod)) {
	pod := p.pods[name].DeepCopy()
	change(pod)
	p.pods[name] = pod
	p.change(history.Change{Pod: pod})
}

func (p *builder) ready(name string, is bool) { p.readyAt(name, is, p.now) }

func (p *builder) readyAt(name string, is bool, stamp time.Time) {
	p.edit(name, func(pod *corev1.Pod) {
		pod.Status = corev1.PodStatus{Phase: corev1.PodRunning}
		if is {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(stamp)}}
		}
	})
}

func (p *builder) finishes(name string) {
	p.edit(name, func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: corev1.PodFailed} })
}

func (p *builder) terminates(name string) {
	p.edit(name, func(pod *corev1.Pod) { pod.DeletionTimestamp = new(metav1.NewTime(p.now)) })
}

func (p *builder) deletes(name string) {
	p.request(history.Delete, history.Pods, "", name)
	p.terminates(name)
}

func (p *builder) releases(name string) {
	p.request(history.Patch, history.Pods, "", name)
	p.lastRequest().Owners = nil
	p.edit(name, func(pod *corev1.Pod) { pod.OwnerReferences = nil })
}

func (p *builder) removePod(name string) {
	p.change(history.Change{Gone: true, Pod: p.pods[name].DeepCopy()})
	delete(p.pods, name)
}

// replaces is a whole step of a rollout without surge, up to the new pod's creation.
func (p *builder) replaces(old, successor string) {
	node := p.pods[old].Spec.NodeName
	p.deletes(old)
	p.removePod(old)
	p.creates(successor, node)
}
