// Package bench measures what a DaemonSet controller costs at scale: the scenarios, one file each, and the way to run them.
//
// As with the package suites, Run starts copies of the calling executable as its child processes.
package bench

import (
	"context"

	"github.com/rollcall/rollcall/bench/internal/runner"
	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// Options configures Run. Each field is the flag of the same name, and its Target is as in suites.Options. The zero value
// runs every scenario once, on the default release, with each variant's default number of nodes.
type Options = runner.Options

// Side names one subject in Controller, and the folder for its run in Out.
type Side = runner.Side

// Case is one variant at one size, as Options.Plan is given it.
type Case = runner.Case

// Run starts a cluster and the subject, measures, writes the run's folder and stops everything again.
//
// An error without a report means wrong options or input. A subject or cluster that fails, or the end of ctx, is not
// an error: the report says so, and its ExitCode is not 0.
func Run(ctx context.Context, options Options) (*results.Report, error) {
	reports, err := Interleave(ctx, options, Side{Controller: options.Target.Controller, Out: options.Out})
	if len(reports) == 0 {
		return nil, err
	}
	return reports[0], err
}

// Interleave measures several subjects alternately, so that a machine which changes its pace favours none, and returns a
// report for each. The sides take the place of Target.Controller and Out. Unless Target.Kubernetes is set, all run on the
// newest of their control planes. Sides that install nothing take turns on one local cluster. Otherwise each gets a new
// cluster for each scenario and repeat.
func Interleave(ctx context.Context, options Options, sides ...Side) ([]*results.Report, error) {
	return runner.Run(ctx, catalogue(), options, sides)
}

// CheckScenarios returns an error for a name that Options.Scenarios doesn't take.
func CheckScenarios(names []string) error { return runner.CheckScenarios(catalogue(), names) }

// Info describes a scenario.
type Info struct {
	Name, Question string
	Variants       []string
}

// List describes every scenario.
func List() []Info {
	return lists.Map(catalogue(), func(s trial.Scenario) Info {
		return Info{Name: s.Name, Question: results.QuestionOf(s.Name), Variants: lists.Map(s.Variants, func(v trial.Variant) string { return v.Name })}
	})
}

func catalogue() []trial.Scenario {
	return []trial.Scenario{converge(), resync(), fanout(), affinity(), rollout(), scaledown(), churn(), peer()}
}
