// Package worker is the child process that runs one spec under Ginkgo.
//
// Ginkgo runs one spec at a time per process, once, and handles signals itself. So the coordinator never runs it,
// and specs run side by side as processes.
package worker

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/extensions/globals"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// Role is what a copy of this executable is started as, to be a worker.
const Role proc.Role = "rollcall-worker"

// Work runs the spec that the coordinator assigns, out of a catalogue or generated from a script.
func Work(catalogue []harness.Spec, generate func(id string, script []byte) (harness.Spec, error)) error {
	coordinator := link.Dial()
	job, err := coordinator.Assignment()
	if err != nil {
		return err
	}
	catalogue = append(slices.Clip(catalogue), harness.Canary())
	if job.Script != nil {
		generated, err := generate(job.Spec, job.Script)
		if err != nil {
			return err
		}
		catalogue = append(catalogue, generated)
	}
	i := slices.IndexFunc(catalogue, func(s harness.Spec) bool { return s.ID == job.Spec })
	if i < 0 {
		return fmt.Errorf("there is no spec %q", job.Spec)
	}
	return coordinator.Finish(run(catalogue[i], job, coordinator))
}

func run(spec harness.Spec, job link.Assignment, coordinator link.Coordinator) link.Result {
	globals.Reset() // The executable may be a user's test, with Ginkgo specs of its own.
	t := harness.New(spec, job, coordinator)
	var result link.Result
	ginkgo.It(spec.ID, func(ctx ginkgo.SpecContext) {
		ginkgo.DeferCleanup(func(ctx context.Context) {
			report := ginkgo.CurrentSpecReport()
			result = t.Finish(ctx, report.State == types.SpecStateInterrupted, os.Stdout)
			switch {
			case report.State == types.SpecStatePanicked:
				result = link.Result{Outcome: results.Error, Reason: "the spec panicked: " + report.Failure.ForwardedPanic}
			case result.Outcome == results.Fail && !report.Failed():
				ginkgo.Fail(result.Evidence[0].Message)
			}
		})
		t.Run(ctx)
	})
	suite, reporter := types.NewDefaultSuiteConfig(), types.NewDefaultReporterConfig()
	suite.Timeout = harness.Forever // Each wait has a limit of its own.
	reporter.NoColor, reporter.Succinct = true, true
	ginkgo.RunSpecs(ignored{}, "rollcall", suite, reporter)
	return result
}

// ignored stands in for testing.T. The result says more than Ginkgo's pass or fail.
type ignored struct{}

func (ignored) Fail() {}
