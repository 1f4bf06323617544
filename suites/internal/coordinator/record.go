package coordinator

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// record puts a spec's outcome into the report, and saves that, so a run that is killed keeps what it had.
func (r *run) record(spec harness.Spec, o outcome) results.Spec {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.report.Specs[slices.IndexFunc(r.report.Specs, func(s results.Spec) bool { return s.ID == spec.ID })]
	s.Outcome, s.Observed, s.Reason, s.Seconds = o.Outcome, o.Observed, o.Reason, seconds(o.took)
	s.Nodes, s.Evidence, s.Timeline = o.Nodes, o.Evidence, o.Timeline
	judge.Pin(s)
	r.recorded[spec.ID] = true
	if path, relative := r.folder.History(spec.ID); exists(path) {
		s.History = filepath.ToSlash(relative)
	}
	if s.Outcome != results.Pass && s.Outcome != results.Skipped {
		s.Rerun = r.rerun(spec)
	}
	if err := r.save(); err != nil {
		r.abort(fmt.Errorf("writing the report: %w", err))
	}
	return *s
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// commandLike has the flags that chose this run's subject and cluster.
func (r *common) commandLike(command string) []string {
	o := r.options
	words := []string{"rollcall", command}
	for _, flag := range [][2]string{
		{"--controller", o.Controller}, {"--kubernetes", o.Kubernetes}, {"--binaries", o.Binaries},
		{"--cluster", strings.TrimPrefix(o.Cluster, testenv.Local)}, {"--node-image", o.NodeImage}, {"--kubeconfig", o.Kubeconfig}, {"--context", o.Context},
	} {
		if flag[1] != "" {
			words = append(words, flag[:]...)
		}
	}
	if o.Parallel != 0 {
		words = append(words, "--parallel", strconv.Itoa(o.Parallel))
	}
	return words
}

// rerun is the command that runs one spec again as this run did.
func (r *run) rerun(spec harness.Spec) string {
	o, words := r.options, r.commandLike("conformance")
	if pinned := o.Expect[spec.ID]; pinned != "" {
		words = append(words, "--expect", spec.ID+"="+pinned)
	}
	if o.Kubelets != 0 {
		words = append(words, "--kubelets", strconv.Itoa(o.Kubelets))
	}
	if o.AllowDisturbance {
		words = append(words, "--allow-disturbance")
	}
	if o.AllowForeignPods {
		words = append(words, "--allow-foreign-pods")
	}
	if o.Debug {
		words = append(words, "--debug")
	}
	if o.Attach {
		words = append(words, "--attach")
	}
	if o.Strict {
		words = append(words, "--strict")
	}
	if spec.Slow {
		words = append(words, "--slow")
	}
	// IDs hold no quote, and this is easier to read than escapes.
	return shellquote.Join(words...) + " --focus '^" + regexp.QuoteMeta(spec.ID) + "$'"
}

// tracker shows each spec as it finishes.
type tracker struct {
	run   *run
	step  *progress.Step
	total int

	mu   sync.Mutex
	done int
}

func (t *tracker) finished(s results.Spec) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.done++
	t.step.Detail("%d done", t.done)
	colour, remark := terminal.Red, s.Observed
	switch {
	case s.Outcome == results.Pass:
		colour = terminal.Green
	case s.Outcome == results.Skipped:
		colour = terminal.Yellow
	case s.Outcome == results.Fail && !s.Gates(t.run.options.Strict) && s.Known:
		colour, remark = terminal.Yellow, "known"
	case s.Outcome == results.Fail && !s.Gates(t.run.options.Strict):
		colour, remark = terminal.Yellow, "advisory"
	}
	word := terminal.PainterFor(t.run.options.Progress).Paint(colour, fmt.Sprintf("%-5s", s.Outcome))
	if remark != "" {
		remark += ", "
	}
	width := len(strconv.Itoa(t.total))
	t.step.Println(fmt.Sprintf("  %*d/%d %s %s (%s%.1fs)", width, t.done, t.total, word, s.ID, remark, s.Seconds))
}
