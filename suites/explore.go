package suites

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/explore"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// ExploreOptions configures Explore. Each field is the flag of the same name.
type ExploreOptions struct {
	// Seed decides the scenarios. By default it is drawn at random.
	Seed *uint64
	// Duration is how long new scenarios are generated: five minutes by default.
	Duration time.Duration
	// FailFast ends the search with the first finding that isn't known.
	FailFast bool
	// Replay is the path of a scenario to play instead.
	Replay string

	// The rest is as in Options.
	Target   Target
	Out      string
	Parallel int
	Progress io.Writer
}

// Explore is Run with generated scenarios in place of the specs. Each finding stands in the report as a failed spec.
func Explore(ctx context.Context, o ExploreOptions) (*results.Report, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	search := explore.Search{
		Seed: *cmp.Or(o.Seed, new(rand.Uint64N(1e9))), Duration: cmp.Or(o.Duration, 5*time.Minute), FailFast: o.FailFast, Progress: o.Progress,
	}
	work := search.Run
	exploration := &results.Exploration{Seed: search.Seed, Seconds: search.Duration.Seconds(), Findings: []results.Finding{}}
	if o.Replay != "" {
		s, err := scenario.Load(o.Replay, model.Guarantees())
		if err != nil {
			return nil, err
		}
		work = explore.Replay{File: o.Replay, Scenario: s, Progress: o.Progress}.Run
		exploration = &results.Exploration{Replay: o.Replay, Findings: []results.Finding{}}
	}
	options := coordinator.Options{Target: o.Target, Out: o.Out, Parallel: o.Parallel, Progress: o.Progress}
	return coordinator.RunSession(ctx, catalogue(), options, func(r *results.Report) { r.Exploration = exploration }, work)
}

func (o ExploreOptions) validate() error {
	cluster := o.Target.Cluster
	if err := cluster.Validate(); err != nil {
		return err
	}
	switch {
	case !cluster.Can().Dedicated:
		return usage.Errorf("exploring needs the tap, and the node controllers to be off, so it takes no --cluster %s", cluster.Type)
	case o.Duration < 0:
		return usage.Errorf("--duration: %v is no time to explore in", o.Duration)
	case o.Replay != "" && (o.Seed != nil || o.Duration != 0 || o.FailFast):
		return usage.Errorf("--replay plays one file, so it takes no --seed, --duration or --fail-fast")
	}
	return nil
}
