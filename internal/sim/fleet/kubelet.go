package fleet

import (
	"context"
	"net/http"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coordination "k8s.io/client-go/applyconfigurations/coordination/v1"
	meta "k8s.io/client-go/applyconfigurations/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sim/placement"
)

const leaseSeconds = 40

// kubelet is a node whose kubelet is running, and its simulated behaviour.
type kubelet struct {
	node *corev1.Node
	script.Node
}

// kubeletFor returns the kubelet of a node, or nil if the node is down, deleted or not the fleet's.
func (f *Fleet) kubeletFor(name string) (*kubelet, error) {
	item, found, err := f.nodes.GetStore().GetByKey(name)
	if !found || !f.simulates(name) {
		return nil, err
	}
	k := &kubelet{node: item.(*corev1.Node)}
	text := k.node.Annotations[script.Annotation]
	if known, found := f.scripts.Load(text); found {
		k.Node = known.(script.Node)
	} else if k.Node, _, err = script.Read[script.Node](k.node.Annotations); err != nil {
		return nil, err
	} else {
		f.scripts.Store(text, k.Node)
	}
	if k.KubeletStopped {
		return nil, nil
	}
	return k, nil
}

// clock converts a true time to the time on the node's clock, which may be skewed.
func (k *kubelet) clock(now time.Time) time.Time { return now.Add(k.Clock.Duration) }

// renewLease renews a node's lease with the time on the node's clock. The node owns the lease, so both are deleted together.
func (f *Fleet) renewLease(ctx context.Context, name string) (requeueAfter time.Duration, err error) {
	k, err := f.kubeletFor(name)
	if k == nil {
		return 0, err
	}
	lease := coordination.Lease(name, corev1.NamespaceNodeLease).
		WithLabels(map[string]string{f.options.Label: f.options.Name}).
		WithOwnerReferences(meta.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(name).WithUID(k.node.UID)).
		WithSpec(coordination.LeaseSpec().
			WithHolderIdentity(name).
			WithLeaseDurationSeconds(leaseSeconds).
			WithRenewTime(metav1.NewMicroTime(k.clock(time.Now()))))
	options := metav1.ApplyOptions{FieldManager: "rollcall-fleet", Force: true}
	_, err = f.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).Apply(ctx, lease, options)
	return f.options.LeaseInterval, err
}

// podRecord is what a kubelet remembers about a pod outside the API. Its times are true times, not those of the node's clock. It
// needs no lock, since the queue never gives one pod to two workers.
type podRecord struct {
	ip string
	// admitted is when the kubelet first saw the pod, and signalled when it first saw it being deleted.
	admitted, signalled time.Time
	// restartAt is when a crashed container's back-off ends.
	restartAt time.Time
	// replacedVersion is the resourceVersion that the kubelet's last write replaced. A cached pod with that version is stale.
	replacedVersion string
}

func (f *Fleet) recordFor(uid types.UID, now time.Time) *podRecord {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.records[uid] == nil {
		// Addresses come from 198.18.0.0/15, which is reserved for benchmarks. Nothing listens on them.
		f.podIPs++
		n := f.podIPs
		f.records[uid] = &podRecord{admitted: now, ip: netip.AddrFrom4([4]byte{198, 18 + byte(n>>16&1), byte(n >> 8), byte(n)}).String()}
	}
	return f.records[uid]
}

func (f *Fleet) forget(uid types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.records, uid)
}

// syncPod takes one action for a pod. The resulting watch event queues the pod again for the next action.
func (f *Fleet) syncPod(ctx context.Context, key string) (requeueAfter time.Duration, err error) {
	item, found, err := f.pods.GetStore().GetByKey(key)
	if !found || !f.ownsPod(key) {
		return 0, err
	}
	pod := item.(*corev1.Pod)
	if pod.Spec.NodeName == "" {
		return 0, f.schedule(ctx, key, pod)
	}
	k, err := f.kubeletFor(pod.Spec.NodeName)
	if k == nil || k.IgnoresPods {
		return 0, err
	}
	return f.syncBoundPod(ctx, pod, k)
}

func (f *Fleet) syncBoundPod(ctx context.Context, pod *corev1.Pod, k *kubelet) (requeueAfter time.Duration, err error) {
	behaviour, annotated, err := script.Read[script.Pod](pod.Annotations)
	if err != nil {
		return 0, err
	} else if !annotated {
		behaviour = k.Pods
	}
	now := time.Now()
	record := f.recordFor(pod.UID, now)
	if record.replacedVersion == pod.ResourceVersion {
		return 0, nil
	}

	var insufficient corev1.ResourceName
	if reportedState(pod) == unreported {
		insufficient = f.insufficientResource(pod, k.node)
		if insufficient != "" {
			behaviour.Behaviour = script.Fail
		}
	}
	next := decide(pod, behaviour, record, now)
	switch {
	case next.remove:
		options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}
		err = f.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options)
	case next.report != unreported:
		status := statusFor(pod, next.report, k.node, record.ip, metav1.NewTime(k.clock(now)))
		if insufficient != "" {
			status.Reason = "OutOf" + string(insufficient)
		}
		err = f.updateStatus(ctx, pod, status)
		if err == nil && next.report == crashed {
			record.restartAt = now.Add(backOff(pod))
		}
	default:
		return next.wait, nil
	}
	if apierrors.IsNotFound(err) {
		f.forget(pod.UID)
		return 0, nil
	} else if err == nil {
		record.replacedVersion = pod.ResourceVersion
	}
	return 0, err
}

// updateStatus writes a pod's status. To save CPU it omits the spec, which the API server ignores, and doesn't decode the reply.
func (f *Fleet) updateStatus(ctx context.Context, pod *corev1.Pod, status corev1.PodStatus) error {
	return f.writer.Send(ctx, http.MethodPut, &pod.ObjectMeta, "status", "Pod", &corev1.Pod{ObjectMeta: pod.ObjectMeta, Status: status})
}

// insufficientResource is the kubelet's admission check. It returns a resource of which the node has too little for the pod, or ""
// if the pod fits. Only a pod that bypassed the scheduler can fail. A kubelet ignores resources that its node doesn't list.
func (f *Fleet) insufficientResource(pod *corev1.Pod, node *corev1.Node) corev1.ResourceName {
	if pod.Spec.SchedulerName == SchedulerName && hasCondition(pod, corev1.PodScheduled) {
		return ""
	}
	items, _ := f.pods.GetIndexer().ByIndex(byNode, node.Name) // It fails only for an unknown index.
	var running []*corev1.Pod
	for _, item := range items {
		if other := item.(*corev1.Pod); reportedState(other) != unreported && reportedState(other) < exited {
			running = append(running, other)
		}
	}
	for _, name := range placement.InsufficientResources(placement.Requests(pod), node, running) {
		if _, listed := node.Status.Allocatable[name]; listed {
			return name
		}
	}
	return ""
}
