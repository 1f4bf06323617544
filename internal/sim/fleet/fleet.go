// Package fleet plays the kubelets of simulated nodes, as the scripts on those nodes and their pods say.
//
// However many nodes there are, it has two watches, one queue and a fixed number of goroutines.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sim/placement"
)

// Scheduler is the schedulerName of the pods that a fleet binds itself.
const Scheduler = "rollcall-fleet"

const (
	workers = 16
	byNode  = "node"
)

// Options configures a fleet.
type Options struct {
	// Name is the value of Label on the fleet's nodes. Another key may take Label's place.
	Name, Label string
	// LeaseEvery is how often each node renews its lease. Leases matter only where the node lifecycle controller
	// runs, so with 0 there are none.
	LeaseEvery time.Duration
	// Namespaces, if set, is what the namespace of each pod that the fleet plays begins with. Other pods on its
	// nodes are left as they are.
	Namespaces string
	// Nodes, if set, is what the name of each node that the fleet plays begins with. The others are another shard's.
	Nodes string
	// Binds has the fleet schedule each pod of Scheduler that is pinned to a node, as kube-scheduler would.
	Binds bool
	// Log gets the errors that the fleet works around.
	Log io.Writer `json:"-"`
}

// Fleet is a running set of kubelets.
type Fleet struct {
	options     Options
	client      kubernetes.Interface
	log         *log.Logger
	nodes, pods cache.SharedIndexInformer
	queue       workqueue.TypedRateLimitingInterface[job]
	stop        context.CancelFunc
	running     sync.WaitGroup

	mu       sync.Mutex
	memories map[types.UID]*memory
	// addresses counts the pod IPs handed out.
	addresses uint32

	viewMu sync.Mutex
	// view is kept only by a fleet that binds pods.
	view *placement.Cluster
}

// job is a pod to look at, or a node whose lease is due.
type job struct {
	lease bool
	key   string
}

// Start returns once the fleet has seen the cluster. ctx bounds only that.
func Start(ctx context.Context, client kubernetes.Interface, options Options) (*Fleet, error) {
	options.Label = cmp.Or(options.Label, objects.FleetLabel)
	api := client.CoreV1().RESTClient()
	ownNodes := cache.NewFilteredListWatchFromClient(api, "nodes", "", func(o *metav1.ListOptions) {
		o.LabelSelector = labels.Set{options.Label: options.Name}.String()
	})
	watched := fields.OneTermNotEqualSelector("spec.nodeName", "")
	if options.Binds {
		watched = fields.Everything()
	}
	ownPods := cache.NewListWatchFromClient(api, "pods", "", watched)
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	f := &Fleet{
		options: options,
		client:  client,
		log:     log.New(options.Log, "", log.Ltime|log.Lmicroseconds),
		nodes:   cache.NewSharedIndexInformer(ownNodes, &corev1.Node{}, 0, nil),
		pods: cache.NewSharedIndexInformer(ownPods, &corev1.Pod{}, 0, cache.Indexers{byNode: func(pod any) ([]string, error) {
			return []string{daemonset.NodeOf(pod.(*corev1.Pod))}, nil
		}}),
		queue:    workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[job](5*time.Millisecond, time.Second)),
		stop:     stop,
		memories: map[types.UID]*memory{},
		view:     placement.NewCluster(),
	}
	heard, err := f.listen()
	if err != nil {
		f.Stop()
		return nil, err
	}
	f.running.Go(func() { f.nodes.RunWithContext(life) })
	f.running.Go(func() { f.pods.RunWithContext(life) })
	// No pod is bound before all that hold room already are known.
	if !cache.WaitForCacheSync(ctx.Done(), heard...) {
		f.Stop()
		return nil, fmt.Errorf("starting the fleet: %w", context.Cause(ctx))
	}
	for range workers {
		f.running.Go(func() { f.work(life) })
	}
	return f, nil
}

// Stop ends the fleet. Its nodes and pods stay as they are.
func (f *Fleet) Stop() {
	f.stop()
	f.queue.ShutDown()
	f.running.Wait()
}

