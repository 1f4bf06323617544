package bulk

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
)

// Conclude records the closing barrier, at which each status must be right. If one is wrong, it first pokes the
// DaemonSets, as a spec does, and waits for the subject. Whether that has helped is for the invariants to say.
func (r *Driver) Conclude(ctx context.Context, patience time.Duration) (poked bool, _ error) {
	since, soFar := time.Now(), r.History()
	scanner, scanned := invariants.NewScanner(soFar), 0
	scan := func(events []history.Event) {
		for ; scanned < len(events); scanned++ {
			scanner.Step(events[scanned])
		}
	}
	scan(soFar.Events)
	// These run under the lock, so no change comes between the check and the barrier.
	closing := func(at time.Time) {
		r.history.Events = append(r.history.Events, history.Event{At: at, Barrier: &history.Barrier{Poked: since, Closing: true}})
	}
	wrong := func(c *census.Census) int {
		scan(r.history.Events)
		now := time.Now()
		if n := len(scanner.WrongStatuses(since, now)); n > 0 {
			return n + r.Misreported(c)
		}
		closing(now)
		return 0
	}
	r.Look(func(c *census.Census) { poked = wrong(c) > 0 })
	if !poked {
		return false, nil
	}
	if err := r.Poke(ctx, func(string) bool { return true }); err != nil {
		return true, err
	}
	_, err := r.Await(ctx, patience, wrong)
	if errors.Is(err, ErrStalled) {
		r.Look(func(*census.Census) { closing(time.Now()) })
		return true, nil
	}
	return true, err
}

// Poke changes each DaemonSet that is picked, and nothing that is in its template.
func (r *Driver) Poke(ctx context.Context, pick func(name string) bool) error {
	var sets []*appsv1.DaemonSet
	r.Look(func(c *census.Census) {
		for _, set := range c.Sets {
			if !set.Gone && pick(set.Name) {
				sets = append(sets, &appsv1.DaemonSet{ObjectMeta: set.ObjectMeta, Spec: set.Spec})
			}
		}
	})
	return Each(ctx, sets, func(ctx context.Context, before *appsv1.DaemonSet) error {
		after := before.DeepCopy()
		if r.Mapping.Has(workload.RevisionHistoryLimit) {
			objects.HistoryLimit(*cmp.Or(before.Spec.RevisionHistoryLimit, new(int32(10))) + 1)(after)
			return r.PutSet(ctx, after)
		}
		metav1.SetMetaDataAnnotation(&after.ObjectMeta, "rollcall.test/poked", time.Now().Format(time.RFC3339Nano))
		_, err := r.workloads.Patch(ctx, before, after)
		return err
	})
}

// Disregard leaves a field of the statuses unjudged, in the whole history.
func (r *Driver) Disregard(field workload.Field) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.Contains(r.history.Unreported, string(field)) {
		r.history.Unreported = append(slices.Clip(r.history.Unreported), string(field))
	}
}
