package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/existing"
	"github.com/rollcall/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/internal/history"
	"github.com/rollcall/rollcall/internal/proc"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/scratch"
	"github.com/rollcall/rollcall/internal/tap"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

const subjectLog = "subject"

// stage is what specs run on.
type stage struct {
	// name is unique to the run. It names the fleet, and begins the name of each namespace and node.
	name       string
	kubeconfig string
	client     kubernetes.Interface
	// Either cluster is set, with a tap, or guest.
	cluster ownCluster
	guest   *existing.Cluster
	tap     *tap.Tap
	leases  leases
	// reaction is the canary's measure of the subject.
	reaction time.Duration
	// undo takes the stage down, last entry first.
	undo []func() error
}

func (s *stage) strike() error {
	var errs []error
	for _, undo := range slices.Backward(s.undo) {
		errs = append(errs, undo())
	}
	return errors.Join(errs...)
}

func (s *stage) later(stop func()) {
	s.undo = append(s.undo, func() error { stop(); return nil })
}

// build starts the cluster and the fleet, and the tap and the subject unless the cluster has its own.
func (r *run) build(ctx context.Context) (err error) {
	r.name = "rollcall-" + strings.ToLower(rand.Text()[:5])
	if err := r.openCluster(ctx); err != nil {
		return err
	}
	config, err := credentials.Load(r.kubeconfig)
	if err != nil {
		return err
	}
	if r.client, err = kubernetes.NewForConfig(config); err != nil {
		return err
	}
	log, err := os.Create(r.folder.Log("fleet-and-tap"))
	if err != nil {
		return err
	}
	r.undo = append(r.undo, log.Close)
	options := fleet.Options{Name: r.name, Namespaces: r.name + "-", Log: log}
	if r.guest != nil {
		options.LeaseEvery = 10 * time.Second
	}
	kubelets, err := fleet.Start(ctx, r.client, options)
	if err != nil {
		return err
	}
	r.later(kubelets.Stop)
	if err := r.leases.note(ctx, r.client); err != nil {
		return err
	}
	if r.guest != nil {
		step := progress.Begin(r.options.Progress, "Trying the cluster's DaemonSet controller")
		err := r.tryCanary(ctx, step)
		step.End(err)
		return err
	}
	if r.tap, err = tap.Start(config, log); err != nil {
		return fmt.Errorf("starting the tap: %w", err)
	}
	r.undo = append(r.undo, r.saveClusterWide, r.tap.Close)
	return r.startSubject(ctx)
}

func (r *run) startSubject(ctx context.Context) (err error) {
	step := progress.Begin(r.options.Progress, "Starting the subject, %s", strings.TrimSpace(r.report.Subject.Name+" "+r.report.Subject.Version))
	defer func() { step.End(err) }()
	dir, err := scratch.New(os.TempDir())
	if err != nil {
		return err
	}
	r.undo = append(r.undo, dir.Remove)
	kubeconfig := filepath.Join(dir.Path, "subject.kubeconfig")
	if err := r.tap.Access().WriteKubeconfig(kubeconfig); err != nil {
		return err
	}
	subject, err := r.subject.Start(kubeconfig, r.folder.Log(subjectLog))
	if err != nil {
		return err
	}
	r.later(subject.Stop)
	go func() {
		exit := new(proc.ExitError)
		errors.As(subject.Wait(), &exit)
		r.abort(subjectFault{exit})
	}()
	return r.tryCanary(ctx, step)
}

func (r *run) tryCanary(ctx context.Context, step *progress.Step) error {
	step.Detail("waiting up to %v for a canary DaemonSet to get a pod", harness.ResponseLimit)
	switch canary := r.work(ctx, harness.Canary(), 0, &turn{}); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case canary.Outcome == results.Fail:
		return r.unresponsive("does not reconcile", canary.Evidence)
	case canary.Outcome != results.Pass:
		return fmt.Errorf("the canary ended in error: %s", canary.Reason)
	default:
		r.reaction = canary.Reaction
		return nil
	}
}

func (r *run) unresponsive(how string, evidence []results.Evidence) error {
	return subjectFault{&proc.ExitError{Name: "the subject", How: how + ": " + evidence[0].Message, Tail: proc.Tail(r.folder.Log(subjectLog))}}
}

// saveClusterWide keeps the subject's requests that belong to no spec, such as its lists and watches.
func (r *run) saveClusterWide() error {
	const name = "cluster-wide"
	events, err := r.tap.Take(context.Background(), "") // The tap is closed, so every request has its answer.
	if err != nil {
		return err
	}
	path, _ := r.folder.History(name)
	return (&history.History{Name: name, Events: events}).Save(path)
}
