package page

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// matrixView has a row for each spec, and a column for each run that has specs.
type matrixView struct {
	Runs          []*runView
	Rows          []rowView
	Areas, Levels []string
}

// HasConformanceSpecs reports whether levels and known deviations mean anything here. They don't for the steps of an upgrade.
func (m matrixView) HasConformanceSpecs() bool {
	return slices.ContainsFunc(m.Runs, func(r *runView) bool { return len(r.Settings.Upgrade) == 0 })
}

type rowView struct {
	ID, Area, Level, Promise string
	Cells                    []cellView
}

// Anchor returns the row's HTML ID.
func (r rowView) Anchor() string { return slug(r.ID) }

// cellView is the outcome of one spec in one run.
type cellView struct {
	Tone answer.Tone
	// Label names the outcome. Detail is the observed behaviour, or the reason why the spec didn't run.
	Label, Detail string
	// Anchor is the HTML ID of the failure's details.
	Anchor string
}

var absent = cellView{Tone: answer.Neutral, Label: "absent"}

// Failed reports whether the spec failed or ended in error.
func (c cellView) Failed() bool { return c.Tone == answer.Bad || c.Tone == answer.Warning }

// Link returns the address of the failure's details.
func (c cellView) Link() string { return "#" + c.Anchor }

// Word is Label, except that a behaviour which is only recorded isn't called a pass.
func (c cellView) Word() string {
	if c.Label == "pass" && c.Detail != "" {
		return "observed"
	}
	return c.Label
}

// Result is the same in runs that agree, and "" for a run that lacks the spec. A failure is the same whether or not it gates.
func (c cellView) Result() string {
	switch {
	case c == absent:
		return ""
	case c.Tone == answer.Warning:
		return "fail"
	case c.Label == "pass":
		return strings.TrimSpace("pass " + c.Detail)
	}
	return c.Label
}

func (r rowView) failedOrDiffers() bool {
	return slices.ContainsFunc(r.Cells, cellView.Failed) || len(lists.Without(lists.Distinct(r.Cells, cellView.Result), "")) > 1
}

func newCell(s *results.Spec, strict bool) cellView {
	switch {
	case s.Outcome == results.Pass && s.Observed != "":
		return cellView{Tone: answer.Neutral, Label: "pass", Detail: s.Observed}
	case s.Outcome == results.Pass:
		return cellView{Tone: answer.Good, Label: "pass"}
	case s.Gates(strict):
		return cellView{Tone: answer.Bad, Label: "fail"}
	case s.Outcome == results.Fail && s.Known:
		return cellView{Tone: answer.Warning, Label: "known"}
	case s.Outcome == results.Fail:
		return cellView{Tone: answer.Warning, Label: "advisory"}
	case s.Outcome == results.Skipped || s.Outcome == results.Unsupported:
		return cellView{Tone: answer.Neutral, Label: string(s.Outcome), Detail: s.Reason}
	}
	return cellView{Tone: answer.Bad, Label: "error"}
}

// failureView is a spec that failed or ended in error, or a trial that violated an invariant.
type failureView struct {
	results.Spec
	cellView
	Run *runView
	// Lanes is nil if the pods can't be drawn, and NoLanes then says why.
	Lanes   *lanesView
	NoLanes string
}

// maxDiagrams keeps a page of many failing runs quick to generate and to open.
const maxDiagrams = 200

// specFailures returns the failed specs of all runs, those that gate first. It links each run's cells to their failures.
func specFailures(runs []*runView) (failures []*failureView) {
	for _, run := range runs {
		for i, cell := range run.cells {
			if cell.Failed() {
				run.cells[i].Anchor = run.anchor(run.Specs[i].ID)
				failures = append(failures, &failureView{Spec: run.Specs[i], cellView: run.cells[i], Run: run})
			}
		}
	}
	slices.SortStableFunc(failures, func(a, b *failureView) int { return cmp.Compare(a.Tone, b.Tone) }) // "bad" sorts first.
	for i, f := range failures {
		f.NoLanes = "There are too many failures to draw them all."
		if i < maxDiagrams {
			f.Lanes, f.NoLanes = f.loadLanes()
		}
	}
	return failures
}

// passedScenarios returns the specs that have kept their timeline although they passed.
func passedScenarios(runs []*runView) (scenarios []*failureView) {
	for _, run := range runs {
		for i, spec := range run.Specs {
			if spec.Outcome == results.Pass && len(spec.Timeline) > 0 && len(scenarios) < maxDiagrams {
				run.cells[i].Anchor = run.anchor(spec.ID)
				view := &failureView{Spec: spec, cellView: run.cells[i], Run: run}
				view.Lanes, _ = view.loadLanes() // The timeline says the same in words.
				scenarios = append(scenarios, view)
			}
		}
	}
	return scenarios
}

func newMatrix(runs []*runView) matrixView {
	m := matrixView{Runs: lists.Filter(runs, func(r *runView) bool { return len(r.Specs) > 0 })}
	rows := map[string]int{}
	for column, run := range m.Runs {
		for i, spec := range run.Specs {
			if _, seen := rows[spec.ID]; !seen {
				area, _, _ := strings.Cut(spec.ID, "/")
				rows[spec.ID] = len(m.Rows)
				m.Rows = append(m.Rows, rowView{spec.ID, area, string(spec.Level), spec.Promise, slices.Repeat([]cellView{absent}, len(m.Runs))})
			}
			m.Rows[rows[spec.ID]].Cells[column] = run.cells[i]
		}
	}
	m.Areas = lists.SortedUnion(lists.Map(m.Rows, func(row rowView) string { return row.Area }))
	m.Levels = lists.SortedUnion(lists.Map(m.Rows, func(row rowView) string { return row.Level }))
	return m
}

// loadLanes draws the failure's history, or returns a sentence that says why it can't.
func (f *failureView) loadLanes() (*lanesView, string) {
	if f.History == "" {
		return nil, "The report names no history for it, so its pods can't be drawn."
	} else if slices.Contains(f.Run.missingHistories, f.History) {
		return nil, "Its history, " + f.History + ", is missing, so its pods can't be drawn."
	}
	path := filepath.Join(f.Run.Dir, f.History)
	h, err := history.Load(path)
	if err != nil {
		return nil, "Its history, " + f.History + ", can't be read: " + strings.TrimPrefix(err.Error(), path+": ")
	}
	h.Sort()
	return newLanes(h, f.Evidence), ""
}

// otherFailures returns the violations in trials and in whole runs. They have no diagram, since a trial can have a million events.
func otherFailures(runs []*runView) (failures []*failureView) {
	add := func(run *runView, id, promise string, evidence []results.Evidence) {
		cell := cellView{Tone: answer.Warning, Label: "known", Anchor: run.anchor(id)}
		if slices.ContainsFunc(evidence, func(e results.Evidence) bool { return !e.Known }) {
			cell.Tone, cell.Label = answer.Bad, "fail"
		}
		if len(evidence) > 0 {
			failures = append(failures, &failureView{Spec: results.Spec{ID: id, Promise: promise, Evidence: evidence}, cellView: cell, Run: run})
		}
	}
	for _, run := range runs {
		add(run, results.WholeRun, "The subject writes only what it is allowed to, and has no data race.", run.Evidence)
		for _, t := range run.Trials {
			add(run, t.Title(), "The invariants hold while a subject is measured.", t.Evidence)
		}
	}
	return failures
}
