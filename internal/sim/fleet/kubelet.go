package fleet

import (
	"context"
	"net/netip"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/script"
)

// memory is what a kubelet knows of a pod that the API doesn't hold. Times are true times. The queue never hands
// one pod to two workers, so it needs no lock.
type memory struct {
	ip string
	// admitted is when the kubelet first saw the pod, and signalled when it first saw it being deleted.
	admitted, signalled time.Time
	// restartAt is when a crashed container's back-off ends.
	restartAt time.Time
	// superseded is the resourceVersion that the kubelet's last write replaced.
	superseded string
}

func (f *Fleet) remember(uid types.UID, now time.Time) *memory {
	f.mu.Lock()
	defer f.mu.Unlock()
	m := f.memories[uid]
	if m == nil {
		// Addresses come from 198.18.0.0/15, which is reserved for benchmarks. Nothing listens on them.
		f.addresses++
		n := f.addresses
		m = &memory{admitted: now, ip: netip.AddrFrom4([4]byte{198, 18 + byte(n>>16&1), byte(n >> 8), byte(n)}).String()}
		f.memories[uid] = m
	}
	return m
}

func (f *Fleet) forget(uid types.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	delete(f.memories, uid)
}

// syncPod takes a pod one step further. The watch event of that step brings the pod back for the next.
func (f *Fleet) syncPod(ctx context.Context, key string) (again time.Duration, err error) {
	item, found, err := f.pods.GetStore().GetByKey(key)
	if !found || !f.owns(key) {
		return 0, err
	}
	pod := item.(*corev1.Pod)
	if pod.Spec.NodeName == "" {
		return 0, f.schedule(ctx, key, pod)
	}
	k, err := f.kubeletOf(pod.Spec.NodeName)
	if k == nil {
		return 0, err
	}
	plan, own, err := script.Read[script.Pod](pod.Annotations)
	if err != nil {
		return 0, err
	} else if !own {
		plan = k.Pods
	}
	now := time.Now()
	m := f.remember(pod.UID, now)
	if m.superseded == pod.ResourceVersion {
		return 0, nil
	}

	var short corev1.ResourceName
	if reported(pod) == nothing {
		short = f.shortage(pod, k.node)
		if short != "" {
			plan.Fate = script.Fail
		}
	}
	next := decide(pod, plan, m, now)
	pods := f.client.CoreV1().Pods(pod.Namespace)
	switch {
	case next.remove:
		err = pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	case next.report != nothing:
		updated := *pod
		updated.Status = statusFor(pod, next.report, surroundings{k.node, m.ip, metav1.NewTime(k.clock(now))})
		if short != "" {
			updated.Status.Reason = "OutOf" + string(short)
		}
		err = f.report(ctx, &updated)
		if err == nil && next.report == crashed {
			m.restartAt = now.Add(backOff(restarts(pod)))
		}
	default:
		return next.wait, nil
	}
	if apierrors.IsNotFound(err) {
		f.forget(pod.UID)
		return 0, nil
	} else if err == nil {
		m.superseded = pod.ResourceVersion
	}
	return 0, err
}

// report leaves out the spec, which the API server would convert only to ignore it, and doesn't decode the reply.
func (f *Fleet) report(ctx context.Context, pod *corev1.Pod) error {
	return f.client.CoreV1().RESTClient().Put().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("status").
		Body(&corev1.Pod{ObjectMeta: pod.ObjectMeta, Status: pod.Status}).Do(ctx).Error()
}
