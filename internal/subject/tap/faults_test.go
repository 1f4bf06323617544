package tap_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

type driver struct {
	*WithT
	*tap.Tap
	direct, tapped typedcorev1.PodInterface
}

func (r driver) create(ctx context.Context, pods typedcorev1.PodInterface, name string) history.Version {
	pod, err := pods.Create(ctx, objects.Pod(name, "nowhere"), metav1.CreateOptions{})
	r.Expect(err).NotTo(HaveOccurred())
	return history.VersionOf(pod)
}

func (r driver) watch(ctx context.Context, from history.Version) <-chan watch.Event {
	events, err := r.tapped.Watch(ctx, metav1.ListOptions{ResourceVersion: fmt.Sprint(from)})
	r.Expect(err).NotTo(HaveOccurred())
	return events.ResultChan()
}

func named(name string) OmegaMatcher { return HaveField("Object.ObjectMeta.Name", name) }

func TestFaults(t *testing.T) {
	upstream, client := testcluster.Start(t)
	proxy, err := tap.Start(upstream, "127.0.0.1", io.Discard)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	defer func() { NewWithT(t).Expect(proxy.Close()).To(Succeed()) }()
	access := proxy.Access()
	config := &rest.Config{Host: access.URL, BearerToken: access.Token, TLSClientConfig: rest.TLSClientConfig{CAData: access.CA}, QPS: -1}
	config.ContentType = "application/vnd.kubernetes.protobuf"
	through := kubernetes.NewForConfigOrDie(config).CoreV1()
	driverFor := func(t *testing.T) (driver, context.Context) {
		return driver{NewWithT(t), proxy, client.CoreV1().Pods("default"), through.Pods("default")}, t.Context()
	}

	t.Run("writes", func(t *testing.T) {
		r, ctx := driverFor(t)
		for i, c := range []struct {
			effect tap.WriteFaultKind
			answer func(error) bool
			stored bool
		}{
			{tap.Reject, apierrors.IsForbidden, false}, {tap.Throttle, apierrors.IsTooManyRequests, false}, {tap.TimeOut, apierrors.IsTimeout, false},
			{tap.Conflict, apierrors.IsConflict, false}, {tap.LoseReply, apierrors.IsTimeout, true},
		} {
			name := func(n string) string { return fmt.Sprintf("%s-%d", n, i) }
			r.InjectWriteFault("default", tap.WriteFault{Kind: c.effect, Resource: history.Pods, Verb: history.Create, After: 1, Times: 1})
			r.InjectWriteFault("elsewhere", tap.WriteFault{Kind: tap.Reject, Resource: history.Pods})
			r.create(ctx, r.tapped, name("before"))
			sentinel := objects.Pod(name("spared"), "nowhere")
			sentinel.Labels = map[string]string{daemonset.SentinelLabel: ""}
			r.Expect(r.tapped.Create(ctx, sentinel, metav1.CreateOptions{})).Error().To(Succeed())
			err := through.RESTClient().Post().Namespace("default").Resource("pods").Body(objects.Pod(name("hit"), "nowhere")).MaxRetries(0).Do(ctx).Error()
			r.Expect(err).To(MatchError(c.answer, string(c.effect)))
			r.create(ctx, r.tapped, name("after"))
			_, err = r.direct.Get(ctx, name("hit"), metav1.GetOptions{})
			r.Expect(err == nil).To(Equal(c.stored), c.effect)
			taken, err := r.Drain(ctx, "default")
			r.Expect(taken[2].Request, err).To(And(HaveField("Fault", string(c.effect)), HaveField("Applied()", c.stored), HaveField("Unacknowledged", c.stored)))
			r.Expect(r.AwaitFaultedWrites(ctx, "default", i+1)).To(Equal(i + 1))
		}
	})
	t.Run("a fault matches a write by its effect", func(t *testing.T) {
		r, ctx := driverFor(t)
		apply := func(name string) error {
			pod := objects.Pod(name, "nowhere")
			pod.APIVersion, pod.Kind = "v1", "Pod"
			body, _ := json.Marshal(pod)
			_, err := r.tapped.Patch(ctx, name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "test"})
			return err
		}
		r.Expect(apply("applied")).To(Succeed())
		r.InjectWriteFault("default", tap.WriteFault{Kind: tap.Reject, Resource: history.Pods, Verb: history.Create})
		r.InjectWriteFault("default", tap.WriteFault{Kind: tap.Reject, Resource: history.Pods, Verb: history.Delete})
		defer r.ClearWriteFaults("default")
		r.Expect(apply("applied")).To(Succeed())
		r.Expect(apply("new")).To(MatchError(apierrors.IsForbidden, "refused"))
		r.Expect(r.tapped.DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})).To(MatchError(apierrors.IsForbidden, "refused"))
		effect := func(want history.Verb) OmegaMatcher { return HaveField("Request.Effect()", want) }
		r.Expect(r.Drain(ctx, "default")).To(HaveExactElements(effect(history.Create), effect(history.Update), effect(history.Create), effect(history.Delete)))
	})
	t.Run("a withheld write completes after the subject disconnects", func(t *testing.T) {
		r, ctx := driverFor(t)
		const writes = 20
		r.InjectWriteFault("default", tap.WriteFault{Kind: tap.WithholdReply, Resource: history.Pods, Times: writes})
		defer r.ClearWriteFaults("default")
		hits := r.AwaitFaultedWrites(ctx, "default", 0)
		for i := range writes {
			requestCtx, disconnect := context.WithCancel(ctx)
			go func() {
				r.AwaitFaultedWrites(ctx, "default", hits+i+1)
				disconnect()
			}()
			_, err := r.tapped.Create(requestCtx, objects.Pod(fmt.Sprint("withheld-", i), "nowhere"), metav1.CreateOptions{})
			r.Expect(err).To(MatchError(context.Canceled))
		}
		r.Expect(r.Drain(ctx, "default")).To(And(HaveLen(writes), HaveEach(HaveField("Request.Applied()", true))))
	})
	for _, encoding := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		t.Run("during stale lists, only the events after a streaming list are delayed, in "+encoding, func(t *testing.T) {
			r, ctx := driverFor(t)
			config := rest.CopyConfig(config)
			config.ContentType = encoding
			name := "streamed-" + path.Base(encoding)
			r.InjectWatchFault(tap.WatchFault{Kind: tap.StaleLists, Resource: history.Pods, Version: r.create(ctx, r.direct, name)})
			defer r.ResumeAll()
			events, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default").Watch(ctx, metav1.ListOptions{
				SendInitialEvents: new(true), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan, AllowWatchBookmarks: true, FieldSelector: "metadata.name=" + name,
			})
			r.Expect(err).NotTo(HaveOccurred())
			r.Expect([]watch.Event{<-events.ResultChan(), <-events.ResultChan()}).To(HaveExactElements(named(name), HaveField("Type", watch.Bookmark)))
			r.Expect(r.direct.Delete(ctx, name, *metav1.NewDeleteOptions(0))).To(Succeed())
			r.Consistently(events.ResultChan()).ShouldNot(Receive())
			r.InjectWatchFault(tap.WatchFault{Kind: tap.ResumeEvents, Resource: history.Pods})
			r.Expect(<-events.ResultChan()).NotTo(BeZero())
		})
	}
	for _, encoding := range []string{"application/json", "application/vnd.kubernetes.protobuf"} {
		t.Run("an event counts as delivered once it has left the tap, in "+encoding, func(t *testing.T) {
			r, ctx := driverFor(t)
			config := rest.CopyConfig(config)
			config.ContentType = encoding
			r.tapped = kubernetes.NewForConfigOrDie(config).CoreV1().Pods("default")
			r.TrackDelivery()
			name := "delivered-" + path.Base(encoding)
			events := r.watch(ctx, r.create(ctx, r.direct, name+"-before"))
			r.InjectWatchFault(tap.WatchFault{Kind: tap.DelayEvents, Resource: history.Pods})
			version := r.create(ctx, r.direct, name)
			briefly, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
			defer cancel()
			r.Expect(r.AwaitDelivery(briefly, history.Pods, version)).To(BeFalse())
			r.ResumeAll()
			r.Expect(r.AwaitDelivery(ctx, history.Pods, version)).To(BeTrue())
			r.InjectWatchFault(tap.WatchFault{Kind: tap.DelayEvents, Resource: history.Pods})
			defer r.ResumeAll()
			r.Expect(<-events).To(named(name))
		})
	}
	t.Run("a delay keeps the order and loses nothing", func(t *testing.T) {
		r, ctx := driverFor(t)
		from := r.create(ctx, r.direct, "a0")
		delayed := r.watch(ctx, from)
		r.Expect(r.InjectWatchFault(tap.WatchFault{Kind: tap.DelayEvents, Resource: history.Pods})).To(Equal(1))
		r.create(ctx, r.direct, "a1")
		r.create(ctx, r.tapped, "a2")
		r.Consistently(delayed).ShouldNot(Receive())
		r.InjectWatchFault(tap.WatchFault{Kind: tap.ResumeEvents, Resource: history.Pods})
		r.Expect([]watch.Event{<-delayed, <-delayed}).To(HaveExactElements(named("a1"), named("a2")))
	})
	t.Run("a closed watch can be restarted, and an expired one can't", func(t *testing.T) {
		r, ctx := driverFor(t)
		from := r.create(ctx, r.direct, "b0")
		closed := r.watch(ctx, from)
		r.InjectWatchFault(tap.WatchFault{Kind: tap.DelayEvents, Resource: history.Pods})
		missed := r.create(ctx, r.direct, "b1")
		r.InjectWatchFault(tap.WatchFault{Kind: tap.CloseWatches, Resource: history.Pods})
		r.Expect(<-closed).To(BeZero())
		r.Expect(<-r.watch(ctx, from)).To(named("b1"))

		r.InjectWatchFault(tap.WatchFault{Kind: tap.ExpireWatches, Resource: history.Pods, Version: missed})
		r.Expect(apierrors.FromObject((<-r.watch(ctx, from)).Object)).To(MatchError(apierrors.IsResourceExpired, "expired"))
		r.create(ctx, r.direct, "b2")
		r.Expect(<-r.watch(ctx, missed)).To(named("b2"))
	})
	t.Run("only a list with resourceVersion 0 is stale", func(t *testing.T) {
		r, ctx := driverFor(t)
		r.InjectWatchFault(tap.WatchFault{Kind: tap.StaleLists, Resource: history.Pods, Version: r.create(ctx, r.direct, "c0") - 1})
		defer r.ResumeAll()
		r.Expect(r.tapped.List(ctx, metav1.ListOptions{ResourceVersion: "0", FieldSelector: "metadata.name=c0"})).To(HaveField("Items", BeEmpty()))
		r.Expect(r.tapped.List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=c0"})).To(HaveField("Items", HaveLen(1)))
	})
}
