package suites_test

import (
	"cmp"
	"flag"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/testenv/testcluster"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

var (
	controller = flag.String("controller", "", "the subject of TestConformance")
	focus      = flag.String("focus", "", "the specs that TestConformance runs")
)

// run ends the test unless the run comes to its end.
func run(t *testing.T, options suites.Options) *results.Report {
	t.Helper()
	testcluster.SkipIfShort(t)
	options.Out = cmp.Or(options.Out, filepath.Join(t.ArtifactDir(), "run"))
	report, err := suites.Run(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	if stop := report.Stop; stop != nil {
		t.Fatalf("the run stopped early: %s\n%q", stop.Message, stop.Log)
	}
	return report
}

// TestConformance is the suite under go test, with a subtest for each spec.
func TestConformance(t *testing.T) {
	testcluster.SkipIfShort(t)
	report := suites.Test(t, suites.Options{Controller: *controller, Focus: *focus})
	if *controller == "" {
		expectOutcomes(t, report, append(neverPassed(),
			"status/follows-taint-added", "resync/label-returns-beside-finished-pod", "surge/rollout-beside-pod-of-deleted-node"))
	}
}

// neverPassed is what every release from 1.25 on fails.
func neverPassed() []string {
	return []string{
		"placement/long-name", "lifecycle/failing-pod-backs-off-with-surge", "lifecycle/succeeding-pod-backs-off",
		"ownership/adopted-pods-are-rolled", "status/follows-node-deleted", "scaledown/pending-pod-removed-unprompted",
		"skew/node-behind-honours-min-ready", "skew/surge-with-node-ahead", "faults/namesake-during-slow-write",
		"surge/staggered-successors", "surge/available-one-of-two-old-pods-stays", "faults/namesake-keeps-own-status",
		"faults/other-deletions-keep-budget", "faults/new-pod-never-seen", "revisions/rollback-before-revision-is-seen",
	}
}

func TestOldReleaseFailsWhatUpstreamHasFixedSince(t *testing.T) {
	fixed := []string{
		"lifecycle/succeeded-pod-replaced", "lifecycle/terminal-deleting-pod-replaced", "lifecycle/lingering-pod-is-no-duplicate",
		"rollout/budget-across-bad-templates", "rollout/passes-a-lingering-finished-pod", "surge/skips-untolerated-node",
		"status/reported-when-creates-refused", "rollout/unready-old-pod-uses-budget",
	}
	// The night runs the whole suite on it.
	report := run(t, suites.Options{Controller: "1.25.3", Focus: strings.Join(fixed, "|") + "|^rollout/|^status/follows-taint|beside-pod-of-deleted-node"})
	expectOutcomes(t, report, fixed)
	if ran := slices.DeleteFunc(slices.Clone(report.Specs), func(s results.Spec) bool { return !slices.Contains(fixed, s.ID) }); len(ran) != len(fixed) {
		t.Errorf("only %d of the %d specs ran", len(ran), len(fixed))
	}
	if report.ExitCode() != 1 {
		t.Errorf("the exit code is %d", report.ExitCode())
	}

	// The stored history alone must lead to the same violation.
	spec := report.Specs[slices.IndexFunc(report.Specs, func(s results.Spec) bool { return s.ID == "rollout/budget-across-bad-templates" })]
	stored, err := history.Load(filepath.Join(report.Dir, spec.History))
	if err != nil {
		t.Fatal(err)
	}
	violations := invariants.Check(stored)
	if len(violations) == 0 || violations[0].Guarantee != invariants.AvailabilityBudget {
		t.Errorf("the stored history gives %+v", violations)
	}
	if len(spec.Evidence) < 2 || spec.Evidence[1].Node == "" || !slices.ContainsFunc(spec.Timeline, func(m results.Moment) bool { return m.Violation }) {
		t.Errorf("the failure doesn't show where and when:\n%s", spec.Explain())
	}
}

func TestAPodOfAnotherNamespaceStandsInOn1_33(t *testing.T) {
	t.Parallel()
	const id = "isolation/pod-names-owner-in-other-namespace"
	expectOutcomes(t, run(t, suites.Options{Controller: "1.33.4", Focus: "^isolation/.*(pod|namesake)-.*other-namespace"}), []string{id})
}

func TestConfusingNamespacesFailsOnlyTheSpecsAboutThat(t *testing.T) {
	t.Parallel()
	report := run(t, suites.Options{Controller: "reference+confuse-namespaces", Focus: "^isolation/namesake-in|^taints/(un|tol)"})
	expectOutcomes(t, report, []string{"isolation/namesake-in-other-namespace"})
}

func TestReferencePassesEverything(t *testing.T) {
	report := run(t, suites.Options{Controller: "reference", Strict: true})
	expectOutcomes(t, report, nil)
	if report.Verdict != results.Conformant {
		t.Errorf("the verdict is %s", report.Verdict)
	}
}

// expectOutcomes asks that exactly the named specs fail, and that the others pass.
func expectOutcomes(t *testing.T, report *results.Report, failing []string) {
	t.Helper()
	seen := map[string]string{"affinity/required-label-removed": "evicts", "scaledown/wildcard-toleration": "recreates"}
	// The default release has neither feature gate, and the reference controller needs only the one of the API server.
	unsupported := []string{"taints/greater-and-less-than", "taints/no-execute-value-falls"}
	if !strings.HasPrefix(report.Subject.Name, "reference") {
		unsupported = append(unsupported, "faults/other-pod-is-not-own-create", "faults/pod-watch-delayed-without-consistency")
	}
	for _, spec := range report.Specs {
		want := results.Pass
		switch {
		case slices.Contains(failing, spec.ID):
			want = results.Fail
		case spec.ID == "faults/pod-watch-delayed-for-minutes":
			want = results.Skipped
		case slices.Contains(unsupported, spec.ID):
			want = results.Unsupported
		}
		if spec.Outcome != want || spec.Observed != cmp.Or(seen[spec.ID], spec.Observed) {
			t.Errorf("%s: %s %q, want %s %q\n%s", spec.ID, spec.Outcome, spec.Observed, want, seen[spec.ID], spec.Explain())
		}
	}
}

// TestAllowedVariantsPass keeps the suite from demanding more than the documentation does.
func TestAllowedVariantsPass(t *testing.T) {
	for switches, focus := range map[string]string{
		"keep-on-unlabel":  "^affinity/.*(removed|kept)",
		"capacity-indexed": "capacity|filler",
		"capacity-naive":   "capacity|filler",
	} {
		t.Run(switches, func(t *testing.T) {
			t.Parallel()
			report := run(t, suites.Options{Controller: "reference+" + switches, Focus: focus})
			for _, spec := range report.Specs {
				if spec.Outcome != results.Pass {
					t.Errorf("%s: %s\n%s", spec.ID, spec.Outcome, spec.Explain())
				}
				if spec.ID == "affinity/required-label-removed" && spec.Observed != "keeps" {
					t.Errorf("%s saw %q", spec.ID, spec.Observed)
				}
			}
		})
	}
}
