package testenv

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/artifacts/kubebuild"
	"github.com/rollcall/rollcall/results"
)

// saveCoverage writes coverage.out and adds its summary to the report, if the subject has counters. The environments must be closed.
func (r *Run) saveCoverage(ctx context.Context, stop *results.Stop) error {
	i := slices.IndexFunc(r.targets, func(t *ResolvedTarget) bool { return t.counters != nil })
	if i < 0 || !r.targets[i].started.Load() {
		return nil
	}
	if stop != nil && stop.Cause == results.SubjectFailed { // Lines would seem unreached that were not.
		r.Report.Subject.Notes = append(r.Report.Subject.Notes, "there is no coverage, since a subject that fails may lose its counters")
		return nil
	}
	target := r.targets[i]
	profile, summary, err := kubebuild.ReadCoverage(context.WithoutCancel(ctx), target.counters.Path, target.Subject.Changes())
	if err != nil {
		return fmt.Errorf("reading the subject's coverage: %w", err)
	}
	r.Report.Coverage = summary
	return r.Folder.WriteFile(results.CoverageFile, profile)
}

// StatementsReached returns how many statements a subject with counters had reached when it last wrote them.
func (r *ResolvedTarget) StatementsReached(ctx context.Context) (reached int, _ error) {
	_, summary, err := kubebuild.ReadCoverage(ctx, r.counters.Path, nil)
	if err != nil {
		return 0, err
	}
	for _, pkg := range summary.Packages {
		reached += pkg.Reached
	}
	return reached, nil
}
