package coordinator

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// The folders that a session has beside those of every run.
const (
	FindingsDir    = "findings"
	UnconfirmedDir = "unconfirmed"
)

// Session is a run whose specs are made up as it goes. Its methods may be called from any goroutine.
type Session struct {
	Profile *profile.Profile
	Folder  *runfolder.Folder
	// Parallel is how many specs run side by side. Apart says that disruptive ones hold none of those up.
	Parallel int
	Apart    bool
	// Clock leaves out the pauses of the machine.
	Clock *pause.Clock

	ctx  context.Context
	main *common
	// shared has a place for each spec on the main stage, and alone the one on the annex.
	shared, alone *semaphore.Weighted
}

// Host is Run with job in place of the catalogue's specs. prime is given the report before anything can fail.
func Host(ctx context.Context, catalogue []harness.Spec, o Options, prime func(*results.Report), job func(context.Context, *Session) error) (*results.Report, error) {
	return host(ctx, catalogue, nil, o, prime, func(r *common, ctx context.Context) error {
		if err := r.onStage(ctx, func(*run, context.Context) error { return nil }); err != nil {
			return err
		}
		p, parallel := r.plan.Subject.Profile(), r.report.Settings.Parallel
		s := &Session{
			Profile: p, Folder: r.folder, Parallel: parallel, Apart: p.SelfContained && r.options.Cluster == testenv.Local && parallel > 1,
			Clock: r.attempts.Clock, ctx: ctx, main: r, shared: semaphore.NewWeighted(int64(parallel)), alone: semaphore.NewWeighted(1),
		}
		return job(ctx, s)
	})
}

// Play runs a generated spec, whose worker gets the text. It returns an error if wanted ends before the spec's turn
// has come, or if the run is ending. If wanted ends later, the spec stops at its next wait and cleans up.
func (s *Session) Play(wanted context.Context, spec harness.Spec, text []byte) (result link.Result, _ error) {
	places, need := s.shared, int64(1)
	solo := spec.Phase == harness.Disruptive
	if solo && s.Apart {
		places = s.alone
	} else if solo {
		need = int64(s.Parallel)
	}
	if err := places.Acquire(wanted, need); err != nil {
		return link.Result{}, err
	}
	defer places.Release(need)
	err := s.main.onStage(s.ctx, func(r *run, ctx context.Context) error {
		if solo && s.Apart {
			r = r.apart()
		}
		result = r.play(ctx, spec, script{text, wanted.Done()})
		return nil
	})
	return result, err
}

func (r *run) play(ctx context.Context, spec harness.Spec, script script) link.Result {
	turns := newTurns(1, nil)
	_, turn, err := turns.take(ctx, []planned{{Spec: spec}})
	if err != nil {
		return link.Result{}
	}
	turns.allTaken()
	outcome := r.work(ctx, spec, turn, script)
	if r.attempt.Paused() || ctx.Err() != nil {
		return outcome.Result
	}
	r.attempts.Finished()
	if spec.Phase == harness.Disruptive { // Each broken watch would lengthen the subject's pause before it watches again.
		err = r.recover(ctx, outcome.Outcome != results.Pass || outcome.Disrupted)
	} else if outcome.Unresponsive && outcome.Outcome == results.Fail {
		err = r.Unresponsive("stopped reconciling", outcome.Evidence[len(outcome.Evidence)-1].Message)
	}
	if err != nil {
		r.abort(err)
	}
	return outcome.Result
}

// Forget removes the history and the log of a spec that has been played.
func (s *Session) Forget(id string) error {
	history, _ := s.Folder.History(id)
	for _, path := range []string{history, s.Folder.Log(filepath.Join("specs", id))} {
		if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Update changes the report, and saves it.
func (s *Session) Update(change func(*results.Report)) error {
	s.main.mu.Lock()
	defer s.main.mu.Unlock()
	change(s.main.report)
	return s.main.save()
}

// Rerun is the command's words with the flags that chose this run's subject and cluster.
func (s *Session) Rerun(command string) []string { return s.main.commandLike(command) }
