// Package fleet simulates the kubelets of any number of nodes. Annotations on the nodes and pods (see package script) say how
// they behave. A fleet has two watches, one work queue and a fixed number of goroutines, however many nodes there are.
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
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/script"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/kubeapi"
)

// SchedulerName is the spec.schedulerName of the pods that a fleet binds itself.
const SchedulerName = "rollcall-fleet"

const (
	workers = 32
	byNode  = "node"
)

// Options configures a fleet. A shard receives them as JSON.
type Options struct {
	// The fleet's nodes have the label Label with the value Name. Label defaults to objects.FleetLabel.
	Name, Label string
	// LeaseInterval is how often each node renews its lease. With 0 there are no leases; only the node lifecycle controller needs them.
	LeaseInterval time.Duration `json:"LeaseEvery"`
	// NamespacePrefix limits the fleet to the pods in namespaces with this prefix. It leaves the other pods on its nodes alone.
	NamespacePrefix string `json:"Namespaces"`
	// NodePrefix limits the fleet to the nodes whose names have this prefix. The other nodes belong to other shards.
	NodePrefix string `json:"Nodes"`
	// BindPods makes the fleet act as kube-scheduler for the pods that have SchedulerName and are pinned to a node.
	BindPods bool `json:"Binds"`
	// Log receives the errors that the fleet retries.
	Log io.Writer `json:"-"`
}

// Fleet is a running set of simulated kubelets.
type Fleet struct {
	options     Options
	client      kubernetes.Interface
	writer      *kubeapi.PodWriter
	log         *log.Logger
	nodes, pods cache.SharedIndexInformer
	queue       workqueue.TypedRateLimitingInterface[workItem]
	stop        context.CancelFunc
	running     sync.WaitGroup

	mu      sync.Mutex
	records map[types.UID]*podRecord
	// podIPs counts the pod IPs assigned so far.
	podIPs uint32

	// scripts has the script.Node for each text of the annotation. Few of them differ.
	scripts sync.Map

	viewMu sync.Mutex
	// view is the scheduler's view of the cluster. It stays empty unless the fleet binds pods.
	view *placement.Cluster
}

// workItem is the key of a pod to sync, or the name of a node whose lease is due.
type workItem struct {
	lease bool
	key   string
}

// Start starts a fleet, and returns once its caches have synced. ctx limits only the start; the fleet runs until Stop.
func Start(ctx context.Context, client kubernetes.Interface, options Options) (*Fleet, error) {
	options.Label = cmp.Or(options.Label, objects.FleetLabel)
	api := client.CoreV1().RESTClient()
	nodeWatch := cache.NewFilteredListWatchFromClient(api, "nodes", "", func(o *metav1.ListOptions) {
		o.LabelSelector = labels.Set{options.Label: options.Name}.String()
	})
	watched := fields.OneTermNotEqualSelector("spec.nodeName", "")
	if options.BindPods {
		watched = fields.Everything()
	}
	selecting := func(o metav1.ListOptions) metav1.ListOptions {
		o.FieldSelector, o.LabelSelector = watched.String(), "!"+objects.CrowdLabel
		return o
	}
	podWatch := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, o metav1.ListOptions) (runtime.Object, error) {
			return client.CoreV1().Pods("").List(ctx, selecting(o))
		},
		WatchFuncWithContext: func(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
			return kubeapi.WatchSlimPods(ctx, client, "", selecting(o), kubeapi.Kubelet)
		},
	}
	runCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	retryDelays := workqueue.NewTypedItemExponentialFailureRateLimiter[workItem](5*time.Millisecond, time.Second)
	f := &Fleet{
		options: options,
		client:  client,
		writer:  kubeapi.NewPodWriter(client),
		log:     log.New(options.Log, "", log.Ltime|log.Lmicroseconds),
		nodes:   cache.NewSharedIndexInformer(nodeWatch, &corev1.Node{}, 0, nil),
		pods: cache.NewSharedIndexInformer(podWatch, &corev1.Pod{}, 0, cache.Indexers{byNode: func(pod any) ([]string, error) {
			return []string{daemonset.NodeOf(pod.(*corev1.Pod))}, nil
		}}),
		queue:   workqueue.NewTypedRateLimitingQueue(retryDelays),
		stop:    stop,
		records: map[types.UID]*podRecord{},
		view:    placement.NewCluster(),
	}
	nodes, nodeErr := f.nodes.AddEventHandler(handler(f.onNodeChange))
	pods, podErr := f.pods.AddEventHandler(handler(f.onPodChange))
	if err := errors.Join(nodeErr, podErr, f.nodes.SetTransform(f.trim), f.pods.SetTransform(f.trim)); err != nil {
		f.Stop()
		return nil, err
	}
	f.running.Go(func() { f.nodes.RunWithContext(runCtx) })
	f.running.Go(func() { f.pods.RunWithContext(runCtx) })
	// No pod may be bound before the resources of all existing pods are accounted for.
	if !cache.WaitForCacheSync(ctx.Done(), nodes.HasSynced, pods.HasSynced) {
		f.Stop()
		return nil, fmt.Errorf("starting the fleet: %w", context.Cause(ctx))
	}
	for range workers {
		f.running.Go(func() { f.work(runCtx) })
	}
	return f, nil
}

