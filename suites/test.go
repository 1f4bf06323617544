package suites

import (
	"cmp"
	"path/filepath"
	"testing"

	"github.com/rollcall/rollcall/results"
)

// Test is Run for go test. It reports each spec as a subtest, which fails if the spec gates or ended in error, and
// it fails t if the run stops early. The run's folder defaults to one in t.ArtifactDir, which go test -artifacts keeps.
func Test(t *testing.T, options Options) *results.Report {
	t.Helper()
	if options.Out == "" {
		options.Out = filepath.Join(t.ArtifactDir(), "run")
	}
	report, err := Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range report.Specs {
		if spec.Outcome == results.Skipped || spec.Outcome == results.Unsupported {
			continue // The summary names them.
		}
		t.Run(spec.ID, func(t *testing.T) {
			if spec.Gates(options.Strict) || spec.Outcome == results.Error {
				t.Errorf("%s\n%s", spec.Outcome, spec.Explain())
			} else if spec.Outcome != results.Pass {
				t.Logf("%s, which doesn't gate: %s", spec.Outcome, cmp.Or(spec.Deviation, "it is advisory"))
			}
		})
	}
	if err := report.WriteSummary(t.Output()); err != nil || report.ExitCode() != 0 {
		t.Fail()
	}
	return report
}
