package page

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

// Matrix is the specs by run.
type Matrix struct {
	Runs          []*Run
	Rows          []Row
	Areas, Levels []string
}

// Row is one spec.
type Row struct {
	ID, Area, Level, Promise string
	Cells                    []Cell
}

// Cell is its outcome in one run.
type Cell struct {
	Tone Tone
	// Word is the outcome, and Detail the behaviour that was seen or the reason for not running.
	Word, Detail string
	// Anchor leads to the failure.
	Anchor string
}

// Troubled reports whether any run failed the spec or ended it in error.
func (r Row) Troubled() bool {
	return slices.ContainsFunc(r.Cells, func(c Cell) bool { return c.Tone == Bad || c.Tone == Doubt })
}

// Differs reports whether the runs that have it disagree. A failure is the same whether or not it is known.
func (r Row) Differs() bool {
	essence := func(c Cell) string {
		switch c.Word {
		case "known", "advisory":
			return "fail"
		case "pass":
			return "pass " + c.Detail
		}
		return c.Word
	}
	present := slices.DeleteFunc(slices.Clone(r.Cells), func(c Cell) bool { return c.Word == "absent" })
	return slices.ContainsFunc(present, func(c Cell) bool { return essence(c) != essence(present[0]) })
}

func cellOf(s *results.Spec, of *results.Report) Cell {
	switch {
	case s.Outcome == results.Pass:
		return Cell{Tone: Good, Word: "pass", Detail: s.Observed}
	case s.Gates(of.Settings.Strict):
		return Cell{Tone: Bad, Word: "fail"}
	case s.Outcome == results.Fail && s.Known:
		return Cell{Tone: Doubt, Word: "known"}
	case s.Outcome == results.Fail:
		return Cell{Tone: Doubt, Word: "advisory"}
	case s.Outcome == results.Skipped || s.Outcome == results.Unsupported:
		return Cell{Tone: Neutral, Word: string(s.Outcome), Detail: s.Reason}
	}
	return Cell{Tone: Bad, Word: "error"}
}

// Failure is a spec that failed or ended in error, or a trial that broke an invariant.
type Failure struct {
	results.Spec
	Cell
	Run *Run
	// Lanes is nil if there is no picture, for the reason in NoLanes.
	Lanes   *Lanes
	NoLanes string
}

// maxPictures keeps a page of many failing runs quick to make and to open.
const maxPictures = 200

func matrixOf(runs []*Run) (m Matrix, failures []*Failure) {
	m.Runs = slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return len(r.Specs) == 0 })
	rows := map[string]int{}
	for column, run := range m.Runs {
		for i := range run.Specs {
			spec := &run.Specs[i]
			if _, seen := rows[spec.ID]; !seen {
				area, _, _ := strings.Cut(spec.ID, "/")
				rows[spec.ID] = len(m.Rows)
				m.Rows = append(m.Rows, Row{spec.ID, area, string(spec.Level), spec.Promise, slices.Repeat([]Cell{{Tone: Neutral, Word: "absent"}}, len(m.Runs))})
				m.Areas, m.Levels = append(m.Areas, area), append(m.Levels, string(spec.Level))
			}
			cell := cellOf(spec, run.Report)
			if cell.Tone == Bad || cell.Tone == Doubt {
				cell.Anchor = fmt.Sprint("failure-", len(failures)+1)
				failures = append(failures, &Failure{Spec: *spec, Cell: cell, Run: run})
			}
			m.Rows[rows[spec.ID]].Cells[column] = cell
		}
	}
	m.Areas, m.Levels = slices.Compact(slices.Sorted(slices.Values(m.Areas))), slices.Compact(slices.Sorted(slices.Values(m.Levels)))
	slices.SortStableFunc(failures, func(a, b *Failure) int { return cmp.Compare(a.Tone, b.Tone) }) // Bad sorts before Doubt.
	for i, f := range failures {
		f.NoLanes = "There are too many failures to draw them all."
		if i < maxPictures {
			f.Lanes, f.NoLanes = lanesFor(f)
		}
	}
	return m, failures
}

func lanesFor(f *Failure) (*Lanes, string) {
	if f.History == "" {
		return nil, "The report names no history for it, so its pods can't be drawn."
	} else if slices.Contains(f.Run.Missing, f.History) {
		return nil, "Its history, " + f.History + ", is missing, so its pods can't be drawn."
	}
	h, err := history.Load(filepath.Join(f.Run.Dir, f.History))
	if err != nil {
		return nil, "Its history, " + f.History + ", can't be read: " + strings.TrimPrefix(err.Error(), filepath.Join(f.Run.Dir, f.History)+": ")
	}
	h.Sort()
	return lanesOf(h, f.Evidence), ""
}

// otherFailures is what the subjects did wrong outside the specs. It is told without a picture: a trial's history can
// have a million events.
func otherFailures(runs []*Run) (failures []*Failure) {
	add := func(run *Run, spec results.Spec) {
		cell := Cell{Tone: Doubt, Word: "known", Anchor: fmt.Sprint("trial-", len(failures)+1)}
		if slices.ContainsFunc(spec.Evidence, func(e results.Evidence) bool { return !e.Known }) {
			cell.Tone, cell.Word = Bad, "fail"
		}
		if len(spec.Evidence) > 0 {
			failures = append(failures, &Failure{Spec: spec, Cell: cell, Run: run})
		}
	}
	for _, run := range runs {
		add(run, results.Spec{ID: "the run as a whole", Promise: "The subject keeps to its own business, and has no data race.", Evidence: run.Evidence})
		for _, t := range run.Trials {
			name := fmt.Sprintf("%s/%s, %d nodes, repeat %d", t.Scenario, t.Variant, t.Nodes, t.Repeat)
			add(run, results.Spec{ID: name, Promise: "The invariants hold while a subject is measured.", Evidence: t.Evidence})
		}
	}
	return failures
}
