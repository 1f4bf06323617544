package coordinator

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/results"
)

// A race in the subject breaks an invariant in whichever spec it strikes. If a spec about that invariant has failed, so that the defect has its
// failure, the others that broke nothing else run once more. One that then passes isn't blamed, and its first history fails the run as a whole.

// maxSecondRuns is how many specs may run again. A defect that strikes more is no matter of chance.
const maxSecondRuns = 40

// doubtful holds back the announcement of failures that may be down to chance. The report has them already.
type doubtful struct {
	mu    sync.Mutex
	specs []results.Spec
	// closed is true once no more are taken.
	closed bool
}

// hold takes a spec that kept its own promise and broke only invariants that it isn't about, and reports whether it has.
func (d *doubtful) hold(s results.Spec) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	isOwn := func(e results.Evidence) bool { return e.Invariant == "" || slices.Contains(s.About, e.Invariant) }
	if d.closed || s.Outcome != results.Fail || s.Reason != "" || slices.ContainsFunc(s.Evidence, isOwn) {
		return false
	}
	d.specs = append(d.specs, s)
	return true
}

// mayRunAgain reports whether a spec could be given a second run on this testbed.
func (b *testbed) mayRunAgain(spec planned) bool {
	return b.isMain && b.canRestartSubject() && b.options.StopAt == nil && spec.withGate == nil
}

// settleDoubts runs those of the doubtful specs again that another failure explains, and announces the others. No spec may be running.
func (b *testbed) settleDoubts(ctx context.Context, tracker *tracker, run func()) error {
	b.doubtful.closed = true
	explained := lists.FlatMap(b.run.Report.Specs, func(s results.Spec) []string {
		return lists.Filter(results.InvariantsOf(s.Evidence), func(invariant string) bool { return slices.Contains(s.About, invariant) })
	})
	again := lists.Filter(b.doubtful.specs, func(s results.Spec) bool {
		return len(lists.Without(results.InvariantsOf(s.Evidence), explained...)) == 0
	})
	if len(again) > maxSecondRuns || ctx.Err() != nil {
		again = nil
	}
	for _, s := range b.doubtful.specs {
		if !slices.ContainsFunc(again, func(other results.Spec) bool { return other.ID == s.ID }) {
			tracker.finished(s)
		}
	}
	if len(again) == 0 {
		return nil
	}
	progress.Note(tracker.task.Writer(), "%s broke only what another has failed for, and will run once more", spelling.Plural(len(again), "spec"))
	for _, s := range again {
		if err := b.keepFirstHistory(s.ID); err != nil {
			return err
		}
		delete(b.recorded, s.ID)
	}
	run()
	return b.run.Update(func(report *results.Report) {
		for _, first := range again {
			b.reportChance(report, first)
		}
	})
}

func (b *testbed) firstHistory(id string) (path, relative string) {
	return b.run.Folder.History(filepath.Join("first-runs", id))
}

func (b *testbed) keepFirstHistory(id string) error {
	from, _ := b.run.Folder.History(id)
	to, _ := b.firstHistory(id)
	content, err := os.ReadFile(from)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(to), 0o755)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o644)
}

// reportChance keeps what a spec broke in its first run as evidence against the subject, unless the spec has broken the same again.
func (b *testbed) reportChance(report *results.Report, first results.Spec) {
	second := report.Specs[slices.IndexFunc(report.Specs, func(s results.Spec) bool { return s.ID == first.ID })]
	if b.recorded[first.ID] && len(lists.Without(results.InvariantsOf(first.Evidence), results.InvariantsOf(second.Evidence)...)) == 0 {
		return
	}
	_, relative := b.firstHistory(first.ID)
	report.OtherHistories = append(report.OtherHistories, filepath.ToSlash(relative))
	for _, group := range lists.GroupBy(first.Evidence, func(e results.Evidence) string { return e.Invariant }) {
		evidence := group[0]
		evidence.Message += ", by chance in the first run of " + first.ID
		report.AddEvidence(evidence)
	}
}
