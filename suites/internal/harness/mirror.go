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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"
	retry "k8s.io/client-go/tools/watch"

	"github.com/rollcall/rollcall/internal/history"
)

// mirror is the spec's objects as its own watches show them. Unlike an informer it never lists again, since that
// could skip a state: a watch that can't be resumed is an error.
type mirror struct {
	// latest is the last change of each object, in the order of first sight. Only the spec's goroutine uses it.
	latest []*history.Change
	byUID  map[types.UID]int

	sources map[history.Resource]*cache.ListWatch
	stop    context.CancelFunc

	mu      sync.Mutex
	inbox   []history.Event
	broken  error
	arrived chan struct{}
}

func watchAll(ctx context.Context, client kubernetes.Interface, namespace string) (*mirror, error) {
	ctx, stop := context.WithCancel(ctx)
	m := &mirror{byUID: map[types.UID]int{}, stop: stop, arrived: make(chan struct{}, 1)}
	core, apps := client.CoreV1().RESTClient(), client.AppsV1().RESTClient()
	everything := func(*metav1.ListOptions) {}
	m.sources = map[history.Resource]*cache.ListWatch{
		history.Nodes:      cache.NewFilteredListWatchFromClient(core, string(history.Nodes), "", func(o *metav1.ListOptions) { o.LabelSelector = specLabel + "=" + namespace }),
		history.Pods:       cache.NewFilteredListWatchFromClient(core, string(history.Pods), namespace, everything),
		history.DaemonSets: cache.NewFilteredListWatchFromClient(apps, string(history.DaemonSets), namespace, everything),
		history.Revisions:  cache.NewFilteredListWatchFromClient(apps, string(history.Revisions), namespace, everything),
	}
	for _, source := range m.sources {
		if err := m.follow(ctx, source); err != nil {
			stop()
			return nil, err
		}
	}
	return m, nil
}

func list(ctx context.Context, source *cache.ListWatch) ([]metav1.Object, error) {
	listed, err := source.ListWithContext(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	items, err := meta.ExtractList(listed)
	objects := make([]metav1.Object, len(items))
	for i, item := range items {
		objects[i] = item.(metav1.Object)
	}
	return objects, err
}

// follow watches from now on. The spec has made nothing yet, so the list is empty and serves only for its version.
func (m *mirror) follow(ctx context.Context, source *cache.ListWatch) error {
	limited, cancel := context.WithTimeout(ctx, clusterLimit)
	defer cancel()
	listed, err := source.ListWithContext(limited, metav1.ListOptions{})
	if err != nil {
		return err
	}
	watcher, err := retry.NewRetryWatcherWithContext(ctx, listed.(metav1.ListInterface).GetResourceVersion(), source)
	if err != nil {
		return err
	}
	go func() {
		for event := range watcher.ResultChan() {
			m.deliver(changeOf(event))
		}
		m.deliver(nil, errors.New("a watch ended"))
	}()
	return nil
}

func changeOf(event watch.Event) (*history.Change, error) {
	change := &history.Change{Gone: event.Type == watch.Deleted}
	switch object := event.Object.(type) {
	case *corev1.Node:
		change.Node = object
	case *corev1.Pod:
		change.Pod = object
	case *appsv1.DaemonSet:
		change.DaemonSet = object
	case *appsv1.ControllerRevision:
		change.Revision = object
	default:
		return nil, fmt.Errorf("a watch failed: %w", apierrors.FromObject(object))
	}
	change.Object().SetManagedFields(nil)
	return change, nil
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
