// Package bisect finds the first of several subjects that behaves differently from the oldest.
package bisect

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

const resultFile = "bisect.json"

// Result is the content of bisect.json.
type Result struct {
	FormatVersion int `json:"formatVersion"`
	// Runs are in the order in which they ran.
	Runs []SubjectRun `json:"runs"`
	// Changes says how the subject FirstWith differs from LastWithout. All three are empty if the two ends agree.
	Changes     []compare.Change `json:"changes"`
	LastWithout string           `json:"lastWithout,omitempty"`
	FirstWith   string           `json:"firstWith,omitempty"`
	// OtherChanges lists the IDs in which the two ends differ, but which are not in Changes. They point to a second change.
	OtherChanges []string `json:"otherChanges,omitempty"`
	// Skipped lists the subjects between LastWithout and FirstWith that crashed, though both ends work. Any may have the change.
	Skipped       []string `json:"passedOver,omitempty"`
	BothEndsCrash bool     `json:"bothEndsCrash,omitempty"`
	Dir           string   `json:"-"`
}

// SubjectRun is the run of one subject.
type SubjectRun struct {
	Subject string `json:"subject"`
	Dir     string `json:"run"`
	// Changed is true if the subject behaved differently from the oldest.
	Changed bool `json:"changed"`
}

// behaviour maps the ID of each spec that ran to what the subject did in it. It also has the two keys below.
type behaviour map[string]string

const (
	// subjectKey says whether the subject works at all, and outsideSpecsKey whether it keeps the invariants outside the specs.
	subjectKey, outsideSpecsKey = "subject", "outside the specs"
	works                       = "works"
)

func (b behaviour) crashed() bool { return b[subjectKey] != works }

// diff returns the keys whose values differ. It ignores a spec that only one of the subjects ran.
func (b behaviour) diff(other behaviour) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(b)), func(id string) bool { return other[id] == "" || other[id] == b[id] })
}

// anySpecJudged reports whether any spec passed or failed.
func (b behaviour) anySpecJudged() bool {
	specs := lists.Without(slices.Collect(maps.Keys(b)), subjectKey, outsideSpecsKey)
	return slices.ContainsFunc(specs, func(id string) bool { return b[id] != string(results.Unsupported) })
}

// Run bisects the subjects, which are given oldest first, on the specs that the options select.
func Run(ctx context.Context, subjects []string, o suites.Options) (*Result, error) {
	if err := suites.Check(o); err != nil {
		return nil, err
	}
	if !o.Target.Cluster.Can().Dedicated || slices.Contains(subjects, "") {
		return nil, usage.Errorf("bisect starts each subject itself, so each needs a name, and it takes no --cluster existing")
	}
	var subfolders []string
	for i, subject := range subjects {
		subfolders = append(subfolders, fmt.Sprintf("subject-%d", i+1))
		// A release is fetched only when it is run. Any other subject may be a typing error, which should show at once.
		if _, isRelease := kubebin.ParseRelease(subject); !isRelease {
			if _, err := o.Target.WithController(subject).Check(ctx, o.Progress); err != nil {
				return nil, err
			}
		}
	}
	folder, err := runfolder.Claim(o.Out, append([]string{resultFile}, subfolders...)...)
	if err != nil {
		return nil, err
	}
	result, err := search(subjects, func(index int, only []string) (behaviour, string, error) {
		progress.Note(o.Progress, "subject %d of %d, %s", index+1, len(subjects), subjects[index])
		run := o
		run.Target.Controller = subjects[index]
		run.Out = filepath.Join(folder.Dir, subfolders[index])
		b, err := runSubject(ctx, run, only)
		return b, run.Out, err
	})
	if err != nil {
		folder.Release()
		return nil, err
	}
	result.Dir = folder.Dir
	return result, folder.WriteJSON(resultFile, result)
}

// runSubject runs the specs that only lists, or all the selected specs if it is empty or has a key that is no spec.
func runSubject(ctx context.Context, o suites.Options, only []string) (behaviour, error) {
	if len(only) > 0 && !slices.Contains(only, subjectKey) && !slices.Contains(only, outsideSpecsKey) {
		o.Focus = "^(" + strings.Join(lists.Map(only, regexp.QuoteMeta), "|") + ")$"
	}
	report, err := suites.Run(ctx, o)
	if err != nil {
		return nil, err
	}
	b, err := behaviourOf(report)
	if err != nil {
		return nil, fmt.Errorf("the run of %s in %s gave no verdict: %w", o.Target.Controller, o.Out, err)
	}
	return b, nil
}

