package results

import (
	"slices"
	"testing"
)

// excuse classifies the reasons for which a failure might not gate.
type excuse int

const (
	noExcuse excuse = iota
	excused
	// overruled is an excuse under --strict.
	overruled
	// pinned is any spec that --expect names.
	pinned
)

func TestTheDecisionForEveryInput(t *testing.T) {
	always := func(d Decision) [4]Decision { return [4]Decision{d, d, d, d} }
	excusable := [4]Decision{noExcuse: Gates, excused: Excused, overruled: Gates, pinned: Gates}
	notRun := [4]Decision{noExcuse: NotJudged, excused: NotJudged, overruled: NotJudged, pinned: Undecided}
	anyOutcome := []Outcome{Pass, Fail, Skipped, Unsupported, Error, "", "unheard of"}
	own, other, both := []string{"own"}, []string{"other"}, []string{"own", "other"}
	for _, row := range []struct {
		outcomes      []Outcome
		broken, about []string
		general       bool
		want          [4]Decision
	}{
		{outcomes: []Outcome{Pass}, want: always(Held)},
		{outcomes: []Outcome{Pass}, about: own, want: always(Held)},
		{outcomes: []Outcome{Fail}, want: excusable},
		{outcomes: []Outcome{Fail}, about: own, want: excusable},
		{outcomes: []Outcome{Skipped, Unsupported}, want: notRun},
		{outcomes: []Outcome{Error, "", "unheard of"}, want: always(Undecided)},
		{outcomes: anyOutcome, broken: own, about: own, want: excusable},
		{outcomes: anyOutcome, broken: own, about: both, want: excusable},
		{outcomes: anyOutcome, broken: both, about: both, want: excusable},
		{outcomes: anyOutcome, broken: other, want: always(Gates)},
		{outcomes: anyOutcome, broken: other, about: own, want: always(Gates)},
		{outcomes: anyOutcome, broken: both, about: own, want: always(Gates)},
		{outcomes: anyOutcome, general: true, want: always(Gates)},
		{outcomes: anyOutcome, general: true, broken: own, about: own, want: always(Gates)},
	} {
		for _, r := range everyExcuse() {
			for _, outcome := range row.outcomes {
				r.Outcome, r.Broken, r.About, r.General = outcome, row.broken, row.about, row.general
				if got, want := r.Decide(), row.want[r.excuse]; got != want {
					t.Errorf("%+v: decision %d, want %d", r.Result, got, want)
				}
			}
		}
	}
}

type excusedResult struct {
	Result
	excuse excuse
}

// everyExcuse is every combination of the level, Known, Strict and Pinned.
func everyExcuse() []excusedResult {
	all := []excusedResult{{Result{Level: Advisory}, excused}, {Result{Level: Advisory, Known: true}, excused}}
	for _, level := range []Level{Core, Extended, Observed} {
		all = append(all, excusedResult{Result{Level: level}, noExcuse}, excusedResult{Result{Level: level, Known: true}, excused})
	}
	for _, r := range slices.Clone(all) {
		r.Strict, r.excuse = true, overruled
		all = append(all, r)
	}
	for _, r := range slices.Clone(all) {
		r.Pinned, r.excuse = true, pinned
		all = append(all, r)
	}
	return all
}

func TestTheInvariantsThatASpecIsAboutCountAsItsOwnAssertion(t *testing.T) {
	for name, c := range map[string]struct {
		evidence []Evidence
		want     []string
	}{
		"its assertion":     {[]Evidence{{}}, []string{OwnAssertion}},
		"its invariant":     {[]Evidence{{Invariant: "own"}}, []string{OwnAssertion}},
		"another invariant": {[]Evidence{{Invariant: "other"}}, []string{"other"}},
		"both":              {[]Evidence{{Invariant: "other"}, {Invariant: "own"}}, []string{OwnAssertion, "other"}},
		"a failed barrier":  {[]Evidence{{General: true}}, []string{StoppedWorking}},
	} {
		spec := Spec{Outcome: Fail, About: []string{"own"}, Evidence: c.evidence}
		if got := spec.FailureModes(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
