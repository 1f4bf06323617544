package suites

import (
	"flag"
	"path/filepath"
	"sync"
	"testing"

	"github.com/rollcall/rollcall/results"
)

// Test is Run for go test. Each spec is a subtest, so -run and -skip select specs. The subtests run side by side, and each reports as
// its spec ends: it fails if the spec gates or ended in error. t fails too if the run stops early, and is skipped if no spec is selected.
// The run's folder defaults to one in t.ArtifactDir, which go test -artifacts keeps.
func Test(t *testing.T, options Options) *results.Report {
	t.Helper()
	if options.Out == "" {
		options.Out = filepath.Join(t.ArtifactDir(), "run")
	}
	if failFast := flag.Lookup("test.failfast"); failFast != nil && failFast.Value.String() == "true" {
		options.FailFast = true
	}
	listed, err := options.List()
	if err != nil {
		t.Fatal(err)
	}

	// Only package testing knows which subtests it selects. So each is started, and then waits for the run of all that were.
	var run *backgroundRun
	var subtests sync.WaitGroup
	var selected []string
	started := make(chan struct{})
	for _, spec := range listed {
		isSelected := make(chan bool, 2)
		subtests.Go(func() {
			t.Run(spec.ID, func(t *testing.T) {
				isSelected <- true
				<-started
				reportTo(t, run.await(t.Context(), spec.ID))
			})
			isSelected <- false
		})
		if <-isSelected {
			selected = append(selected, spec.ID)
		}
	}
	if len(selected) == 0 {
		t.Skip("-run and -skip select no spec")
	}
	run = startInBackground(t.Context(), options, listed, selected)
	close(started)
	subtests.Wait()
	<-run.done
	if run.err != nil {
		t.Fatal(run.err)
	}
	if err := run.report.WriteSummary(t.Output()); err != nil || run.report.ExitCode() != 0 {
		t.Fail()
	}
	return run.report
}

func reportTo(t *testing.T, result testResult) {
	switch {
	case result.failed:
		t.Error(result.text)
	case result.skipped:
		t.Skip(result.text)
	default:
		t.Log(result.text)
	}
}
