package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/worker"
)

// outcome is a worker's result, and how long its spec was active.
type outcome struct {
	link.Result
	took       time.Duration
	assignment link.Assignment
}

// generated is the text that a generated spec is built from, and a channel that is closed to cancel it. It is zero for other specs.
type generated struct {
	text     []byte
	canceled <-chan struct{}
}

func (b *testbed) runWorker(ctx context.Context, spec harness.Spec, slot *slot, source generated) outcome {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	began := time.Now()
	folder, file := b.run.Folder, spec.ID
	if spec.ID == harness.Canary().ID { // Each environment has a canary.
		file = filepath.Join(b.Subfolder, file)
	}
	historyPath, _ := folder.History(file)
	namespace := fmt.Sprintf("%s-%d", b.Name, b.namespaces.Add(1)-1)
	s := &service{testbed: b, ctx: ctx, slot: slot, canceled: source.canceled, assignment: link.Assignment{
		SpecID:          spec.ID,
		Scenario:        source.text,
		Kubeconfig:      b.Cluster.Kubeconfig(),
		RealNodes:       slot.kubelets,
		ExistingCluster: !b.Can.Dedicated,
		Namespace:       namespace,
		Scope:           b.Scope(namespace),
		Fleet:           b.Name,
		HistoryFile:     historyPath,
		ReactionTime:    b.reaction,
		Workload:        b.Mapping,
		Debug:           b.options.Debug,
		ObjectsFile:     filepath.Join(folder.Logs(), "specs", spec.ID+".yaml"),
	}}
	exit := serveWorker(ctx, s, folder.Log(filepath.Join("specs", file)))
	_ = b.ConfirmOwnership(ctx) // It aborts the run, so that the outcome isn't recorded.
	if b.Tap != nil {
		b.Tap.ClearWriteFaults(namespace)
	}
	result := cmp.Or(s.result.Load(), &link.Result{})
	if result.Outcome == "" {
		result = &link.Result{Outcome: results.Error, Reason: "there is no result: " + exit.Error()}
	}
	// Under --debug a spec is not repeated after a pause.
	if b.options.Debug && result.Outcome == results.Fail && b.run.Clock().PausedSince(began) > 0 {
		const reason = "rollcall was suspended during the spec, which may be why it failed"
		result = &link.Result{Outcome: results.Error, Reason: reason, Timeline: result.Timeline}
	}
	return outcome{*result, max(0, b.run.Clock().Since(began)-time.Duration(s.waited.Load())), s.assignment}
}

// serveWorker starts a worker, and answers it until it exits. It always returns an error, which says how the worker ended.
func serveWorker(ctx context.Context, s *service, log string) error {
	if err := os.MkdirAll(filepath.Dir(log), 0o755); err != nil {
		return err
	}
	ends, err := link.Serve(s)
	if err != nil {
		return err
	}
	process, err := proc.Start(proc.Command{
		Name: "the spec's worker", Role: worker.Role, Log: log, Files: ends,
		// A worker lives for seconds and does one thing at a time. Early collections and idle threads only cost CPU.
		Env: []string{"GOGC=400", "GOMAXPROCS=1"},
		// On SIGTERM it saves its history.
		GracePeriod: 2 * time.Second,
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
