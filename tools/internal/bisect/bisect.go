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
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/compare"
)

// File is the result's name in its folder.
const File = "bisect.json"

// Result is the content of bisect.json.
type Result struct {
	FormatVersion int `json:"formatVersion"`
	// Steps are in the order in which they ran.
	Steps []Step `json:"runs"`
	// Changes is how First differs from Last, the subject before it. All three are empty if the two ends agree.
	Changes []compare.Change `json:"changes"`
	Last    string           `json:"lastWithout,omitempty"`
	First   string           `json:"firstWith,omitempty"`
	// Others is the IDs in which the two ends differ, and those two don't: there is more than one change.
	Others []string `json:"otherChanges,omitempty"`
	// Passed is the subjects between Last and First that crashed, though the two ends work. The change may be in any.
	Passed []string `json:"passedOver,omitempty"`
	// Broken says that both ends crashed.
	Broken bool   `json:"bothEndsCrash,omitempty"`
	Dir    string `json:"-"`
}

// Step is one run.
type Step struct {
	Subject string `json:"subject"`
	Dir     string `json:"run"`
	// Changed says that it differs from the oldest subject.
	Changed bool `json:"changed"`
}

// conduct is what a subject did, by spec.
type conduct map[string]string

// whole stands for the subject itself, which works or doesn't.
const whole, works = "subject", "works"

// outside stands for what the subject does outside any spec.
const outside = "outside the specs"

// differences passes over the specs that either didn't come to.
func (c conduct) differences(other conduct) (ids []string) {
	for _, id := range slices.Sorted(maps.Keys(c)) {
		if other[id] != "" && other[id] != c[id] {
			ids = append(ids, id)
		}
	}
	return ids
}

// Run tries the subjects, oldest first, on the specs of the options.
func Run(ctx context.Context, subjects []string, o suites.Options) (*Result, error) {
	if err := suites.Check(o); err != nil {
		return nil, err
	}
	if !o.Target.Cluster.Can().Dedicated || slices.Contains(subjects, "") {
		return nil, usage.Errorf("bisect starts each subject itself, so each needs a name, and it takes no --cluster existing")
	}
	// A release is fetched only if its turn comes. Any other subject may be a typing error, which should show at once.
	for _, subject := range subjects {
		if _, isRelease := kubebin.ParseRelease(subject); !isRelease {
			if err := o.Target.WithController(subject).Check(ctx, o.Progress); err != nil {
				return nil, err
			}
		}
	}
	own := []string{File}
	for i := range subjects {
		own = append(own, fmt.Sprintf("subject-%d", i+1))
	}
	folder, err := runfolder.Claim(o.Out, own...)
	if err != nil {
		return nil, err
	}
	result, err := search(subjects, func(index int, only []string) (conduct, string, error) {
		run := o
		run.Controller, run.Out = subjects[index], filepath.Join(folder.Dir, own[index+1])
		if len(only) > 0 && !slices.Contains(only, whole) && !slices.Contains(only, outside) {
			run.Focus = "^(" + strings.Join(only, "|") + ")$" // IDs hold nothing that needs quoting.
		}
		progress.Note(o.Progress, "subject %d of %d, %s", index+1, len(subjects), run.Controller)
		did, err := try(ctx, run)
		return did, run.Out, err
	})
	if err != nil {
		folder.Release()
		return nil, err
	}
	result.Dir = folder.Dir
	return result, folder.Write(File, func(w io.Writer) error { return runfolder.WriteJSON(w, result) })
}

func try(ctx context.Context, o suites.Options) (conduct, error) {
	report, err := suites.Run(ctx, o)
	if err != nil {
		return nil, err
	}
	did, err := conductOf(report)
	if err != nil {
		return nil, fmt.Errorf("the run of %s in %s says nothing about it: %w", o.Controller, o.Out, err)
	}
	return did, nil
}

// conductOf tells failures apart by their ways, so that failing in a new way is a change.
func conductOf(report *results.Report) (conduct, error) {
	did := conduct{whole: works, outside: "keeps the invariants"}
	if stop := report.Stop; stop != nil && stop.Cause != results.SubjectFailed {
		return nil, errors.New(stop.Message)
	} else if stop != nil {
		did = conduct{whole: "crashes or doesn't reconcile"}
	}
	if len(report.Evidence) > 0 {
		did[outside] = "breaks " + strings.Join(results.InvariantsOf(report.Evidence), " and ")
	}
	for i := range report.Specs {
		spec := &report.Specs[i]
		switch outcome, observed := compare.Behaviour(spec); {
		case outcome == results.Error:
			return nil, fmt.Errorf("%s ended in error: %s", spec.ID, spec.Reason)
		case outcome == results.Skipped:
		case outcome == results.Fail && !slices.Equal(spec.Ways(), []string{results.OwnAssertion}):
			did[spec.ID] = "fail, by " + strings.Join(spec.Ways(), " and ")
		default:
			did[spec.ID] = cmp.Or(observed, string(outcome))
		}
	}
	return did, nil
}