// Stop stops the fleet. It leaves the nodes and pods as they are.
func (f *Fleet) Stop() {
	f.stop()
	f.queue.ShutDown()
	f.running.Wait()
}

// handler passes every kind of event to one function. before is nil for an added object, and after is nil for a deleted one.
func handler[Object any](onChange func(before, after *Object)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { onChange(nil, object.(*Object)) },
		UpdateFunc: func(before, after any) { onChange(before.(*Object), after.(*Object)) },
		DeleteFunc: func(object any) {
			if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
				object = tombstone.Obj
			}
			onChange(object.(*Object), nil)
		},
	}
}

// onNodeChange queues a node's pods and its lease if the node is new, or its simulated behaviour has changed.
func (f *Fleet) onNodeChange(before, after *corev1.Node) {
	name := cmp.Or(after, before).Name
	if f.simulates(name) {
		f.updateView(func(view *placement.Cluster) { view.SetNode(name, after) })
	}
	if after == nil || before != nil && before.UID == after.UID &&
		before.Annotations[script.Annotation] == after.Annotations[script.Annotation] {
		return
	}
	keys, _ := f.pods.GetIndexer().IndexKeys(byNode, name) // It fails only for an unknown index.
	for _, key := range keys {
		f.queue.Add(workItem{key: key})
	}
	if f.options.LeaseInterval > 0 {
		f.queue.Add(workItem{lease: true, key: name})
	}
}

func (f *Fleet) onPodChange(before, after *corev1.Pod) {
	if before != nil && (after == nil || before.UID != after.UID) {
		f.observePod(before, true)
		f.forget(before.UID)
	}
	if after != nil {
		f.observePod(after, false)
		f.queue.Add(workItem{key: cache.MetaObjectToName(after).String()})
	}
}

// trim is the informers' transform. It drops what no kubelet or scheduler reads, and all but the identity of other shards' objects.
func (f *Fleet) trim(object any) (any, error) {
	identity := func(o *metav1.ObjectMeta) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name, UID: o.UID, ResourceVersion: o.ResourceVersion}
	}
	switch o := object.(type) {
	case *corev1.Node:
		o.ManagedFields, o.Status.Capacity, o.Status.Conditions = nil, nil, nil
		if !f.simulates(o.Name) {
			return &corev1.Node{ObjectMeta: identity(&o.ObjectMeta)}, nil
		}
	case *corev1.Pod:
		o.ManagedFields = nil
		if !f.simulates(daemonset.NodeOf(o)) {
			return &corev1.Pod{ObjectMeta: identity(&o.ObjectMeta)}, nil
		}
	}
	return object, nil
}

func (f *Fleet) simulates(node string) bool { return strings.HasPrefix(node, f.options.NodePrefix) }

// ownsPod reports whether the pod with the given key is in one of the fleet's namespaces.
func (f *Fleet) ownsPod(key string) bool { return strings.HasPrefix(key, f.options.NamespacePrefix) }

func (f *Fleet) work(ctx context.Context) {
	for {
		item, shutDown := f.queue.Get()
		if shutDown {
			return
		}
		process := f.syncPod
		if item.lease {
			process = f.renewLease
		}
		requeueAfter, err := process(ctx, item.key)
		seconds, throttled := apierrors.SuggestsClientDelay(err)
		switch {
		case ctx.Err() != nil:
		case throttled:
			f.queue.AddAfter(item, time.Duration(seconds)*time.Second)
		case err != nil:
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				f.log.Printf("%s: %v", item.key, err)
			}
			f.queue.AddRateLimited(item)
		default:
			f.queue.Forget(item)
			if requeueAfter > 0 {
				f.queue.AddAfter(item, requeueAfter)
			}
		}
		f.queue.Done(item)
	}
}