// behaviourOf condenses a report. A failure includes the invariants that were broken, so failing in a new way is a change.
func behaviourOf(report *results.Report) (behaviour, error) {
	b := behaviour{subjectKey: works, outsideSpecsKey: "keeps the invariants"}
	if report.Stop != nil {
		if report.Stop.Cause != results.SubjectFailed {
			return nil, errors.New(report.Stop.Message)
		}
		b = behaviour{subjectKey: "crashes or doesn't reconcile"}
	}
	if len(report.Evidence) > 0 {
		b[outsideSpecsKey] = "breaks " + strings.Join(results.InvariantsOf(report.Evidence), " and ")
	}
	for _, spec := range report.Specs {
		outcome, observed := compare.UnpinnedOutcome(&spec)
		switch {
		case outcome == results.Error:
			return nil, fmt.Errorf("%s ended in error: %s", spec.ID, spec.Reason)
		case outcome == results.Fail && !slices.Equal(spec.FailureModes(), []string{results.OwnAssertion}):
			b[spec.ID] = "fail, by " + strings.Join(spec.FailureModes(), " and ")
		case outcome != results.Skipped:
			b[spec.ID] = cmp.Or(observed, string(outcome))
		}
	}
	return b, nil
}

// search runs the two ends, and then halves the range between them, with only the specs in which the ends differ.
func search(subjects []string, run func(index int, only []string) (_ behaviour, dir string, _ error)) (*Result, error) {
	result := &Result{FormatVersion: 1, Changes: []compare.Change{}}
	seen := make([]behaviour, len(subjects))
	changed := func(index int) bool { return len(seen[0].diff(seen[index])) > 0 }
	visit := func(index int, only []string) error {
		b, dir, err := run(index, only)
		seen[index] = b
		result.Runs = append(result.Runs, SubjectRun{subjects[index], dir, changed(index)})
		return err
	}
	low, high := 0, len(subjects)-1
	for _, end := range []int{low, high} {
		if err := visit(end, nil); err != nil {
			return nil, err
		}
	}
	differing := seen[low].diff(seen[high])
	result.BothEndsCrash = seen[low].crashed() && seen[high].crashed()
	switch {
	case len(differing) == 0 && !result.BothEndsCrash && !seen[low].anySpecJudged():
		return nil, errors.New("neither end supports any of the selected specs, so no change could have shown")
	case len(differing) == 0 || result.BothEndsCrash:
		return result, nil
	}
	var candidates []int
	for i := low + 1; i < high; i++ {
		candidates = append(candidates, i)
	}
	for len(candidates) > 0 {
		i := (len(candidates) - 1) / 2
		middle := candidates[i]
		if err := visit(middle, differing); err != nil {
			return nil, err
		}
		switch {
		case seen[middle].crashed() && !slices.Contains(differing, subjectKey): // Both ends work, so a crash is not the change.
			candidates = slices.Delete(candidates, i, i+1)
		case changed(middle):
			high, candidates = middle, candidates[:i]
		default:
			low, candidates = middle, candidates[i+1:]
		}
	}
	result.Skipped = subjects[low+1 : high]
	result.LastWithout, result.FirstWith = subjects[low], subjects[high]
	found := seen[0].diff(seen[high])
	for _, id := range found {
		result.Changes = append(result.Changes, compare.Change{ID: id, Kind: compare.KindSpec, Old: seen[0][id], New: seen[high][id]})
	}
	result.OtherChanges = lists.Without(differing, found...)
	return result, nil
}

// ExitCode returns 1 if both ends crash. Otherwise it returns 0, since the change that was found may be a fix.
func (r *Result) ExitCode() int {
	if r.BothEndsCrash {
		return 1
	}
	return 0
}

// WriteSummary writes the result for a person to read. If a change was found, the last line is just its first subject.
func (r *Result) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	p.Printf("%s, in %s\n", spelling.Plural(len(r.Runs), "run"), r.Dir)
	switch {
	case r.BothEndsCrash:
		p.Printf("Both ends crash or don't reconcile, so there is nothing to compare.\n")
		return p.Flush()
	case r.FirstWith == "":
		p.Printf("The two ends agree, so there is no change to find.\n")
		return p.Flush()
	}
	labels := map[bool]string{false: "same as the oldest", true: "changed"}
	p.Table(lists.Map(r.Runs, func(run SubjectRun) []string { return []string{run.Subject, labels[run.Changed]} }))
	p.Heading(terminal.Bold, "\nThe change, after "+r.LastWithout)
	changes := lists.Map(r.Changes, func(change compare.Change) string {
		return fmt.Sprintf("%s: %s → %s", change.ID, change.Old, change.New)
	})
	p.Indented(strings.Join(layout.Truncate(changes, 10, "rollcall compare"), "\n"))
	if len(r.OtherChanges) > 0 {
		p.Printf("\nThere is more than one change. To find a later one, focus on:\n")
		p.Indented(strings.Join(layout.Truncate(r.OtherChanges, 3, "rollcall compare"), "\n"))
	}
	if len(r.Skipped) > 0 {
		p.Printf("\nThese crash, and may have the change too: %s\n", strings.Join(r.Skipped, ", "))
	}
	p.Printf("\nThe first subject that has it:\n%s\n", r.FirstWith)
	return p.Flush()
}