// judged reports whether any spec passed or failed.
func (c conduct) judged() bool {
	for id, did := range c {
		if id != whole && id != outside && did != string(results.Unsupported) {
			return true
		}
	}
	return false
}

// search runs the two ends, and then halves the range between them, with only the specs in which they differ.
func search(subjects []string, run func(index int, only []string) (_ conduct, dir string, _ error)) (*Result, error) {
	result, seen := &Result{FormatVersion: 1, Changes: []compare.Change{}}, map[int]conduct{}
	var differing []string
	changed := func(index int) (bool, error) {
		did, dir, err := run(index, differing)
		seen[index] = did
		result.Steps = append(result.Steps, Step{subjects[index], dir, len(seen[0].differences(did)) > 0})
		return result.Steps[len(result.Steps)-1].Changed, err
	}
	low, high := 0, len(subjects)-1
	if _, err := changed(low); err != nil {
		return nil, err
	}
	differ, err := changed(high)
	result.Broken = seen[low][whole] != works && seen[high][whole] != works
	switch {
	case err != nil:
		return nil, err
	case !differ && !result.Broken && !seen[low].judged():
		return nil, errors.New("neither end supports any of the selected specs, so no change could have shown")
	case !differ || result.Broken:
		return result, nil
	}
	differing = seen[low].differences(seen[high])
	var open []int
	for i := low + 1; i < high; i++ {
		open = append(open, i)
	}
	for len(open) > 0 {
		at := (len(open) - 1) / 2
		middle := open[at]
		switch has, err := changed(middle); {
		case err != nil:
			return nil, err
		case seen[middle][whole] != works && !slices.Contains(differing, whole): // That is not the change that is looked for.
			open = slices.Delete(open, at, at+1)
		case has:
			high, open = middle, open[:at]
		default:
			low, open = middle, open[at+1:]
		}
	}
	result.Passed = subjects[low+1 : high]
	result.Last, result.First = subjects[low], subjects[high]
	found := seen[0].differences(seen[high])
	for _, id := range found {
		result.Changes = append(result.Changes, compare.Change{ID: id, Kind: "spec", Old: seen[0][id], New: seen[high][id]})
	}
	result.Others = slices.DeleteFunc(differing, func(id string) bool { return slices.Contains(found, id) })
	return result, nil
}

// ExitCode is 0 whatever change was found, which may as well be a fix.
func (r *Result) ExitCode() int {
	if r.Broken {
		return 1
	}
	return 0
}

// WriteSummary ends with a line that is nothing but the subject that was found.
func (r *Result) WriteSummary(w io.Writer) error {
	p := terminal.NewPage(w)
	p.Printf("%s, in %s\n", spelling.Plural(len(r.Steps), "run"), r.Dir)
	if r.Broken {
		p.Printf("Both ends crash or don't reconcile, so there is nothing to compare.\n")
		return p.Flush()
	} else if r.First == "" {
		p.Printf("The two ends agree, so there is no change to find.\n")
		return p.Flush()
	}
	var rows [][]string
	for _, step := range r.Steps {
		rows = append(rows, []string{step.Subject, map[bool]string{false: "as the oldest", true: "changed"}[step.Changed]})
	}
	p.Table(rows)
	p.Heading(terminal.Bold, "\nThe change, after "+r.Last)
	for _, change := range r.Changes {
		p.Printf("  %s: %s → %s\n", change.ID, change.Old, change.New)
	}
	if len(r.Others) > 0 {
		p.Printf("\nThere is more than one change. To find a later one, focus on:\n")
		p.Indented(strings.Join(r.Others, "\n"))
	}
	if len(r.Passed) > 0 {
		p.Printf("\nThese crash, and may have the change too: %s\n", strings.Join(r.Passed, ", "))
	}
	p.Printf("\nThe first subject that has it:\n%s\n", r.First)
	return p.Flush()
}
