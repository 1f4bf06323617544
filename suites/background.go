package suites

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
)

// backgroundRun runs the specs that a test framework has selected side by side, while the framework waits for them one by one.
type backgroundRun struct {
	strict   bool
	finished map[string]chan results.Spec
	// done is closed once report and err are set.
	done   chan struct{}
	report *results.Report
	err    error
}

// startInBackground runs the selected ones among the specs that the options list.
func startInBackground(ctx context.Context, o Options, listed []Info, selected []string) *backgroundRun {
	if len(selected) < len(listed) {
		o.Focus, o.Shard = "^("+strings.Join(lists.Map(selected, regexp.QuoteMeta), "|")+")$", ""
		o.Expect = maps.Clone(o.Expect)
		maps.DeleteFunc(o.Expect, func(id, _ string) bool { return !slices.Contains(selected, id) })
	}
	r := &backgroundRun{strict: o.Strict, finished: map[string]chan results.Spec{}, done: make(chan struct{})}
	for _, id := range selected {
		r.finished[id] = make(chan results.Spec, 1)
	}
	go func() {
		defer close(r.done)
		r.report, r.err = o.run(ctx, func(spec results.Spec) { r.finished[spec.ID] <- spec })
	}()
	return r
}

// testResult is what a test framework makes of a spec.
type testResult struct {
	failed, skipped bool
	text            string
}

// await waits for a spec's result. A spec that the run never got to is skipped, since the run as a whole then fails.
func (r *backgroundRun) await(ctx context.Context, id string) testResult {
	spec := results.Spec{Outcome: results.Skipped, Reason: "the run stopped before it finished"}
	select {
	case spec = <-r.finished[id]:
	case <-ctx.Done():
	case <-r.done:
		if r.report != nil {
			spec = r.report.Specs[slices.IndexFunc(r.report.Specs, func(s results.Spec) bool { return s.ID == id })]
		}
	}
	spec = secret.Masked(spec)
	result := testResult{text: fmt.Sprintf("%s in %.1fs", spec.Outcome, spec.Seconds)}
	switch spec.Decide(r.strict) {
	case results.Gates, results.Undecided:
		result.failed, result.text = true, result.text+"\n"+spec.Explain()
	case results.NotJudged:
		result.skipped, result.text = true, string(spec.Outcome)+": "+spec.Reason
	case results.Excused:
		result.text += ", which doesn't gate: " + cmp.Or(spec.Deviation, "it is advisory")
	case results.Held:
		result.text = strings.TrimSuffix(result.text+": "+spec.Observed, ": ")
	}
	result.text = terminal.Sanitize(result.text)
	return result
}
