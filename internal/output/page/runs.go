package page

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
)

// runView is a report with the texts that introduce it.
type runView struct {
	*results.Report
	// Label is unique on the page. So is Key, which names the run in addresses, and doesn't depend on the other runs.
	Label, Key     string
	Tone           answer.Tone
	Status, Counts string
	// Remarks has the run's warnings and notes, except for those that the page leads with.
	Remarks []string
	answer  *answer.Answer
	// cells has the outcome of each of Specs.
	cells []cellView
	// missingHistories lists the histories that the report names and its folder lacks.
	missingHistories []string
}

func newRuns(reports []*results.Report) []*runView {
	runs := lists.Map(reports, func(report *results.Report) *runView { return newRun(secret.Masked(report)) })
	uses := map[string]int{}
	for _, r := range runs {
		key := slug(r.Label) + r.Started.UTC().Format("-20060102T150405")
		if r.Key, uses[key] = key, uses[key]+1; uses[key] > 1 {
			r.Key += fmt.Sprint("~", uses[key])
		}
	}
	disambiguateLabels(runs, func(i int) string { return runs[i].Started.UTC().Format(", 2006-01-02 15:04") })
	disambiguateLabels(runs, func(i int) string { return fmt.Sprintf(" (%d)", i+1) })
	return runs
}

var notInAddresses = regexp.MustCompile(`[^\pL\pN./_-]+`)

// slug returns a name as it stands in the page's address.
func slug(name string) string { return notInAddresses.ReplaceAllString(name, "-") }

// anchor returns the HTML ID of what the run says about a spec or a trial.
func (r *runView) anchor(name string) string { return slug(name) + "@" + r.Key }

func newRun(r *results.Report) *runView {
	run := &runView{Report: r, Label: cmp.Or(r.Subject.Title(), "unnamed")}
	if len(r.Settings.Upgrade) > 0 {
		run.Label = "upgrade from " + strings.Join(r.Settings.Upgrade, " to ")
	} else if r.Rehearsal != nil {
		run.Label = "rehearsal with " + run.Label
	}
	run.answer = r.Answer()
	run.cells = lists.Map(r.Specs, func(spec results.Spec) cellView { return newCell(&spec, r.Settings.Strict) })
	histories := lists.Map(r.Specs, func(spec results.Spec) string { return spec.History })
	histories = append(histories, lists.Map(r.Trials, func(t results.Trial) string { return t.History })...)
	run.missingHistories = lists.Filter(histories, func(path string) bool {
		_, err := os.Stat(filepath.Join(r.Dir, path))
		return path != "" && (!filepath.IsLocal(path) || err != nil)
	})
	run.Tone, run.Status = run.describeVerdict()
	run.Counts = run.describeCounts()
	return run
}

func (r *runView) describeVerdict() (answer.Tone, string) {
	verdict := r.Judge()
	switch {
	case r.Rehearsal != nil && verdict != results.NoVerdict:
		return r.answer.Tone, map[answer.Tone]string{answer.Good: "harmless", answer.Warning: "rehearsed, with warnings", answer.Bad: "harmful"}[r.answer.Tone]
	case verdict == results.Failed:
		return answer.Bad, "fail"
	case verdict == results.NoVerdict:
		return answer.Warning, "no verdict"
	case len(r.Settings.Upgrade) > 0:
		return answer.Good, "pass"
	case r.Exploration != nil:
		return answer.Good, "nothing new found"
	case len(r.Specs) == 0 && slices.ContainsFunc(r.Benchmarks, func(b results.Benchmark) bool { return len(b.InvalidReasons) > 0 }):
		return answer.Warning, "measured, but invalid"
	case len(r.Specs) == 0:
		return answer.Neutral, "measured"
	}
	return r.answer.Tone, map[results.Verdict]string{
		results.Conformant: "conformant", results.Deviates: "pass, with known deviations", results.Partial: "pass, but partial",
	}[verdict]
}

func (r *runView) describeCounts() string {
	var parts []string
	for _, label := range []string{"pass", "fail", "known", "advisory", "error", "unsupported", "skipped"} {
		if n := len(lists.Filter(r.cells, func(c cellView) bool { return c.Label == label })); n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, label))
		}
	}
	if len(r.Trials) > 0 {
		parts = append(parts, spelling.Plural(r.TrialsRan(), "trial"))
	}
	if skipped := len(r.Trials) - r.TrialsRan(); skipped > 0 {
		parts = append(parts, spelling.Plural(skipped, "trial")+" skipped")
	}
	if x := r.Exploration; x != nil && x.Replay == "" {
		parts = append(parts, fmt.Sprintf("%s with the seed %d", spelling.Plural(x.Scenarios, "scenario"), x.Seed))
	}
	return strings.Join(parts, ", ")
}

// disambiguateLabels appends a suffix, given the run's index, to each label that several runs share.
func disambiguateLabels(runs []*runView, suffix func(i int) string) {
	uses := map[string]int{}
	for _, r := range runs {
		uses[r.Label]++
	}
	for i, r := range runs {
		if uses[r.Label] > 1 {
			r.Label += suffix(i)
		}
	}
}

// Environment describes the cluster and the machine.
func (r *runView) Environment() string {
	return fmt.Sprintf("%s cluster, Kubernetes %s; %d cores, %s",
		cmp.Or(r.Cluster.Kind, "unknown"), cmp.Or(r.Cluster.Kubernetes, "not started"), r.Machine.Cores, cmp.Or(r.Machine.CPU, "unknown CPU"))
}

// MissingHistoriesNote says what is missing from the run's folder, or is "".
func (r *runView) MissingHistoriesNote() string {
	if len(r.missingHistories) == 0 {
		return ""
	}
	return fmt.Sprintf("Histories are missing from the run's folder (%d, such as %s), so their pods can't be drawn.",
		len(r.missingHistories), r.missingHistories[0])
}
