package rig

import (
	"cmp"
	"context"
	"errors"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/census"
	"github.com/rollcall/rollcall/internal/history"
	"github.com/rollcall/rollcall/internal/invariants"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/workload"
)

// Conclude records the closing barrier, at which each status must be right. If one is wrong, it first pokes the
// DaemonSets, as a spec does, and waits for the subject. Whether that has helped is for the invariants to say.
func (r *Rig) Conclude(ctx context.Context, patience time.Duration) (poked bool, _ error) {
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
	if err := r.pokeAll(ctx); err != nil {
		return true, err
	}
	_, err := r.Await(ctx, patience, wrong)
	if errors.Is(err, ErrStalled) {
		r.Look(func(*census.Census) { closing(time.Now()) })
		return true, nil
	}
	return true, err
}

// pokeAll changes each DaemonSet, and nothing that is in its template.
func (r *Rig) pokeAll(ctx context.Context) error {
	var sets []*appsv1.DaemonSet
	r.Look(func(c *census.Census) {
		for _, set := range c.Sets {
			if !set.Gone {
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
		metav1.SetMetaDataAnnotation(&after.ObjectMeta, "rollcall.test/poked", "true")
		_, err := r.workloads.Patch(ctx, before, after)
		return err
	})
}
