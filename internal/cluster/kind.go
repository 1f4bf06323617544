package cluster

import (
	"cmp"
	"context"
	"io"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/cluster/kind"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// kindProvider starts clusters of containers.
type kindProvider struct{ options Options }

func openKind(_ context.Context, options Options, _ existing.Footprint, _ io.Writer) (Provider, error) {
	return kindProvider{options}, nil
}

// Version is "", since the node image decides it.
func (kindProvider) Version(kubebin.Set) string { return "" }
func (kindProvider) Close() error               { return nil }

func (p kindProvider) Start(ctx context.Context, o StartOptions) (Cluster, error) {
	started, err := kind.Start(ctx, kind.Options{
		NodeImage:  p.options.NodeImage,
		Kubernetes: o.Binaries.Version,
		Workers:    cmp.Or(p.options.Kubelets, o.DefaultKubelets),
		Args:       o.Binaries.Args,
		LogDir:     o.LogDir,
		Progress:   o.Progress,
	})
	if err != nil {
		return nil, err
	}
	c := &kindCluster{kind: started, keep: p.options.Keep, progress: o.Progress}
	go reportFailure(c, started.Done(), o.OnFailure)
	return c, nil
}

type kindCluster struct {
	basic
	kind     *kind.Cluster
	keep     bool
	progress io.Writer
}

func (c *kindCluster) Kubeconfig() string                { return c.kind.Kubeconfig() }
func (c *kindCluster) Kubelets() []string                { return c.kind.Workers() }
func (c *kindCluster) HostAddress() (string, error)      { return c.kind.HostAddress() }
func (c *kindCluster) Failure() error                    { return unlessStopped(c.kind.Err()) }
func (c *kindCluster) Restart(ctx context.Context) error { return c.kind.Restart(ctx) }
func (c *kindCluster) LoadArchive(path string) error     { return c.kind.LoadArchive(path) }

func (c *kindCluster) Details() *Details {
	return &Details{Version: c.kind.Version(), NodeImage: c.kind.NodeImage(), Notes: c.kind.Notes()}
}

func (c *kindCluster) LoadImage(ctx context.Context, image, newName string) (LoadedImage, error) {
	id, err := c.kind.LoadImage(ctx, image, newName)
	return LoadedImage{ID: id, Node: c.kind.ControlPlane()}, err
}

// Usage has only the API server's CPU time.
func (c *kindCluster) Usage(ctx context.Context, _ meter.Table) (map[string]Usage, error) {
	cpu, err := c.kind.APIServerCPU(ctx)
	return map[string]Usage{kubebin.APIServer: {CPU: cpu}}, err
}

func (c *kindCluster) Stop() error {
	if !c.keep {
		return progress.Do(c.progress, "Removing the kind cluster", c.kind.Stop)
	}
	progress.Note(c.progress, "the kind cluster %s stays up, with no DaemonSet controller, until rollcall clean. Reach it with\n  %s",
		c.kind.Name(), shellquote.Join("kubectl", "--kubeconfig", c.Kubeconfig(), "get", "nodes"))
	return c.kind.Keep()
}
