package coordinator

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/worker"
)

// outcome is a worker's result, and how long its spec was active.
type outcome struct {
	link.Result
	took time.Duration
	job  link.Assignment
}

// script is what a generated spec is made from, and a channel that is closed to call it off.
type script struct {
	text    []byte
	callOff <-chan struct{}
}

// work runs one spec in a worker process.
func (r *run) work(ctx context.Context, spec harness.Spec, turn *turn, script script) outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := time.Now()
	file := spec.ID
	if spec.Level == "" { // Each stage has its canary.
		file = filepath.Join(r.place, file)
	}
	historyPath, _ := r.folder.History(file)
	namespace := fmt.Sprintf("%s-%d", r.Name, r.namespaces.Add(1)-1)
	d := &desk{ctx: ctx, run: r, turn: turn, callOff: script.callOff, job: link.Assignment{
		Spec:       spec.ID,
		Script:     script.text,
		Kubeconfig: r.Kubeconfig,
		Kubelets:   turn.kubelets,
		Guest:      r.plan.Guest != nil,
		Namespace:  namespace,
		Scope:      r.Scope(namespace),
		Fleet:      r.Name,
		History:    historyPath,
		Reaction:   r.reaction,
		Workload:   r.Mapping,
		Debug:      r.options.Debug,
		Objects:    filepath.Join(r.folder.Logs(), "specs", spec.ID+".yaml"),
	}}
	err := runWorker(ctx, d, r.folder.Log(filepath.Join("specs", file)))
	_ = r.Confirm(ctx) // It aborts the run, so that the outcome isn't recorded.
	if r.Tap != nil {
		r.Tap.Lift(d.job.Namespace)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.result.Outcome == "" {
		d.result = link.Result{Outcome: results.Error, Reason: "there is no result: " + err.Error()}
	}
	// Under --debug a pause ends nothing.
	if r.options.Debug && d.result.Outcome == results.Fail && r.attempts.Clock.PausedSince(began) > 0 {
		d.result = link.Result{Outcome: results.Error, Reason: "rollcall stood still during the spec, which may be why it failed", Timeline: d.result.Timeline}
	}
	return outcome{d.result, max(0, r.attempts.Clock.Since(began)-d.parked), d.job}
}

// runWorker always returns an error, which says how the worker ended.
func runWorker(ctx context.Context, d *desk, log string) error {
	if err := os.MkdirAll(filepath.Dir(log), 0o755); err != nil {
		return err
	}
	ends, err := link.Serve(d)
	if err != nil {
		return err
	}
	process, err := proc.Start(proc.Command{
		Name: "the spec's worker", Role: worker.Role, Log: log, Files: ends,
		// A worker lives for seconds and does one thing at a time. Early collections and idle threads only cost CPU.
		Env: []string{"GOGC=400", "GOMAXPROCS=1"},
		// On SIGTERM it saves its history.
		Grace: 2 * time.Second,
	})
	for _, end := range ends {
		end.Close()
	}
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, process.Stop)()
	return process.Exit()
}

// desk is the coordinator as one worker sees it.
type desk struct {
	ctx context.Context
	job link.Assignment
	*run
	turn    *turn
	callOff <-chan struct{}

	mu     sync.Mutex
	result link.Result
	// parked is the time spent waiting for other specs.
	parked time.Duration
}

func (d *desk) Assignment() (link.Assignment, error) { return d.job, nil }

func (d *desk) Requests() ([]history.Event, error) {
	if d.Tap == nil {
		return nil, nil
	}
	requests, err := d.Tap.Take(d.ctx, d.job.Namespace)
	if d.job.Spec == harness.Canary().ID { // Its own history isn't judged.
		d.AddUnclaimedRequests(requests)
	}
	return requests, err
}

func (d *desk) AwaitIdle(idle, limit time.Duration) error {
	if d.Tap != nil {
		return d.Tap.AwaitIdleWithin(d.ctx, idle, limit)
	}
	select { // There is no way to see, so the time that the subject would need has to do.
	case <-time.After(min(idle, limit)):
	case <-d.ctx.Done():
	}
	return nil
}

func (d *desk) Silence() error { return d.park(d.turn.silence) }

func (d *desk) EndSilence() error { return d.park(d.turn.endSilence) }

func (d *desk) park(wait func(context.Context) error) error {
	began := time.Now()
	err := wait(d.ctx)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.parked += time.Since(began)
	return err
}

func (d *desk) Finish(result link.Result) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.result = result
	return nil
}

func (d *desk) AwaitCallOff() error {
	select {
	case <-d.callOff:
		return nil
	case <-d.ctx.Done():
		return context.Cause(d.ctx)
	}
}