// listen returns what says that the handlers have had the objects which were there at the start.
func (f *Fleet) listen() ([]cache.InformerSynced, error) {
	nodes, nodeErr := f.nodes.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(node any) {
			f.seeNode(node.(*corev1.Node), false)
			f.wake(node.(*corev1.Node))
		},
		UpdateFunc: func(before, after any) {
			old, node := before.(*corev1.Node), after.(*corev1.Node)
			f.seeNode(node, false)
			if old.UID != node.UID || old.Annotations[script.Annotation] != node.Annotations[script.Annotation] {
				f.wake(node)
			}
		},
		DeleteFunc: func(node any) { f.seeNode(lastState(node).(*corev1.Node), true) },
	})
	changed := func(pod *corev1.Pod) {
		f.seePod(pod, false)
		f.queue.Add(job{key: cache.MetaObjectToName(pod).String()})
	}
	gone := func(pod *corev1.Pod) {
		f.seePod(pod, true)
		f.forget(pod.UID)
	}
	pods, podErr := f.pods.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc: func(pod any) { changed(pod.(*corev1.Pod)) },
		UpdateFunc: func(before, after any) {
			old, pod := before.(*corev1.Pod), after.(*corev1.Pod)
			if old.UID != pod.UID {
				gone(old)
			}
			changed(pod)
		},
		DeleteFunc: func(pod any) { gone(lastState(pod).(*corev1.Pod)) },
	})
	if err := errors.Join(nodeErr, podErr, f.nodes.SetTransform(f.trim), f.pods.SetTransform(f.trim)); err != nil {
		return nil, err
	}
	return []cache.InformerSynced{nodes.HasSynced, pods.HasSynced}, nil
}

// lastState unwraps an object whose deletion the watch has missed.
func lastState(object any) any {
	if missed, ok := object.(cache.DeletedFinalStateUnknown); ok {
		return missed.Obj
	}
	return object
}

// trim keeps of an object only what the fleet reads: of those that it doesn't play, little more than the name.
func (f *Fleet) trim(object any) (any, error) {
	identity := func(o *metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion}
	}
	switch o := object.(type) {
	case *corev1.Node:
		o.ManagedFields = nil
		if !f.plays(o.Name) {
			return &corev1.Node{ObjectMeta: identity(&o.ObjectMeta)}, nil
		}
	case *corev1.Pod:
		o.ManagedFields = nil
		if !f.plays(daemonset.NodeOf(o)) {
			return &corev1.Pod{ObjectMeta: identity(&o.ObjectMeta)}, nil
		}
	}
	return object, nil
}

func (f *Fleet) plays(node string) bool { return strings.HasPrefix(node, f.options.Nodes) }

// owns reports whether the pod with that key is in one of the fleet's namespaces.
func (f *Fleet) owns(key string) bool { return strings.HasPrefix(key, f.options.Namespaces) }

// wake looks again at all that a node's kubelet does.
func (f *Fleet) wake(node *corev1.Node) {
	keys, _ := f.pods.GetIndexer().IndexKeys(byNode, node.Name) // It fails only for an unknown index.
	for _, key := range keys {
		f.queue.Add(job{key: key})
	}
	if f.options.LeaseEvery > 0 {
		f.queue.Add(job{lease: true, key: node.Name})
	}
}

func (f *Fleet) work(ctx context.Context) {
	for {
		next, closed := f.queue.Get()
		if closed {
			return
		}
		do := f.syncPod
		if next.lease {
			do = f.renewLease
		}
		again, err := do(ctx, next.key)
		switch {
		case ctx.Err() != nil:
		case err != nil:
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				f.log.Printf("%s: %v", next.key, err)
			}
			f.queue.AddRateLimited(next)
		default:
			f.queue.Forget(next)
			if again > 0 {
				f.queue.AddAfter(next, again)
			}
		}
		f.queue.Done(next)
	}
}

// kubelet is a living node and its script.
type kubelet struct {
	node *corev1.Node
	script.Node
}

// kubeletOf returns nil for a node that is dead, gone or not the fleet's.
func (f *Fleet) kubeletOf(name string) (*kubelet, error) {
	item, found, err := f.nodes.GetStore().GetByKey(name)
	if !found || !f.plays(name) {
		return nil, err
	}
	k := &kubelet{node: item.(*corev1.Node)}
	k.Node, _, err = script.Read[script.Node](k.node.Annotations)
	if err != nil || k.Dead {
		return nil, err
	}
	return k, nil
}

// clock is what the node's clock shows at a true time.
func (k *kubelet) clock(now time.Time) time.Time { return now.Add(k.Clock.Duration) }
