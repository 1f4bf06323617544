package coordinator

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
)

// venue is what specs run on.
type venue struct {
	*testenv.Environment
	fleet        *fleet.Fleet
	fleetOptions fleet.Options
	// namespaces counts those that were handed out.
	namespaces atomic.Int32
	leases     leases
	// reaction is the canary's measure of the subject.
	reaction time.Duration
}

// prepare does all that can still show the options to be wrong. It starts and creates nothing.
func (r *common) prepare(ctx context.Context) (err error) {
	o := r.options
	r.plan, err = testenv.Prepare(ctx, o.place(), fixtures.Choice{
		Controller: o.Controller, Kubernetes: o.Kubernetes, Binaries: o.Binaries, Progress: o.Progress, ByHand: o.Attach, Specs: r.catalogued,
	})
	return err
}

// setStage starts nothing yet.
func (r *run) setStage() {
	r.Environment = r.plan.NewEnvironment(testenv.Options{Logs: r.logs(), Progress: r.progress, Patient: r.options.Debug, Abort: r.abort})
}

// build starts the cluster and the fleet, and the tap and the subject unless the cluster has its own.
func (r *run) build(ctx context.Context) (err error) {
	if err := r.Open(ctx); err != nil {
		return err
	}
	if r.options.Debug {
		progress.Note(r.options.Progress, "look at the cluster with %s", shellquote.Join("kubectl", "--kubeconfig", r.Kubeconfig, "get", "pods", "--all-namespaces"))
	}
	r.fleetOptions = r.FleetOptions()
	if r.fleet, err = fleet.Start(ctx, r.Client, r.fleetOptions); err != nil {
		return err
	}
	r.Defer(func() error { r.fleet.Stop(); return nil })
	if r.Kind != nil {
		r.leases.names = r.Kind.Workers()
		r.mu.Lock()
		r.DescribeKind(r.report)
		r.mu.Unlock()
	}
	if err := r.leases.note(ctx, r.Client); err != nil {
		return err
	}
	if r.plan.Guest != nil {
		step := progress.Begin(r.options.Progress, "Trying the cluster's DaemonSet controller")
		err := r.tryCanary(ctx, step)
		step.End(err)
		return err
	}
	return r.startSubject(ctx)
}

// restartControlPlane starts the fleet afresh too, which would otherwise back off for seconds.
func (r *run) restartControlPlane(ctx context.Context) (err error) {
	r.fleet.Stop()
	if err := r.Cluster.Restart(ctx); err != nil {
		return err
	}
	restarted, err := fleet.Start(r.life, r.Client, r.fleetOptions)
	if err == nil {
		r.fleet = restarted
	}
	return err
}
