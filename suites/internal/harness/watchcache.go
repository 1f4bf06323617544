package harness

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// watchCache holds the spec's objects. Its watches queue events, and the spec's goroutine applies them one at a time.
// Unlike an informer it never relists, since that could skip a state: a watch that can't be resumed is an error.
type watchCache struct {
	// latest holds the last change of each object, in the order in which the objects were first seen. index maps UIDs
	// to positions in it. Only the spec's goroutine uses the two.
	latest []*history.Change
	index  map[types.UID]int

	// sources has one entry for the nodes, and one for each namespace for the other resources.
	sources map[history.Resource][]*cache.ListWatch
	mapping workload.Mapping
	// owners and ownerSources are nil if workloads own their pods directly.
	owners       *intermediateOwners
	ownerSources []*cache.ListWatch
	stop         context.CancelFunc

	mu    sync.Mutex
	queue []history.Event
	// err is the first error of a watch.
	err error
	// queued is signalled when queue or err has changed.
	queued chan struct{}
}

// newWatchCache returns a cache for the objects in the namespaces, and for the nodes that go with the first of them.
func newWatchCache(client kubernetes.Interface, dynamicClient dynamic.Interface, mapping workload.Mapping, namespaces []string) *watchCache {
	c := &watchCache{index: map[types.UID]int{}, mapping: mapping, queued: make(chan struct{}, 1)}
	dynamicSources := func(kind workload.Kind) []*cache.ListWatch {
		return lists.Map(namespaces, func(namespace string) *cache.ListWatch {
			objects := dynamicClient.Resource(kind.GVR()).Namespace(namespace)
			return &cache.ListWatch{
				ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (kruntime.Object, error) { return objects.List(ctx, o) },
				WatchFuncWithContext: objects.Watch,
			}
		})
	}
	typedSources := func(api cache.Getter, resource history.Resource) []*cache.ListWatch {
		return lists.Map(namespaces, func(namespace string) *cache.ListWatch {
			return cache.NewListWatchFromClient(api, string(resource), namespace, fields.Everything())
		})
	}
	if mapping.Through != nil {
		c.owners, c.ownerSources = newIntermediateOwners(*mapping.Through), dynamicSources(*mapping.Through)
	}
	core, apps := client.CoreV1().RESTClient(), client.AppsV1().RESTClient()
	ofThisSpec := func(o *metav1.ListOptions) { o.LabelSelector = objects.SpecLabel + "=" + namespaces[0] }
	c.sources = map[history.Resource][]*cache.ListWatch{
		history.Nodes:      {cache.NewFilteredListWatchFromClient(core, string(history.Nodes), "", ofThisSpec)},
		history.Pods:       typedSources(core, history.Pods),
		history.DaemonSets: dynamicSources(mapping.Kind),
		history.Revisions:  typedSources(apps, history.Revisions),
	}
	if mapping.Native() && len(mapping.Moved) == 0 { // Protobuf costs both ends far less than JSON.
		c.sources[history.DaemonSets] = typedSources(apps, history.DaemonSets)
	}
	return c
}

// start lists and watches every resource. It may be called again after stop, if no object was removed in between. emptyAt, if set,
// is a resource version at which the spec had no object yet. It saves the lists.
func (c *watchCache) start(ctx context.Context, emptyAt string) error {
	ctx, c.stop = context.WithCancel(ctx)
	for _, source := range c.ownerSources {
		if err := c.listAndWatch(ctx, source, "", func(object metav1.Object, _ bool) { c.owners.add(object) }); err != nil {
			return err
		}
	}
	enqueue := func(object metav1.Object, removed bool) { c.enqueue(c.toChange(ctx, object, removed)) }
	for _, source := range slices.Concat(slices.Collect(maps.Values(c.sources))...) {
		if err := c.listAndWatch(ctx, source, emptyAt, enqueue); err != nil {
			return err
		}
	}
	return nil
}

// list reads the spec's objects of a resource from the API server.
func (c *watchCache) list(ctx context.Context, resource history.Resource) (all []metav1.Object, _ error) {
	for _, source := range c.sources[resource] {
		objects, _, err := list(ctx, source)
		if err != nil {
			return nil, err
		}
		all = append(all, objects...)
	}
	return all, nil
}

func list(ctx context.Context, source *cache.ListWatch) (_ []metav1.Object, version string, _ error) {
	listed, err := source.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	items, err := meta.ExtractList(listed)
	objects := lists.Map(items, func(item kruntime.Object) metav1.Object { return item.(metav1.Object) })
	return objects, listed.(metav1.ListInterface).GetResourceVersion(), err
}

