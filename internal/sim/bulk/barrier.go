package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// RunCanary proves that the subject and the fleet have seen all nodes so far: it creates one more node and a DaemonSet for that node,
// and waits until the pod is Ready. It deletes both again, unless it fails.
func (d *Driver) RunCanary(ctx context.Context, timeout time.Duration, options ...objects.DaemonSetOption) error {
	d.canaries++
	pool := d.Name + "-canary"
	node := d.NewNode(fmt.Sprintf("%s-0-canary-%d", d.Name, d.canaries), objects.Label(objects.PoolLabel, pool))
	ds := d.AdaptDaemonSet(NewDaemonSet(fmt.Sprintf("rollcall-canary-%d", d.canaries)), append(options, objects.Selecting(objects.PoolLabel, pool))...)
	if err := d.ApplyNode(ctx, node); err != nil {
		return err
	}
	if err := d.ApplyDaemonSet(ctx, ds); err != nil {
		return err
	}
	if _, err := d.Await(ctx, timeout, func(c *census.Census) int { return 1 - c.DaemonSets[ds.Name].Ready }); err != nil {
		return err
	}
	if err := d.DeleteDaemonSets(ctx, ds.Name); err != nil {
		return err
	}
	return d.DeleteNode(ctx, node.Name)
}

// RecordClosingBarrier records the closing barrier, at which every status must be correct. If a status is wrong, it first forces a resync,
// as a spec does, and waits for the subject. The invariants decide later whether the resync helped.
func (d *Driver) RecordClosingBarrier(ctx context.Context, timeout time.Duration) (resynced bool, _ error) {
	// Only a Scanner knows which statuses the invariants will accept. Feeding it each event as it arrives would slow down the
	// measurement, so it catches up here, without the lock.
	start, recorded := time.Now(), d.History()
	scanner, scanned := invariants.NewScanner(recorded), 0
	scan := func(events []history.Event) {
		for ; scanned < len(events); scanned++ {
			scanner.Apply(events[scanned])
		}
	}
	scan(recorded.Events)
	// Both functions run under the lock, so no change comes between the check and the barrier.
	recordBarrier := func(at time.Time) {
		d.history.Events = append(d.history.Events, history.Event{At: at, Barrier: &history.Barrier{ResyncForced: start, Closing: true}})
	}
	recordBarrierIfCorrect := func(c *census.Census) (remaining int) {
		scan(d.history.Events)
		now := time.Now()
		if wrong := len(scanner.CheckStatuses(start, now)); wrong > 0 {
			return wrong + d.StatusErrors(c)
		}
		recordBarrier(now)
		return 0
	}
	var remaining int
	d.WithCensus(func(c *census.Census) { remaining = recordBarrierIfCorrect(c) })
	if remaining == 0 {
		return false, nil
	}
	if err := d.ForceResync(ctx, func(string) bool { return true }); err != nil {
		return true, err
	}
	_, err := d.Await(ctx, timeout, recordBarrierIfCorrect)
	if errors.Is(err, ErrStalled) {
		d.WithCensus(func(*census.Census) { recordBarrier(time.Now()) })
		return true, nil
	}
	return true, err
}

// ForceResync makes the subject sync each matching DaemonSet, by changing a field outside the pod template.
func (d *Driver) ForceResync(ctx context.Context, match func(name string) bool) error {
	var daemonSets []*appsv1.DaemonSet
	d.WithCensus(func(c *census.Census) {
		for _, ds := range c.DaemonSets {
			if !ds.Gone && match(ds.Name) {
				daemonSets = append(daemonSets, &appsv1.DaemonSet{ObjectMeta: ds.ObjectMeta, Spec: ds.Spec})
			}
		}
	})
	return ForEach(ctx, daemonSets, func(ctx context.Context, before *appsv1.DaemonSet) error {
		after := before.DeepCopy()
		if d.Mapping.Has(workload.RevisionHistoryLimit) {
			objects.HistoryLimit(*cmp.Or(before.Spec.RevisionHistoryLimit, new(int32(10))) + 1)(after)
			return d.ApplyDaemonSet(ctx, after)
		}
		metav1.SetMetaDataAnnotation(&after.ObjectMeta, "rollcall.test/poked", time.Now().Format(time.RFC3339Nano))
		_, err := d.workloads.Patch(ctx, before, after)
		return err
	})
}

// IgnoreStatusField excludes a status field from all checks, for the whole history.
func (d *Driver) IgnoreStatusField(field workload.Field) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.history.Unreported = lists.AppendUnique(slices.Clip(d.history.Unreported), string(field))
}
