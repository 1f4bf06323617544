// Package rehearse shows what a change will do to a user's DaemonSets, on a copy of their cluster with the real controller and scheduler.
package rehearse

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// change is something that a user is about to do to their cluster.
type change interface {
	// check rejects a change that makes no sense for the user's files. It comes before anything is started.
	check(*miniature.Replica) error
	// apply makes the change on a cluster that has settled, waits for its consequences, and describes them in the result.
	apply(context.Context, *stage, *results.Rehearsal) error
}

// noChange leaves only the placement to report.
type noChange struct{}

func (noChange) check(*miniature.Replica) error { return nil }

func (noChange) apply(_ context.Context, s *stage, r *results.Rehearsal) error {
	s.describePlacement(r)
	return nil
}

// job is what all attempts at a rehearsal share.
type job struct {
	Options
	change  change
	replica *miniature.Replica
	run     *testenv.Run
	target  *testenv.ResolvedTarget
}

// Run rehearses a change. Wrong usage gives an error and no report. Any other failure is in the report.
func Run(ctx context.Context, o Options) (*results.Report, error) {
	c, selector, err := o.parse()
	if err != nil {
		return nil, err
	}
	if o.Target.Cluster.Validate() != nil || !o.Target.Cluster.Can().Configurable {
		return nil, usage.Errorf("--cluster: a rehearsal runs on the local cluster")
	}
	j := &job{Options: o, change: c}
	j.replica, err = interrupt.Read(ctx, func() (*miniature.Replica, error) {
		return miniature.ReadReplica(o.Workload, o.NodesFrom, o.Stdin, o.Nodes, selector, o.Progress)
	})
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(j.replica.Nodes, func(node miniature.ReplicaNode) bool { return node.Selected }) {
		return nil, usage.Errorf("--on: the selector %.200q matches no node", o.On)
	}
	if err := c.check(j.replica); err != nil {
		return nil, err
	}
	for _, note := range j.replica.Notes {
		progress.Note(o.Progress, "%s", note)
	}
	j.run = &testenv.Run{Target: o.Target, Out: o.Out, Files: []string{results.RehearsalFile}, Progress: o.Progress, AfterSave: j.saveRehearsal}
	reports, err := (&testenv.Job{Runs: []*testenv.Run{j.run}, Prepare: j.prepare, Work: j.work}).Execute(ctx)
	if reports == nil {
		return nil, err
	}
	return reports[0], err
}

func (j *job) saveRehearsal() error {
	if j.run.Report.Rehearsal == nil {
		return nil
	}
	return j.run.Folder.WriteJSON(results.RehearsalFile, j.run.Report.Rehearsal)
}

func (j *job) prepare(ctx context.Context) (err error) {
	j.target, err = j.run.Resolve(ctx, j.Target, testenv.ResolveOptions{})
	return err
}

// work runs the rehearsal, from its beginning again after a pause.
func (j *job) work(ctx context.Context) error {
	j.run.WarnOfMemory(ctx, len(j.replica.Nodes)*len(j.replica.DaemonSets))
	return j.run.Try(ctx, func(context.Context, *testenv.Attempt) error { return nil }, j.rehearse)
}

func (j *job) rehearse(ctx context.Context, attempt *testenv.Attempt) error {
	s := &stage{job: j}
	if err := s.start(ctx, attempt); err != nil {
		return err
	}
	if err := progress.Do(j.Progress, "Placing the daemons", func() error { return s.populate(ctx) }); err != nil {
		return err
	}
	result := s.newResult()
	if err := j.change.apply(ctx, s, result); err != nil {
		return err
	}
	if err := addExposure(result, j.replica.AsGiven, j.run.Report.Subject); err != nil {
		return err
	}
	evidence, err := s.checkInvariants(ctx)
	if err != nil || attempt.Paused() {
		return err
	}
	return j.run.Update(func(report *results.Report) {
		_, relative := j.run.Folder.History(historyName)
		report.OtherHistories = append(report.OtherHistories, filepath.ToSlash(relative))
		report.Rehearsal = result
		report.AddEvidence(lists.Filter(evidence, func(e results.Evidence) bool { return !e.Known })...)
		for _, e := range lists.Filter(evidence, func(e results.Evidence) bool { return e.Known }) {
			result.Assumptions = append(result.Assumptions, fmt.Sprintf("The known deviation %s showed: %s", e.Like, e.Message))
		}
	})
}

// checkInvariants returns what the controller did wrong in the whole rehearsal.
func (s *stage) checkInvariants(ctx context.Context) (_ []results.Evidence, err error) {
	if s.requests, err = s.Tap.DrainAll(ctx); err != nil {
		return nil, err
	}
	return judge.TrialEvidence(s.history(), s.target.Subject.Profile().KnownDeviations), nil
}
