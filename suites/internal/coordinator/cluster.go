package coordinator

import (
	"context"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/existing"
	"github.com/rollcall/rollcall/internal/invariants"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/usage"
)

// ownCluster is one that the run started.
type ownCluster interface {
	Kubeconfig() string
	Done() <-chan struct{}
	Err() error
	Restart(context.Context) error
}

// prepare does all that can still show the options to be wrong. It starts and creates nothing.
func (r *run) prepare(ctx context.Context) (err error) {
	o := r.options
	if o.Cluster != existingCluster {
		r.subject, err = fixtures.Resolve(ctx, fixtures.Choice{
			Controller: o.Controller, Kubernetes: o.Kubernetes, Binaries: o.Binaries, VersionOnly: o.Cluster == kindCluster, Progress: o.Progress,
			ByHand: o.Attach, Specs: r.catalogued,
		})
		if err == nil && r.subject.Profile().Image != "" && (o.Cluster != kindCluster || o.Attach) {
			return usage.Errorf("%s is an image, which rollcall runs on kind: pass --cluster kind, and no --attach", o.Controller)
		}
		return err
	}
	if r.guest, err = existing.Connect(ctx, o.Kubeconfig, o.Context); err != nil {
		return err
	}
	r.undo = append(r.undo, r.guest.Close)
	if r.subject, err = fixtures.Resident(r.guest.Version); err != nil {
		return err
	}
	r.report.Cluster.Kubernetes, r.report.Cluster.Unchecked = r.guest.Version, invariants.NeedTap()
	if err := r.guest.CheckRights(ctx); err != nil {
		return err
	}
	intruders, err := r.guest.Intruders(ctx)
	if len(intruders) == 0 {
		return err
	}
	warning := "these DaemonSets tolerate the taint of rollcall's simulated nodes, so they will get pods there that never start, " +
		"and show as unavailable until the run ends: " + strings.Join(intruders, ", ")
	if !o.AllowForeignPods {
		return usage.Errorf("%s; pass --allow-foreign-pods to accept that", warning)
	}
	progress.Note(o.Progress, "%s", warning)
	return nil
}

func (r *run) openCluster(ctx context.Context) error {
	open := r.startLocal
	switch r.options.Cluster {
	case existingCluster:
		return r.enterExisting(ctx)
	case kindCluster:
		open = r.startKind
	}
	if err := open(ctx); err != nil {
		return err
	}
	r.kubeconfig = r.cluster.Kubeconfig()
	go func() {
		<-r.cluster.Done()
		r.abort(r.cluster.Err())
	}()
	return nil
}

func (r *run) startLocal(ctx context.Context) error {
	local, err := clusters.StartLocal(ctx, clusters.LocalOptions{Binaries: r.subject.ControlPlane(), LogDir: r.logs(), Progress: r.options.Progress})
	if err == nil {
		r.cluster, r.undo = local, append(r.undo, local.Stop)
	}
	return err
}

func (r *run) startKind(ctx context.Context) error {
	o := r.options
	kind, err := clusters.StartKind(ctx, clusters.KindOptions{
		NodeImage: o.NodeImage, Kubernetes: r.subject.ControlPlane().Version, Workers: o.Kubelets, LogDir: r.logs(), Progress: o.Progress,
	})
	if err != nil {
		return err
	}
	r.cluster, r.leases.names = kind, kind.Workers()
	r.report.Cluster.Kubernetes, r.report.Cluster.NodeImage, r.report.Cluster.Kubelets = kind.Version(), kind.NodeImage(), len(kind.Workers())
	r.undo = append(r.undo, func() error {
		if !o.Keep {
			return r.step("Removing the kind cluster", kind.Stop)
		}
		progress.Note(o.Progress, "the kind cluster %s stays up, with no DaemonSet controller, until rollcall clean. Reach it with\n  %s",
			kind.Name(), shellquote.Join("kubectl", "--kubeconfig", kind.Kubeconfig(), "get", "nodes"))
		return kind.Keep()
	})
	return nil
}

func (r *run) enterExisting(ctx context.Context) error {
	leave, err := r.guest.Enter(ctx, r.name)
	if err == nil {
		r.kubeconfig = r.guest.Kubeconfig()
		r.undo = append(r.undo, func() error { return r.step("Removing the objects of "+r.name, leave) })
	}
	return err
}

func (r *run) step(title string, do func() error) error {
	step := progress.Begin(r.options.Progress, "%s", title)
	err := do()
	step.End(err)
	return err
}
