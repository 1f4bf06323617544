package suites

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/types"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

const (
	containerText = "DaemonSet conformance"
	// suiteLabel is on every spec, so that a filter can tell them from the suite's own.
	suiteLabel = "rollcall"
)

// Describe registers the specs with a Ginkgo suite. Call it at the top level, as in var _ = suites.Describe(options). Each spec has the labels
// rollcall, its area and its level, so --label-filter selects specs, as do --focus and --skip. The selected specs run side by side.
func Describe(options Options) bool {
	var suite ginkgo.Report
	ginkgo.ReportBeforeSuite(func(report ginkgo.Report) { suite = report })
	// Serial keeps the container in the process that has been given the suite's report.
	return ginkgo.Describe(containerText, ginkgo.Label(suiteLabel), ginkgo.Ordered, ginkgo.ContinueOnFailure, ginkgo.Serial, func() {
		listed, err := options.List()
		if err != nil {
			ginkgo.It("has valid options", func() { ginkgo.Fail(err.Error()) })
			return
		}
		var run *backgroundRun
		anyFailed := false
		ginkgo.BeforeAll(func() {
			selected := lists.Filter(listed, func(spec Info) bool { return isSelected(suite, spec) })
			options.FailFast = options.FailFast || suite.SuiteConfig.FailFast
			ctx, cancel := context.WithCancel(context.Background())
			run = startInBackground(ctx, options, listed, lists.Map(selected, func(spec Info) string { return spec.ID }))
			ginkgo.DeferCleanup(func(node context.Context) {
				defer context.AfterFunc(node, cancel)()
				if ginkgo.CurrentSpecReport().State.Is(interrupted) {
					cancel()
				}
				reportRunToGinkgo(run, anyFailed)
			})
		})
		for _, spec := range listed {
			ginkgo.It(spec.ID, labelsOf(spec), func(ctx context.Context) {
				switch result := run.await(ctx, spec.ID); {
				case result.failed:
					anyFailed = true
					ginkgo.Fail(result.text)
				case result.skipped:
					ginkgo.Skip(result.text)
				default:
					ginkgo.AddReportEntry("outcome", result.text, ginkgo.ReportEntryVisibilityFailureOrVerbose)
				}
			})
		}
	})
}

const interrupted = types.SpecStateInterrupted | types.SpecStateTimedout | types.SpecStateAborted

func labelsOf(spec Info) ginkgo.Labels {
	area, _, _ := strings.Cut(spec.ID, "/")
	return ginkgo.Label(area, string(spec.Level))
}

// isSelected predicts whether Ginkgo will run a spec, which it tells only when it does.
func isSelected(suite ginkgo.Report, spec Info) bool {
	config, text := suite.SuiteConfig, strings.Join([]string{suite.SuiteDescription, containerText, spec.ID}, " ")
	matches := func(patterns []string) bool {
		return regexp.MustCompile(strings.Join(patterns, "|")).MatchString(text) // Ginkgo has compiled the same.
	}
	labels := slices.Concat(labelsOf(spec), suite.SuiteLabels, []string{suiteLabel, "Serial"}) // Ginkgo adds the last.
	return labels.MatchesLabelFilter(config.LabelFilter) && matches(config.FocusStrings) && (len(config.SkipStrings) == 0 || !matches(config.SkipStrings))
}

// reportRunToGinkgo waits for the run's end, and fails the suite for what went wrong outside the specs.
func reportRunToGinkgo(run *backgroundRun, anySpecFailed bool) {
	<-run.done
	if run.err != nil {
		ginkgo.Fail(run.err.Error())
	}
	var summary strings.Builder
	_ = run.report.WriteSummary(&summary) // A strings.Builder never fails.
	failedOutsideSpecs := len(run.report.Evidence) > 0 || run.report.Stop != nil && run.report.Stop.Cause != results.FailedFast
	if run.report.ExitCode() != 0 && (failedOutsideSpecs || !anySpecFailed) {
		ginkgo.Fail(summary.String())
	}
	ginkgo.AddReportEntry("rollcall", summary.String(), ginkgo.ReportEntryVisibilityFailureOrVerbose)
}
