package bulk

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
)

// ConfirmObjects returns an error if the namespace, a node or a DaemonSet that the rig has written and not removed is
// missing. The census goes by what was sent, so it would blame the subject for that.
func (r *Driver) ConfirmObjects(ctx context.Context) error {
	if err := objects.ConfirmNamespace(ctx, r.Client, r.Namespace); err != nil {
		return err
	}
	missing := map[string]bool{}
	r.Site.mu.Lock()
	for name := range r.nodes {
		missing["node "+name] = true
	}
	r.Site.mu.Unlock()
	for _, event := range r.History().Events {
		if c := event.Change; c != nil && c.DaemonSet != nil && c.DaemonSet.UID == "" { // Those from a watch have a UID.
			missing["DaemonSet "+c.DaemonSet.Name] = !c.Gone
		}
	}

	nodes := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return r.Client.CoreV1().Nodes().List(ctx, options)
	})
	err := nodes.EachListItem(ctx, metav1.ListOptions{LabelSelector: objects.FleetLabel + "=" + r.Name}, func(node runtime.Object) error {
		delete(missing, "node "+node.(*corev1.Node).Name)
		return nil
	})
	if err != nil {
		return fmt.Errorf("listing the run's nodes: %w", err)
	}
	sets, err := r.workloads.Raw().List(ctx, metav1.ListOptions{})
	if err != nil {
		return fmt.Errorf("listing the run's DaemonSets: %w", err)
	}
	for _, set := range sets.Items {
		if set.GetDeletionTimestamp() == nil {
			delete(missing, "DaemonSet "+set.GetName())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(missing)) {
		if missing[name] {
			return fmt.Errorf("the run's %s is missing, %w", name, objects.ErrLost)
		}
	}
	return nil
}
