package existing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	coordination "k8s.io/client-go/applyconfigurations/coordination/v1"

	"github.com/rollcall/rollcall/internal/fleet"
)

// A run shows that it is alive by renewing a lease, since it may be on another machine than rollcall clean.
// That goes by whether the lease moves, not by its timestamp, so the two clocks needn't agree.
const (
	beatEvery    = time.Second
	silenceLimit = 8 * time.Second
	presenceName = "rollcall-run"
)

// Enter announces a run. leave removes all that carries its name, and must be called if the error is nil.
func (c *Cluster) Enter(ctx context.Context, run string) (leave func() error, err error) {
	labels := map[string]string{fleet.Label: run}
	beat := func(ctx context.Context) error {
		lease := coordination.Lease(presenceName, run).WithLabels(labels).WithSpec(coordination.LeaseSpec().WithRenewTime(metav1.NowMicro()))
		_, err := c.client.CoordinationV1().Leases(run).Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "rollcall"})
		return err
	}
	alive, stop := context.WithCancel(context.WithoutCancel(ctx))
	_, err = c.client.CoreV1().Namespaces().Create(alive, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: run, Labels: labels}}, metav1.CreateOptions{})
	if err != nil {
		stop()
		return nil, fmt.Errorf("creating the run's namespace: %w", err)
	}
	go func() {
		for alive.Err() == nil {
			_ = beat(alive) // The specs report a cluster that is failing, and the next beat tries again.
			select {
			case <-alive.Done():
			case <-time.After(beatEvery):
			}
		}
	}()
	return func() error {
		defer stop()
		if err := c.remove(alive, run); err != nil {
			return fmt.Errorf("%w; finish with rollcall clean and the same --cluster, --kubeconfig and --context", err)
		}
		return nil
	}, nil
}

// Clean removes what dead runs left, and returns their names and those of the runs that are alive.
func (c *Cluster) Clean(ctx context.Context) (removed, alive []string, err error) {
	runs, err := c.runs(ctx)
	if err != nil || len(runs) == 0 {
		return nil, nil, err
	}
	if alive, err = c.living(ctx, runs); err != nil {
		return nil, nil, err
	}
	for _, run := range runs {
		if slices.Contains(alive, run) {
			continue
		}
		if err := c.remove(ctx, run); err != nil {
			return removed, alive, err
		}
		removed = append(removed, run)
	}
	return removed, alive, nil
}

var anyRun = metav1.ListOptions{LabelSelector: fleet.Label}

func (c *Cluster) runs(ctx context.Context) ([]string, error) {
	namespaces, err := c.client.CoreV1().Namespaces().List(ctx, anyRun)
	if err != nil {
		return nil, err
	}
	nodes, err := c.client.CoreV1().Nodes().List(ctx, anyRun)
	if err != nil {
		return nil, err
	}
	found := map[string]bool{}
	for i := range namespaces.Items {
		found[namespaces.Items[i].Labels[fleet.Label]] = true
	}
	for i := range nodes.Items {
		found[nodes.Items[i].Labels[fleet.Label]] = true
	}
	return slices.Sorted(maps.Keys(found)), nil
}

// living watches until each run has shown a sign of life, or has been silent for too long.
func (c *Cluster) living(ctx context.Context, runs []string) ([]string, error) {
	leases, options := c.client.CoordinationV1().Leases(""), anyRun
	options.FieldSelector = "metadata.name=" + presenceName
	now, err := leases.List(ctx, options)
	if err != nil {
		return nil, err
	}
	options.ResourceVersion = now.ResourceVersion
	beats, err := leases.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	defer beats.Stop()
	var alive []string
	for limit := time.After(silenceLimit); len(alive) < len(runs); {
		select {
		case <-limit:
			return alive, nil
		case event := <-beats.ResultChan():
			lease, ok := event.Object.(*coordinationv1.Lease)
			if !ok {
				return nil, cmp.Or(context.Cause(ctx), errors.New("can't tell live runs from dead ones: the watch of leases ended"))
			}
			if run := lease.Namespace; event.Type != watch.Deleted && slices.Contains(runs, run) && !slices.Contains(alive, run) {
				alive = append(alive, run)
			}
		}
	}
	return alive, nil
}
