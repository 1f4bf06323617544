package suites

import (
	"cmp"
	"context"
	"io"
	"math/rand/v2"
	"time"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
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
	// Duration is how long new scenarios are made up: five minutes by default.
	Duration time.Duration
	// FailFast ends the search with the first finding that isn't known.
	FailFast bool
	// Replay is the path of a scenario to play instead.
	Replay string

	// The rest is as in Options.
	Controller, Cluster, Kubernetes, Binaries, NodeImage, Out string
	Parallel                                                  int
	Progress                                                  io.Writer
}

// Explore is Run with generated scenarios in place of the specs. Each finding stands in the report as a failed spec.
func Explore(ctx context.Context, o ExploreOptions) (*results.Report, error) {
	search := explore.Search{Seed: *cmp.Or(o.Seed, new(rand.Uint64N(1e9))), Duration: cmp.Or(o.Duration, 5*time.Minute), FailFast: o.FailFast, Progress: o.Progress}
	described, job := &results.Exploration{Seed: search.Seed, Seconds: search.Duration.Seconds(), Findings: []results.Finding{}}, search.Run
	switch {
	case o.Cluster == testenv.Existing:
		return nil, usage.Errorf("exploring needs the tap, and the node controllers to be off, so it takes no --cluster existing")
	case o.Duration < 0:
		return nil, usage.Errorf("--duration: %v is no time to explore in", o.Duration)
	case o.Replay != "" && (o.Seed != nil || o.Duration != 0 || o.FailFast):
		return nil, usage.Errorf("--replay plays one file, so it takes no --seed, --duration or --fail-fast")
	case o.Replay != "":
		s, err := scenario.Load(o.Replay, model.Guarantees())
		if err != nil {
			return nil, err
		}
		described, job = &results.Exploration{Replay: o.Replay, Findings: []results.Finding{}}, explore.Replay{File: o.Replay, Scenario: s, Progress: o.Progress}.Run
	}
	options := coordinator.Options{
		Controller: o.Controller, Cluster: o.Cluster, Kubernetes: o.Kubernetes, Binaries: o.Binaries, NodeImage: o.NodeImage, Out: o.Out, Parallel: o.Parallel, Progress: o.Progress,
	}
	if o.Cluster == testenv.Kind {
		options.Kubelets = 1 // Scenarios use none.
	}
	return coordinator.Host(ctx, catalogue(), options, func(r *results.Report) { r.Exploration, r.NotSelected = described, 0 }, job)
}
