// Package bench measures what a DaemonSet controller costs at scale: the scenarios, one file each, and the way to run them.
//
// As with the package suites, Run starts copies of the calling executable as its child processes.
package bench

import (
	"context"
	"io"

	"github.com/rollcall/rollcall/bench/internal/runner"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/results"
)

// Options configures Run. Each field is the flag of the same name. The zero value runs every scenario once, on the
// default release with 200 nodes.
type Options struct {
	// Scenarios lists each as SCENARIO or SCENARIO/VARIANT. None, or "all", means all.
	Scenarios []string
	// Nodes is the sizes to sweep.
	Nodes  []int
	Repeat int
	// Events is how many a stream of events has.
	Events int
	// Workload and NodesFrom are the paths of the user's DaemonSets and nodes. "-" reads Stdin.
	Workload, NodesFrom string
	Stdin               io.Reader
	// Scheduler has the real one bind all pods.
	Scheduler bool
	// NoTap lets the subject talk to the API server directly.
	NoTap bool
	// SubjectQPS is the rate limit of the subject's client. By default it is lifted.
	SubjectQPS int
	// Pprof saves the subject's profiles.
	Pprof bool
	// FleetShards runs the fleet as that many pods, of FleetImage, on kind or an existing cluster.
	FleetShards int
	FleetImage  string
	// MetricsAddr is a loopback address to serve live metrics on, and Pushgateway a URL to push the results to.
	MetricsAddr, Pushgateway string
	// Again, if set, is given the reports once all has been measured. The variants of the figures that it returns
	// get as many repeats again.
	Again func(soFar []*results.Report) []*results.Benchmark
	// Progress, if set, shows the run as it goes.
	Progress io.Writer

	// The rest is as in suites.Options.
	Controller, Cluster, Kubernetes, Binaries, Out string
	NodeImage                                      string
	Keep                                           bool
	Kubeconfig, Context                            string
	AllowForeignPods, AllowDisturbance             bool
}

// Run starts a cluster and the subject, measures, writes the run's folder and takes all down again.
//
// An error without a report means wrong options or input. A subject or cluster that fails, or the end of ctx, is not
// an error: the report says so, and its ExitCode is not 0.
func Run(ctx context.Context, options Options) (*results.Report, error) {
	reports, err := Alternate(ctx, options, Side{options.Controller, options.Out})
	if len(reports) == 0 {
		return nil, err
	}
	return reports[0], err
}

// Side is a subject, and the folder for its run.
type Side struct{ Controller, Out string }

// Alternate measures several subjects in turns, so that a machine which changes its pace favours none, and returns a
// report for each. They take the place of Controller and Out. Unless Kubernetes is set, all run on the newest of
// their control planes. With more than one, each turn has a fresh cluster.
func Alternate(ctx context.Context, options Options, sides ...Side) ([]*results.Report, error) {
	converted := make([]runner.Side, len(sides))
	for i, side := range sides {
		converted[i] = runner.Side(side)
	}
	return runner.Run(ctx, catalogue(), runner.Options(options), converted)
}

// Info describes a scenario.
type Info struct {
	Name, Question string
	Variants       []string
}

// List describes them all.
func List() (infos []Info) {
	for _, s := range catalogue() {
		info := Info{Name: s.Name, Question: s.Question}
		for _, v := range s.Variants {
			info.Variants = append(info.Variants, v.Name)
		}
		infos = append(infos, info)
	}
	return infos
}

func catalogue() []trial.Scenario {
	return []trial.Scenario{converge(), resync(), fanout(), affinity(), rollout(), scaledown(), peer()}
}