// listAndWatch calls handle for each listed object that the cache lacks, and then in the background for each watch event.
func (c *watchCache) listAndWatch(ctx context.Context, source *cache.ListWatch, emptyAt string, handle func(_ metav1.Object, removed bool)) (err error) {
	var objects []metav1.Object
	version := emptyAt
	if emptyAt == "" {
		listCtx, cancel := context.WithTimeout(ctx, timeouts.Cluster)
		defer cancel()
		if objects, version, err = list(listCtx, source); err != nil {
			return err
		}
	}
	for _, object := range objects {
		if !c.hasSeen(object.GetUID(), history.VersionOf(object)) {
			handle(object, false)
		}
	}
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, source)
	if err != nil {
		return err
	}
	go func() {
		watchErr := errors.New("a watch ended")
		for event := range watcher.ResultChan() {
			if event.Type == watch.Error {
				watchErr = fmt.Errorf("a watch failed: %w", apierrors.FromObject(event.Object))
			} else {
				handle(event.Object.(metav1.Object), event.Type == watch.Deleted)
			}
		}
		if ctx.Err() == nil {
			c.enqueue(nil, watchErr)
		}
	}()
	return nil
}

func (c *watchCache) toChange(ctx context.Context, object metav1.Object, removed bool) (change *history.Change, err error) {
	change = &history.Change{Gone: removed}
	switch object := object.(type) {
	case *corev1.Node:
		change.Node = object
	case *corev1.Pod:
		change.Pod = object
	case *appsv1.ControllerRevision:
		change.Revision = object
	case *appsv1.DaemonSet:
		change.DaemonSet = object
	case *unstructured.Unstructured:
		change.DaemonSet, err = c.mapping.Decode(object)
	}
	object.SetManagedFields(nil)
	if c.owners != nil {
		c.owners.flatten(ctx, object)
	}
	return change, err
}

func (c *watchCache) enqueue(change *history.Change, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err == nil {
		c.queue = append(c.queue, history.Event{At: time.Now(), Change: change})
	} else if c.err == nil {
		c.err = err
	}
	c.wakeWaiter()
}

// wakeWaiter makes a wait check its condition again.
func (c *watchCache) wakeWaiter() {
	select {
	case c.queued <- struct{}{}:
	default:
	}
}

// applyNext applies the oldest queued event, and returns it with the object's previous change, if there is one. If the
// queue is empty, it returns a nil event and the first error of a watch.
func (c *watchCache) applyNext() (_ *history.Event, previous *history.Change, _ error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queue) == 0 {
		return nil, nil, c.err
	}
	event := c.queue[0]
	c.queue = c.queue[1:]
	uid := event.Change.Object().GetUID()
	previous = c.get(uid)
	if previous == nil {
		c.index[uid] = len(c.latest)
		c.latest = append(c.latest, nil)
	}
	c.latest[c.index[uid]] = event.Change
	return &event, previous, nil
}

// get returns an object's last change, or nil if the object was never seen.
func (c *watchCache) get(uid types.UID) *history.Change {
	if i, ok := c.index[uid]; ok {
		return c.latest[i]
	}
	return nil
}

// hasSeen reports whether the cache has seen an object at the given resource version or later, or has seen its removal.
func (c *watchCache) hasSeen(uid types.UID, version history.Version) bool {
	change := c.get(uid)
	return change != nil && (change.Gone || history.VersionOf(change.Object()) >= version)
}

// hasSeenDeletion reports whether an object is terminating or has been removed.
func (c *watchCache) hasSeenDeletion(uid types.UID) bool {
	change := c.get(uid)
	return change != nil && change.Deleted()
}

func (c *watchCache) newestVersion(resource history.Resource) (version history.Version) {
	for _, change := range c.latest {
		if change.Resource() == resource {
			version = max(version, history.VersionOf(change.Object()))
		}
	}
	return version
}

func (c *watchCache) pods(includeRemoved bool) (pods Pods) {
	for _, change := range c.latest {
		pod := change.Pod
		if pod == nil || change.Gone && !includeRemoved {
			continue
		}
		if change.Gone && pod.DeletionTimestamp == nil { // A force-deleted pod must not count as live.
			pod = new(*pod)
			pod.DeletionTimestamp = &pod.CreationTimestamp
		}
		pods = append(pods, pod)
	}
	return pods
}
