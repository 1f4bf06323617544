package results

import (
	"bytes"
	"encoding/json"
	"encoding/xml"
	"os"
	"regexp"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestVerdictsAndExitCodes(t *testing.T) {
	passed := Spec{Level: Core, Outcome: Pass}
	of := func(specs ...Spec) Report { return Report{Specs: append(specs, passed)} }
	strict := func(r Report) Report { r.Settings.Strict = true; return r }
	stopped := func(r Report, cause Cause) Report { r.Stop = &Stop{Cause: cause}; return r }
	failed, known := Spec{Level: Extended, Outcome: Fail}, Spec{Level: Core, Outcome: Fail, Known: true}
	duplicates, knownDuplicates := []Evidence{{Invariant: "one-pod-per-node"}}, []Evidence{{Invariant: "one-pod-per-node", Known: true}}
	for name, c := range map[string]struct {
		report  Report
		verdict Verdict
		code    int
	}{
		"all pass":              {of(), Conformant, 0},
		"a failure":             {of(failed), Failed, 1},
		"a known one":           {of(known), Deviates, 0},
		"a known one, strict":   {strict(of(known)), Failed, 1},
		"advisory":              {of(Spec{Level: Advisory, Outcome: Fail}), Conformant, 0},
		"advisory, strict":      {strict(of(Spec{Level: Advisory, Outcome: Fail})), Failed, 1},
		"pinned though known":   {of(Spec{Level: Observed, Outcome: Fail, Known: true, Expected: "keeps"}), Failed, 1},
		"an error":              {of(Spec{Outcome: Error}), NoVerdict, 3},
		"no outcome":            {of(Spec{}), NoVerdict, 3},
		"an error and a fail":   {of(Spec{Outcome: Error}, failed), Failed, 1},
		"core skipped":          {of(Spec{Level: Core, Outcome: Skipped}), Partial, 0},
		"core unsupported":      {of(Spec{Level: Core, Outcome: Unsupported}), Partial, 0},
		"extended unsupported":  {of(Spec{Level: Extended, Outcome: Unsupported}), Conformant, 0},
		"focused":               {Report{Specs: []Spec{passed}, NotSelected: 1}, Partial, 0},
		"no spec":               {Report{}, NoVerdict, 3},
		"nothing supported":     {strict(Report{Specs: []Spec{{Level: Extended, Outcome: Unsupported}}, NotSelected: 1}), NoVerdict, 3},
		"extended left out":     {Report{Specs: []Spec{passed, {Level: Extended, Outcome: Skipped}}, Settings: Settings{Skip: "x"}}, Partial, 0},
		"a pin that never ran":  {of(Spec{Level: Observed, Outcome: Unsupported, Expected: "keeps"}), NoVerdict, 3},
		"known, and more":       {of(Spec{Level: Core, Outcome: Fail, Known: true, Evidence: duplicates}), Failed, 1},
		"known, and about it":   {of(Spec{Level: Core, Outcome: Fail, Known: true, Evidence: duplicates, About: []string{"one-pod-per-node"}}), Deviates, 0},
		"advisory, and more":    {of(Spec{Level: Advisory, Outcome: Fail, Evidence: duplicates}), Failed, 1},
		"outside the specs":     {Report{Specs: []Spec{passed}, Evidence: duplicates}, Failed, 1},
		"a clean trial":         {Report{Trials: []Trial{{}}}, Partial, 0},
		"a trial that breaks":   {Report{Trials: []Trial{{}, {Evidence: duplicates}}}, Failed, 1},
		"a trial, as known":     {Report{Trials: []Trial{{Evidence: knownDuplicates}}}, Partial, 0},
		"and otherwise too":     {Report{Trials: []Trial{{Evidence: slices.Concat(knownDuplicates, duplicates)}}}, Failed, 1},
		"a cluster that failed": {Report{Trials: []Trial{{}, {Skipped: "why", ClusterFailed: true}}}, NoVerdict, 3},
		"only skipped trials":   {Report{Trials: []Trial{{Skipped: "why"}}}, NoVerdict, 3},
		"the subject crashed":   {stopped(of(), SubjectFailed), Failed, 1},
		"the cluster failed":    {stopped(of(), HarnessFailed), NoVerdict, 3},
		"killed":                {stopped(of(), Unfinished), NoVerdict, 3},
		"interrupted":           {stopped(of(failed), Interrupted), Failed, 130},
	} {
		if verdict, code := c.report.Judge(), c.report.ExitCode(); verdict != c.verdict || code != c.code {
			t.Errorf("%s: %s, exit %d", name, verdict, code)
		}
	}
}

var anyReport = rapid.Custom(func(t *rapid.T) *Report {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"]]></failure>", "\x1b[2J", "<b a=\"&\">\x00"}))
	report := &Report{FormatVersion: FormatVersion, Rollcall: "test", Subject: Subject{Name: text.Draw(t, "name")}, Settings: Settings{Strict: rapid.Bool().Draw(t, "strict")}}
	report.Specs = rapid.SliceOf(rapid.Custom(func(t *rapid.T) Spec {
		return Spec{
			ID:       "area/" + text.Draw(t, "id"),
			Level:    rapid.SampledFrom([]Level{Core, Extended, Advisory, Observed}).Draw(t, "level"),
			Outcome:  rapid.SampledFrom([]Outcome{Pass, Pass, Pass, Fail, Skipped, Unsupported, Error, ""}).Draw(t, "outcome"),
			Known:    rapid.Bool().Draw(t, "known"),
			Evidence: []Evidence{{Message: text.Draw(t, "evidence"), Invariant: rapid.SampledFrom([]string{"", "", "", "a", "b"}).Draw(t, "invariant")}},
			About:    []string{"a"},
		}
	})).Draw(t, "specs")
	report.Evidence = rapid.SliceOfN(rapid.Just(Evidence{Invariant: "a", Message: text.Draw(t, "outside")}), 0, 1).Draw(t, "outside the specs")
	if cause := rapid.SampledFrom([]Cause{"", "", "", SubjectFailed, HarnessFailed, Interrupted}).Draw(t, "cause"); cause != "" {
		report.Stop = &Stop{Cause: cause, Log: []string{text.Draw(t, "log")}}
	}
	return report
})

