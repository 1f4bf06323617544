// Package trial is the API for benchmark variants. A trial is one run of one variant at one cluster size.
//
// A variant is a func(*T) in the Variants of a Scenario in package bench. It sets up, measures and reports:
//
//	daemonSets := t.Workload() // The built-in DaemonSet or the user's, not yet created.
//	t.ApplyNodes()             // Creates t.Nodes. Call t.EditNode before, for other labels or taints.
//	t.Deploy(daemonSets)
//	targets := t.PickTargets(daemonSets, t.EventCount())
//	m := t.Measure(func() {
//		t.SendEvents(len(targets), t.EventInterval(), func(ctx context.Context, i int) error {
//			return t.DeletePod(ctx, t.LatestPod(targets[i]))
//		})
//	})
//	t.Report(trial.Info("pods_deleted", stats.Count), float64(len(targets))) // Optional: the variant's own metrics.
//	t.ReportCosts(m, len(targets))                                           // The metrics that every variant has.
//
// Change the cluster only through T and the bulk.Driver that it embeds, so that the history records the change. The methods of T end
// the trial when they fail. Those of the Driver return an error, for T.Must, T.SendEvents or ForEach. Take timeouts from T.Timeouts.
// After the variant returns, the trial waits for correct statuses and checks the invariants.
package trial

import (
	"context"
	"time"

	"github.com/rollcall/rollcall/bench/internal/crowd"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// Scenario is a group of variants that answer one question about the subject's cost.
type Scenario struct {
	// Name has its question in results.QuestionOf.
	Name     string
	Variants []Variant
	// OnlyIfNamed excludes the scenario from the default run.
	OnlyIfNamed bool
	// Derive, if set, derives more metrics from those that one repeat gave for all variants.
	Derive func(lookUp func(variant, metric string) (float64, bool)) []results.Benchmark
}

// Variant is one benchmark of a scenario.
type Variant struct {
	Name string
	Run  func(*T)
	// Estimate is roughly how long the variant measures on a small cluster, beyond Params.Duration if it is Timed.
	Estimate time.Duration
	Timed    bool
	// Nodes, if set, is the size at which the variant's effect shows, and takes the place of the usual default.
	Nodes int
	// Method is results.Benchmark.Method. Add 1 when a change to the variant changes what its metrics mean.
	Method int
	// Requires lists the capabilities without which the variant is skipped.
	Requires []workload.Capability
	// With --workload, those marked BuiltIn are left out, and the one marked ForWorkload runs. A variant with neither mark always runs.
	BuiltIn, ForWorkload bool
	ClusterConfig
}

// ClusterConfig says what kind of cluster a variant needs. The zero value suits most variants.
type ClusterConfig struct {
	// RealScheduler makes kube-scheduler, and not the fleet, bind the pods.
	RealScheduler bool
	// Crowd is the pods that the cluster has before the subject starts.
	Crowd crowd.Kind
	// For measuring rollcall itself: Stock leaves the control plane untuned, Kwok replaces the fleet, and Untapped removes the tap.
	Stock, Kwok, Untapped bool
}

// The names, in reports, of the processes that aren't part of the control plane.
const (
	FleetProcess    = "fleet"
	subjectProcess  = "subject"
	rollcallProcess = "rollcall"
)

// Testbed is the environment that trials run in.
type Testbed struct {
	*testenv.Environment
	Bulk    *bulk.Cluster
	Profile *profile.Profile
	// ReadProcesses returns the usage of the fleet, and of each control plane process that can be read, by name.
	ReadProcesses func(context.Context) (map[string]cluster.Usage, error)
	// RealScheduler is true if kube-scheduler binds the pods.
	RealScheduler bool
	// Shards is the number of pods that the fleet runs in, or 0.
	Shards int
}

// Params describes one trial to run.
type Params struct {
	Scenario string
	Variant  Variant
	// Events and Nodes are the values of --events and --nodes.
	Events, Nodes int
	// Duration is the value of --duration.
	Duration  time.Duration
	Miniature *miniature.Cluster
	// FilePrefix is the path prefix of the files that the trial writes.
	FilePrefix string
	Pprof      bool
}

// Outcome is the result of a trial.
type Outcome struct {
	results.Trial
	Benchmarks []results.Benchmark
	History    *history.History
}
