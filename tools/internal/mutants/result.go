package mutants

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/tools/internal/mutants/plant"
)

// Result is the content of mutants.json.
type Result struct {
	FormatVersion int    `json:"formatVersion"`
	Release       string `json:"release"`
	// Planted counts all mutants of the build, and Mutants has those that were selected.
	Planted int       `json:"planted"`
	Mutants []Verdict `json:"mutants"`
	Dir     string    `json:"-"`
}

// Verdict says what has caught a mutant.
type Verdict struct {
	plant.Mutant
	// UnitTest is the first of upstream's tests that failed, or "". It counts once UnitTested is true.
	UnitTested bool   `json:"unitTested"`
	UnitTest   string `json:"unitTest,omitempty"`
	Catch      *Catch `json:"catch,omitempty"`
	// Tried lists the specs that have run with the mutant on. In a Result, TriedCount stands for it.
	Tried      []string `json:"tried,omitempty"`
	TriedCount int      `json:"triedCount,omitempty"`
	// Reason is the recorded reason why a mutant that no spec has caught can't be seen from outside.
	Reason string `json:"reason,omitempty"`
}

// Catch is how the suite showed a mutant.
type Catch struct {
	// Spec is "" if the controller crashed, stopped reconciling or broke an invariant outside the specs.
	Spec    string `json:"spec,omitempty"`
	Message string `json:"message"`
	// Observed is true if the spec passed with another behaviour, which compare and --expect show.
	Observed bool `json:"observed,omitempty"`
	// Run is the folder of the run.
	Run string `json:"run"`
}

func (v *Verdict) merge(other *Verdict) {
	v.UnitTested, v.UnitTest = v.UnitTested || other.UnitTested, cmp.Or(v.UnitTest, other.UnitTest)
	v.Catch, v.Tried = cmp.Or(v.Catch, other.Catch), lists.SortedUnion(v.Tried, other.Tried)
}

func (r *run) result() *Result {
	result := &Result{FormatVersion: 1, Release: kubebin.Newest.String(), Planted: len(r.planted), Dir: r.folder.Dir}
	reasons := recordedReasons()
	for _, v := range r.verdicts {
		entry := *v
		entry.Tried, entry.TriedCount = nil, len(v.Tried)
		if v.Catch == nil {
			entry.Reason = reasons[v.ID]
		}
		result.Mutants = append(result.Mutants, entry)
	}
	return result
}

// Unexplained returns the mutants that no spec has caught, and that have no recorded reason.
func (r *Result) Unexplained() []Verdict {
	return lists.Filter(r.Mutants, func(v Verdict) bool { return v.Catch == nil && v.Reason == "" })
}

// ExitCode returns 1 if a mutant has survived without a recorded reason.
func (r *Result) ExitCode() int { return min(1, len(r.Unexplained())) }

// Describe says where a mutant is, and what it does.
func (v Verdict) Describe() string {
	does := map[plant.Change]string{plant.ForceTrue: "always true", plant.ForceFalse: "always false", plant.LeaveOut: "left out"}[v.Change]
	return fmt.Sprintf("in %s, %s: %.100s", v.Function, does, v.Code)
}

func (v Verdict) caughtBy() string {
	switch {
	case v.Catch == nil && v.TriedCount == 0:
		return "survives, unreached"
	case v.Catch == nil:
		return "survives " + spelling.Plural(v.TriedCount, "spec")
	case v.Catch.Observed:
		return v.Catch.Spec + ", as another behaviour"
	}
	return cmp.Or(v.Catch.Spec, "any run")
}

// WriteSummary lists each mutant, then the survivors that need a look, and the totals.
func (r *Result) WriteSummary(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "mutant\tunit tests\trollcall")
	for _, v := range r.Mutants {
		fmt.Fprintf(table, "%s\t%s\t%s\n", v.ID, cmp.Or(v.UnitTest, "survives"), v.caughtBy())
	}
	count := func(bySpecs, byUnitTests bool) int {
		return len(lists.Filter(r.Mutants, func(v Verdict) bool { return (v.Catch != nil) == bySpecs && (v.UnitTest != "") == byUnitTests }))
	}
	fmt.Fprintf(table, "\ncaught by\tmutants\nboth\t%d\nrollcall alone\t%d\nthe unit tests alone\t%d\nneither\t%d\n",
		count(true, true), count(true, false), count(false, true), count(false, false))
	fmt.Fprintf(table, "\nResults: %s\n", r.Dir)
	p := terminal.NewPage(w)
	r.answer().Print(p, "")
	return errors.Join(table.Flush(), p.Flush())
}

func (r *Result) answer() *answer.Answer {
	a := &answer.Answer{Tone: answer.Good, Headline: "PASS"}
	for _, v := range r.Unexplained() {
		a.Tone, a.Headline = answer.Bad, "FAIL"
		a.Find(answer.Bad, v.ID, "survives: %s", v.Describe())
		a.Next = []answer.Step{{Text: "give each a spec that catches it, or a reason in survivors.yaml"}}
	}
	a.Headline += fmt.Sprintf(": %d of the %d mutants of Kubernetes %s judged; %d survive with no recorded reason",
		len(r.Mutants), r.Planted, r.Release, len(r.Unexplained()))
	return a
}
