package harness

import (
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/tools/cache"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// WaitForEvent waits until the DaemonSet has an Event that matches, as kubectl describe shows them. The spec must need OwnCluster.
func (d *DaemonSet) WaitForEvent(what string, matches func(*corev1.Event) bool) {
	t := d.t
	t.mustNeed(OwnCluster)
	ctx, stop := context.WithCancel(t.ctx)
	defer stop()
	var mu sync.Mutex
	var events []*corev1.Event
	aboutThis := fields.OneTermEqualSelector("involvedObject.uid", string(d.uid))
	source := cache.NewListWatchFromClient(t.client.CoreV1().RESTClient(), "events", d.namespace, aboutThis)
	t.must(t.cache.listAndWatch(ctx, source, "", func(object metav1.Object, _ bool) {
		mu.Lock()
		defer mu.Unlock()
		events = append(events, object.(*corev1.Event))
		t.cache.wakeWaiter()
	}), "watching Events")
	t.WaitFor(what, func() error {
		mu.Lock()
		defer mu.Unlock()
		reasons := lists.Distinct(events, func(e *corev1.Event) string { return e.Reason })
		return ErrorUnless(slices.ContainsFunc(events, matches), "the DaemonSet's Events have the reasons %v", reasons)
	})
}
