package harness

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	retry "k8s.io/client-go/tools/watch"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// mirror is the spec's objects as its own watches show them. Unlike an informer it never lists again by itself, since
// that could skip a state: a watch that can't be resumed is an error.
type mirror struct {
	// latest is the last change of each object, in the order of first sight. Only the spec's goroutine uses it.
	latest []*history.Change
	byUID  map[types.UID]int

	sources map[history.Resource]*cache.ListWatch
	mapping workload.Mapping
	// through and its source are nil if workloads own their pods themselves.
	through       *intermediates
	throughSource *cache.ListWatch
	stop          context.CancelFunc

	mu      sync.Mutex
	inbox   []history.Event
	broken  error
	arrived chan struct{}
}

func newMirror(client kubernetes.Interface, anyKind dynamic.Interface, mapping workload.Mapping, namespace string) *mirror {
	m := &mirror{byUID: map[types.UID]int{}, mapping: mapping, arrived: make(chan struct{}, 1)}
	sourceOf := func(kind workload.Kind) *cache.ListWatch {
		objects := anyKind.Resource(kind.GVR()).Namespace(namespace)
		return &cache.ListWatch{
			ListWithContextFunc:  func(ctx context.Context, o metav1.ListOptions) (kruntime.Object, error) { return objects.List(ctx, o) },
			WatchFuncWithContext: objects.Watch,
		}
	}
	if mapping.Through != nil {
		m.through = &intermediates{kind: *mapping.Through, controllers: map[types.UID]*metav1.OwnerReference{}, grown: make(chan struct{})}
		m.throughSource = sourceOf(*mapping.Through)
	}
	core, apps := client.CoreV1().RESTClient(), client.AppsV1().RESTClient()
	everything := func(*metav1.ListOptions) {}
	m.sources = map[history.Resource]*cache.ListWatch{
		history.Nodes:      cache.NewFilteredListWatchFromClient(core, string(history.Nodes), "", func(o *metav1.ListOptions) { o.LabelSelector = specLabel + "=" + namespace }),
		history.Pods:       cache.NewFilteredListWatchFromClient(core, string(history.Pods), namespace, everything),
		history.DaemonSets: sourceOf(mapping.Kind),
		history.Revisions:  cache.NewFilteredListWatchFromClient(apps, string(history.Revisions), namespace, everything),
	}
	return m
}

// start watches from now on. It may follow stop, if nothing was removed meanwhile.
func (m *mirror) start(ctx context.Context) error {
	ctx, m.stop = context.WithCancel(ctx)
	if m.through != nil {
		if err := m.follow(ctx, m.throughSource, func(object metav1.Object, _ bool) { m.through.note(object) }); err != nil {
			return err
		}
	}
	for _, source := range m.sources {
		if err := m.follow(ctx, source, func(object metav1.Object, gone bool) { m.deliver(m.changeOf(ctx, object, gone)) }); err != nil {
			return err
		}
	}
	return nil
}

func list(ctx context.Context, source *cache.ListWatch) (_ []metav1.Object, version string, _ error) {
	listed, err := source.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, "", err
	}
	items, err := meta.ExtractList(listed)
	objects := make([]metav1.Object, len(items))
	for i, item := range items {
		objects[i] = item.(metav1.Object)
	}
	return objects, listed.(metav1.ListInterface).GetResourceVersion(), err
}

func (m *mirror) follow(ctx context.Context, source *cache.ListWatch, take func(_ metav1.Object, gone bool)) error {
	limited, cancel := context.WithTimeout(ctx, clusterLimit)
	defer cancel()
	objects, version, err := list(limited, source)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if !m.shows(object.GetUID(), history.VersionOf(object)) {
			take(object, false)
		}
	}
	watcher, err := retry.NewRetryWatcherWithContext(ctx, version, source)
	if err != nil {
		return err
	}
	go func() {
		ending := errors.New("a watch ended")
		for event := range watcher.ResultChan() {
			if event.Type == watch.Error {
				ending = fmt.Errorf("a watch failed: %w", apierrors.FromObject(event.Object))
			} else {
				take(event.Object.(metav1.Object), event.Type == watch.Deleted)
			}
		}
		if ctx.Err() == nil {
			m.deliver(nil, ending)
		}
	}()
	return nil
}

func (m *mirror) changeOf(ctx context.Context, object metav1.Object, gone bool) (change *history.Change, err error) {
	change = &history.Change{Gone: gone}
	switch object := object.(type) {
	case *corev1.Node:
		change.Node = object
	case *corev1.Pod:
		change.Pod = object
	case *appsv1.ControllerRevision:
		change.Revision = object
	case *unstructured.Unstructured:
		change.DaemonSet, err = m.mapping.Decode(object)
	}
	object.SetManagedFields(nil)
	if m.through != nil {
		m.through.shortCut(ctx, object)
	}
	return change, err
}

func (m *mirror) deliver(change *history.Change, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if err == nil {
		m.inbox = append(m.inbox, history.Event{At: time.Now(), Change: change})
	} else if m.broken == nil {
		m.broken = err
	}
	select {
	case m.arrived <- struct{}{}:
	default:
	}
}

// next applies the oldest change that has arrived, and returns it with the one that it replaces. The event is
// nil if nothing has arrived.
func (m *mirror) next() (_ *history.Event, replaced *history.Change, _ error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.inbox) == 0 {
		return nil, nil, m.broken
	}
	event := m.inbox[0]
	m.inbox = m.inbox[1:]
	uid := event.Change.Object().GetUID()
	if i, known := m.byUID[uid]; known {
		replaced, m.latest[i] = m.latest[i], event.Change
	} else {
		m.byUID[uid], m.latest = len(m.latest), append(m.latest, event.Change)
	}
	return &event, replaced, nil
}

// last returns an object's last change, or nil if it was never seen.
func (m *mirror) last(uid types.UID) *history.Change {
	if i, known := m.byUID[uid]; known {
		return m.latest[i]
	}
	return nil
}

// shows reports whether the mirror has come as far as a version of an object.
func (m *mirror) shows(uid types.UID, version history.Version) bool {
	change := m.last(uid)
	return change != nil && (change.Gone || history.VersionOf(change.Object()) >= version)
}

// showsDeleted reports whether the mirror has seen the start of an object's deletion.
func (m *mirror) showsDeleted(uid types.UID) bool {
	change := m.last(uid)
	return change != nil && (change.Gone || change.Object().GetDeletionTimestamp() != nil)
}
