package cluster

import (
	"context"
	"errors"
	"io"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// existingProvider runs on a cluster that rollcall didn't start.
type existingProvider struct {
	cluster *existing.Cluster
	consent existing.Consent
}

func openExisting(ctx context.Context, o Options, footprint existing.Footprint, out io.Writer) (Provider, error) {
	connected, err := existing.Connect(ctx, o.Kubeconfig, o.Context)
	if err != nil {
		return nil, err
	}
	consent := existing.Consent{ForeignPods: o.AllowForeignPods, Disturbance: o.AllowDisturbance}
	if err := connected.Preflight(ctx, footprint, consent, out); err != nil {
		return nil, errors.Join(err, connected.Close())
	}
	return existingProvider{connected, consent}, nil
}

func (p existingProvider) Version(kubebin.Set) string { return p.cluster.Version }
func (p existingProvider) Close() error               { return p.cluster.Close() }

// Start creates the lease by which rollcall clean can tell that the run is alive.
func (p existingProvider) Start(ctx context.Context, o StartOptions) (Cluster, error) {
	lease, err := p.cluster.Register(ctx, o.Name, p.consent, o.OnFailure)
	if err != nil {
		return nil, err
	}
	return existingCluster{kubeconfig: p.cluster.Kubeconfig(), lease: lease, options: o}, nil
}

type existingCluster struct {
	basic
	kubeconfig string
	lease      *existing.Registration
	options    StartOptions
}

func (c existingCluster) Kubeconfig() string                         { return c.kubeconfig }
func (c existingCluster) ConfirmOwnership(ctx context.Context) error { return c.lease.Confirm(ctx) }

func (c existingCluster) Stop() error {
	task := progress.Begin(c.options.Progress, "Removing the objects of %s", c.options.Name)
	err := c.lease.Unregister(task.Writer())
	task.End(err)
	return err
}