func TestEveryFormAgreesWithTheExitCodeAndKeepsTextAsText(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, report := NewGomega(func(message string, _ ...int) { t.Fatal(message) }), anyReport.Draw(t, "report")
		var junit, summary bytes.Buffer
		var parsed junitSuites
		g.Expect(report.WriteJUnit(&junit)).To(Succeed())
		g.Expect(xml.Unmarshal(junit.Bytes(), &parsed)).To(Succeed())
		g.Expect(parsed.Suite.Cases).To(HaveLen(parsed.Suite.Tests))
		red := slices.ContainsFunc(parsed.Suite.Cases, func(c junitCase) bool { return c.Failure != nil || c.Error != nil })
		g.Expect(red).To(Equal(report.ExitCode() != 0))

		g.Expect(report.WriteSummary(&summary)).To(Succeed())
		g.Expect(summary.String()).NotTo(ContainSubstring("\x1b"))
		g.Expect(regexp.MustCompile(`(?m)^PASS[,:]`).MatchString(summary.String())).To(Equal(report.ExitCode() == 0), summary.String())
	})
}

func TestATruncatedReportIsRejected(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text, err := json.Marshal(anyReport.Draw(t, "report"))
		if _, wholeErr := parse(text); err != nil || wholeErr != nil {
			t.Fatal(err, wholeErr)
		}
		if _, err := parse(text[:rapid.IntRange(0, len(text)-1).Draw(t, "cut")]); err == nil {
			t.Fatal("it was accepted")
		}
	})
}

func TestParseErrorsNameTheCause(t *testing.T) {
	for text, want := range map[string]string{
		`{"kind":"List"}`:                     "not a rollcall report",
		`[]`:                                  "not a rollcall report",
		`{"formatVersion":2,"specs":{}}`:      "format version 2 is newer",
		"{\"formatVersion\":1,\n\"specs\":7}": "line 2: specs can't be a JSON number",
	} {
		NewWithT(t).Expect(parse([]byte(text))).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestAStoredReportOfFormatVersion1RoundTrips(t *testing.T) {
	for _, path := range []string{"testdata/v1/report.json", "testdata/v1/bench.json", "testdata/v1/explore.json"} {
		g := NewWithT(t)
		stored, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		report, err := Load(path)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(report)).To(MatchJSON(stored), path)
		g.Expect(report.Judge()).To(Equal(report.Verdict), path)
		windows, err := parse(append([]byte("\ufeff"), bytes.ReplaceAll(stored, []byte("\n"), []byte("\r\n"))...))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(windows)).To(MatchJSON(stored), path)
	}
}

func TestAnExcusedViolationIsSkippedInJUnitWhateverTheOutcome(t *testing.T) {
	for _, outcome := range []Outcome{Fail, Error, ""} {
		spec := Spec{Level: Core, Outcome: outcome, Known: true, About: []string{"a"}, Evidence: []Evidence{{Invariant: "a"}}}
		if c := spec.junit(false); c.Skipped == nil || c.Error != nil {
			t.Errorf("outcome %q: %+v", outcome, c)
		}
	}
}
