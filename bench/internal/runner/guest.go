package runner

import (
	"context"
	"errors"
	"fmt"

	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
)

// footprint is what the run would put on an existing cluster.
func (r *run) footprint() existing.Footprint {
	f := existing.Footprint{Benchmarks: true, Workload: r.Workload != "", Shards: r.FleetShards > 0, Topology: objects.TopologyKeys(r.mini.Sets)}
	for _, model := range r.mini.Models {
		for _, shape := range model.Shapes {
			f.Shapes = append(f.Shapes, shape.On)
		}
	}
	return f
}

// confirm aborts the run if it has lost its lease or its objects on an existing cluster. It comes between a trial,
// which ended with trialErr, and the recording of its outcome.
func (s *side) confirm(ctx context.Context, trialErr error) {
	v := s.venue
	if s.plan.Guest == nil || v == nil {
		return
	}
	if err := v.Confirm(ctx); err != nil {
		return
	}
	if v.rig == nil || usage.Is(trialErr) {
		return
	}
	err := v.rig.ConfirmObjects(ctx)
	if err == nil {
		return
	}
	if trialErr != nil && !errors.As(trialErr, new(testenv.SubjectFault)) { // It may be a write that failed, and the cause.
		err = fmt.Errorf("%w; %w", trialErr, err)
	}
	s.run.abort(err)
}
