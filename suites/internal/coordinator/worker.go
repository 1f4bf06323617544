package coordinator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// outcome is a worker's result, and how long its spec was active.
type outcome struct {
	link.Result
	took       time.Duration
	assignment link.Assignment
	// subject is the copy that the spec ran on.
	subject *testenv.Copy
	// loop is set if the tap has seen the subject loop over the spec's objects. cause is as in results.Spec.
	loop  *tap.Loop
	cause string
}

// job is a spec for a worker to run, and where.
type job struct {
	spec harness.Spec
	// wanted, if set, ends when the result is no longer needed. The spec then stops at its next wait, and cleans up.
	wanted context.Context
	// onLoop, if set, is called as soon as the subject is seen to loop over the spec's objects. That stops the spec too.
	onLoop func(tap.Loop)
	// file names the spec's history and log.
	file, namespace string
	subject         *testenv.Copy
	slot            *slot
	// copyWorks is set if the spec has a copy of the subject to itself. It becomes true once that has given a DaemonSet a pod.
	copyWorks *atomic.Bool
}

func (b *testbed) namespace(number int) string { return fmt.Sprintf("%s-%d", b.Name, number) }

func (b *testbed) nextNamespace() string { return b.namespace(int(b.namespaces.Add(1) - 1)) }

// runOnMainCopy runs a job on the copy of the subject that the testbed has all the time.
func (b *testbed) runOnMainCopy(ctx context.Context, j job) outcome {
	j.file, j.namespace, j.subject = j.spec.ID, b.nextNamespace(), b.MainCopy()
	if j.spec.ID == harness.Canary().ID { // Each environment has a canary.
		j.file = filepath.Join(b.Subfolder, j.file)
	}
	return b.runWorker(ctx, j)
}

func (b *testbed) runWorker(ctx context.Context, j job) outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	waitCtx, stopWaits := context.WithCancel(ctx)
	defer stopWaits()
	defer context.AfterFunc(cmp.Or(j.wanted, ctx), stopWaits)()
	began := time.Now()
	folder := b.run.Folder
	historyPath, _ := folder.History(j.file)
	s := &service{testbed: b, ctx: ctx, waitCtx: waitCtx, job: j, finished: make(chan struct{}), assignment: link.Assignment{
		SpecID:          j.spec.ID,
		Scenario:        j.spec.Scenario,
		OwnCopy:         j.copyWorks != nil,
		LeaveObjects:    j.copyWorks != nil && !cluster.IsPooled(ctx),
		Kubeconfig:      b.Cluster.Kubeconfig(),
		RealNodes:       j.slot.kubelets,
		ExistingCluster: !b.Can.Dedicated,
		Namespace:       j.namespace,
		Scope:           b.Scope(j.namespace),
		Fleet:           b.Name,
		LogFile:         folder.Log(filepath.Join("specs", j.file)),
		HistoryFile:     historyPath,
		ReactionTime:    b.reaction,
		MinQuietWait:    b.startOvers.quietWait(j.spec.ID),
		PollingPeriod:   *cmp.Or(b.pollingPeriod.Load(), new(time.Duration)),
		Workload:        b.Mapping,
		Debug:           b.options.Debug,
		ObjectsFile:     filepath.Join(folder.Logs(), "specs", j.spec.ID+".yaml"),
	}}
	if j.spec.SecondNamespace {
		s.assignment.SecondNamespace = b.nextNamespace()
		if scope := s.assignment.Scope; scope != nil {
			scope.SecondNamespace = s.assignment.SecondNamespace
		}
	}
	stopWatching := s.watchForLoops(stopWaits)
	exit := b.workers.serve(ctx, s)
	loop := stopWatching()
	_ = b.ConfirmOwnership(ctx) // It aborts the run, so that the outcome isn't recorded.
	if j.subject.Tap != nil {
		j.subject.Tap.ClearWriteFaults(j.namespace)
	}
	result := cmp.Or(s.result.Load(), &link.Result{})
	if result.Outcome == "" {
		result = &link.Result{Outcome: results.Error, Reason: fmt.Sprint("there is no result: ", cmp.Or(exit, errors.New("the spec has not begun")))}
	}
	if result.Outcome == results.Error {
		b.AwaitClusterFailure(ctx)
	}
	// Under --debug a spec is not repeated after a pause.
	if b.options.Debug && result.Outcome == results.Fail && b.run.Clock().PausedSince(began) > 0 {
		const reason = "rollcall was suspended during the spec, which may be why it failed"
		result = &link.Result{Outcome: results.Error, Reason: reason, Timeline: result.Timeline}
	}
	took := max(0, b.run.Clock().Since(began)-time.Duration(s.waited.Load()))
	return outcome{Result: *result, took: took, assignment: s.assignment, subject: j.subject, loop: loop}
}
