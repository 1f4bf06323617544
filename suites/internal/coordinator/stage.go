package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kballard/go-shellquote"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/existing"
	"github.com/rollcall/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/internal/history"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/tap"
	"github.com/rollcall/rollcall/internal/workload"
)

// stage is what specs run on.
type stage struct {
	// name is unique to the run. It names the fleet, and begins the name of each namespace and node.
	name       string
	kubeconfig string
	config     *rest.Config
	client     kubernetes.Interface
	dynamic    dynamic.Interface
	// life lasts as long as the run.
	life         context.Context
	fleet        *fleet.Fleet
	fleetOptions fleet.Options
	copies       copies
	mapping      workload.Mapping
	// admitted is true once the API server has accepted a workload.
	admitted bool
	// namespaces counts those that were handed out.
	namespaces atomic.Int32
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
	if r.config, err = credentials.Load(r.kubeconfig); err != nil {
		return err
	}
	if r.client, err = kubernetes.NewForConfig(r.config); err != nil {
		return err
	}
	if r.dynamic, err = dynamic.NewForConfig(r.config); err != nil {
		return err
	}
	if r.options.Debug {
		progress.Note(r.options.Progress, "look at the cluster with %s", shellquote.Join("kubectl", "--kubeconfig", r.kubeconfig, "get", "pods", "--all-namespaces"))
	}
	log, err := os.Create(r.log("fleet-and-tap"))
	if err != nil {
		return err
	}
	r.undo = append(r.undo, log.Close)
	r.life, r.fleetOptions = ctx, fleet.Options{Name: r.name, Namespaces: r.name + "-", Log: log}
	if r.guest != nil {
		r.fleetOptions.LeaseEvery = 10 * time.Second
	}
	if r.fleet, err = fleet.Start(ctx, r.client, r.fleetOptions); err != nil {
		return err
	}
	r.later(func() { r.fleet.Stop() })
	if err := r.leases.note(ctx, r.client); err != nil {
		return err
	}
	if r.guest != nil {
		step := progress.Begin(r.options.Progress, "Trying the cluster's DaemonSet controller")
		err := r.tryCanary(ctx, step)
		step.End(err)
		return err
	}
	return r.startSubject(ctx, log)
}

// restartControlPlane starts the fleet afresh too, which would otherwise back off for seconds.
func (r *run) restartControlPlane(ctx context.Context) (err error) {
	r.fleet.Stop()
	if err := r.cluster.Restart(ctx); err != nil {
		return err
	}
	restarted, err := fleet.Start(r.life, r.client, r.fleetOptions)
	if err == nil {
		r.fleet = restarted
	}
	return err
}

// saveClusterWide keeps the subject's requests that belong to no spec, such as its lists and watches.
func (r *run) saveClusterWide() error {
	const name = "cluster-wide"
	events, err := r.tap.Take(context.Background(), "") // The tap is closed, so every request has its answer.
	if err != nil {
		return err
	}
	path, _ := r.folder.History(filepath.Join(r.place, name))
	return (&history.History{Name: name, Events: events}).Save(path)
}
