package coordinator

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sync/semaphore"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// The folders that a session has beside those of every run.
const (
	FindingsDir    = "findings"
	UnconfirmedDir = "unconfirmed"
)

// Session is a run whose specs are generated as it goes. Its methods may be called from any goroutine.
type Session struct {
	Profile *profile.Profile
	Folder  *runfolder.Folder
	// Parallel is how many specs run side by side.
	Parallel int
	// SecondCluster is true if disruptive specs run on a cluster of their own, where they block no other specs.
	SecondCluster bool
	// Covered is true if the subject has coverage counters.
	Covered bool
	// Clock leaves out the time for which rollcall was suspended.
	Clock *pause.Clock

	ctx         context.Context
	coordinator *coordinator
	// mainSlots and secondSlots limit the specs on the main testbed and on the second.
	mainSlots, secondSlots *semaphore.Weighted
}

// RunSession is Run with work in place of the catalogue's specs. initReport is given the report before anything can fail.
func RunSession(
	ctx context.Context, catalogue []harness.Spec, o Options, initReport func(*results.Report), work func(context.Context, *Session) error,
) (*results.Report, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	c := newCoordinator(catalogue, o)
	c.run.Files = []string{FindingsDir, UnconfirmedDir}
	return c.execute(ctx, initReport, func(ctx context.Context) error {
		// The testbed starts first, so that its start doesn't count towards the session's duration.
		if err := c.onTestbed(ctx, func(*testbed, context.Context) error { return nil }); err != nil {
			return err
		}
		return work(ctx, &Session{
			Profile: c.target.Subject.Profile(), Folder: c.run.Folder, Clock: c.run.Clock(),
			Parallel: c.parallel, SecondCluster: c.allowsSecondTestbed(), Covered: o.Target.Cover,
			ctx: ctx, coordinator: c, mainSlots: semaphore.NewWeighted(int64(c.parallel)), secondSlots: semaphore.NewWeighted(1),
		})
	})
}

// Play runs a generated spec. It returns an error if wanted ends before the spec has a slot,
// or if the run is ending. If wanted ends later, the spec stops at its next wait and cleans up.
func (s *Session) Play(wanted context.Context, spec harness.Spec) (result link.Result, _ error) {
	slots, weight := s.mainSlots, int64(1)
	onSecond := spec.Phase == harness.Disruptive && s.SecondCluster
	if onSecond {
		slots = s.secondSlots
	} else if spec.Phase == harness.Disruptive {
		weight = int64(s.Parallel)
	}
	if err := slots.Acquire(wanted, weight); err != nil {
		return link.Result{}, err
	}
	defer slots.Release(weight)
	err := s.coordinator.onTestbed(s.ctx, func(b *testbed, ctx context.Context) error {
		if onSecond {
			b = b.second()
		}
		result = link.Result{}
		if b != nil {
			result = b.runGenerated(ctx, wanted, spec)
		}
		return nil
	})
	return result, err
}

func (b *testbed) runGenerated(ctx, wanted context.Context, spec harness.Spec) link.Result {
	slots := newSlots(limits{active: 1, shared: 1}, nil)
	_, slot, err := slots.acquire(ctx, []planned{{Spec: spec}})
	if err != nil {
		return link.Result{}
	}
	slots.markAllStarted()
	outcome := b.runOnMainCopy(ctx, job{spec: spec, wanted: wanted, slot: slot})
	if b.Attempt.Paused() || ctx.Err() != nil {
		return outcome.Result
	}
	if spec.Phase == harness.Disruptive { // Each broken watch would lengthen the subject's back-off before it watches again.
		err = b.undoDisruption(ctx, outcome.Outcome != results.Pass || outcome.Disrupted)
	} else if outcome.Unresponsive && outcome.Outcome == results.Fail {
		err = b.Unresponsive("stopped reconciling", outcome.Evidence[len(outcome.Evidence)-1].Message)
	}
	if err != nil {
		b.Attempt.Abort(err)
	}
	return outcome.Result
}

// StatementsReached returns how many statements a Covered subject had reached when it last wrote its counters.
func (s *Session) StatementsReached(ctx context.Context) (int, error) {
	return s.coordinator.target.StatementsReached(ctx)
}

// RemoveFiles removes the history and the log of a spec that has been played.
func (s *Session) RemoveFiles(id string) error {
	history, _ := s.Folder.History(id)
	return errors.Join(os.RemoveAll(history), os.RemoveAll(s.Folder.Log(filepath.Join("specs", id))))
}

// Update changes the report, and saves it.
func (s *Session) Update(change func(*results.Report)) error { return s.coordinator.run.Update(change) }

// Rerun returns the words of a rollcall command with this run's target.
func (s *Session) Rerun(command string) []string { return s.coordinator.options.command(command) }
