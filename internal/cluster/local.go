package cluster

import (
	"context"
	"io"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
)

// localProvider starts control planes that are child processes of rollcall.
type localProvider struct {
	// pool may be nil.
	pool *Pool
}

func openLocal(ctx context.Context, _ Options, _ existing.Footprint, _ io.Writer) (Provider, error) {
	pool, _ := ctx.Value(poolKey{}).(*Pool)
	return localProvider{pool}, nil
}

func (localProvider) Version(binaries kubebin.Set) string { return binaries.Version }
func (localProvider) Close() error                        { return nil }

func (p localProvider) Start(ctx context.Context, o StartOptions) (Cluster, error) {
	start, stop := controlplane.Start, (*controlplane.Plane).Stop
	if p.pool != nil {
		start, stop = p.pool.take, func(plane *controlplane.Plane) error { return p.pool.giveBack(ctx, plane) }
	}
	plane, err := start(ctx, controlplane.Options{Binaries: o.Binaries, LogDir: o.LogDir, Progress: o.Progress, Config: o.Build})
	if err != nil {
		return nil, err
	}
	c := &localCluster{plane: plane, stop: stop}
	go reportFailure(c, plane.Done(), o.OnFailure)
	return c, nil
}

type localCluster struct {
	basic
	plane *controlplane.Plane
	stop  func(*controlplane.Plane) error
}

func (c *localCluster) Kubeconfig() string                { return c.plane.Kubeconfig() }
func (c *localCluster) HostAddress() (string, error)      { return "127.0.0.1", nil }
func (c *localCluster) Failure() error                    { return unlessStopped(c.plane.Err()) }
func (c *localCluster) Restart(ctx context.Context) error { return c.plane.Restart(ctx) }
func (c *localCluster) Stop() error                       { return c.stop(c.plane) }

func (c *localCluster) Upgrade(ctx context.Context, binaries kubebin.Set) error {
	c.stop = (*controlplane.Plane).Stop // It is no longer what a pool's next run asks for.
	return c.plane.RestartWith(ctx, binaries)
}

func (c *localCluster) Seed(ctx context.Context, objects []runtime.Object) error {
	return c.plane.Seed(ctx, objects)
}

func (c *localCluster) Usage(_ context.Context, processes meter.Table) (map[string]Usage, error) {
	used := map[string]Usage{}
	for component, pid := range c.plane.PIDs() {
		used[component] = UsageOf(processes.Descendants(pid))
	}
	return used, nil
}
