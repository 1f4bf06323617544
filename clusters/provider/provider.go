// Package provider offers rollcall's local cluster to sigs.k8s.io/e2e-framework. It starts in seconds, and needs no
// container runtime. Its nodes are simulated: their pods turn Ready and end gracefully, but run nothing. It has no
// workload controllers, so a test starts the one that it is about.
package provider

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/e2e-framework/klient"
	"sigs.k8s.io/e2e-framework/support"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

type cluster struct {
	name, release, binaries string
	nodes                   int

	local    *clusters.Local
	config   *rest.Config
	logs     *tempdir.Dir
	kubelets *fleet.Fleet
}

// Local returns a provider whose cluster has the given number of nodes, named node-1 and so on. WithVersion takes a
// Kubernetes release, and WithPath a folder of its binaries.
func Local(nodes int) support.E2EClusterProvider { return &cluster{nodes: nodes} }

func (c *cluster) SetDefaults() support.E2EClusterProvider { return c }

func (c *cluster) WithName(name string) support.E2EClusterProvider {
	c.name = name
	return c
}

func (c *cluster) WithVersion(release string) support.E2EClusterProvider {
	c.release = release
	return c
}

func (c *cluster) WithPath(binaries string) support.E2EClusterProvider {
	c.binaries = binaries
	return c
}

func (c *cluster) WithOpts(options ...support.ClusterOpts) support.E2EClusterProvider {
	for _, option := range options {
		option(c)
	}
	return c
}

func (c *cluster) Create(ctx context.Context, args ...string) (kubeconfig string, err error) {
	if len(args) > 0 {
		return "", fmt.Errorf("the local cluster takes no arguments, but got %q", args)
	} else if c.local != nil {
		return c.GetKubeconfig(), nil
	}
	if err := c.create(ctx); err != nil {
		return "", errors.Join(err, c.Destroy(ctx))
	}
	return c.GetKubeconfig(), nil
}

func (c *cluster) findBinaries(ctx context.Context) (kubebin.Set, error) {
	finder, err := kubebin.NewFinder(ctx, c.binaries, os.Stderr)
	if err != nil {
		return kubebin.Set{}, err
	} else if c.release == "" {
		return finder.FindDefault(ctx)
	}
	release, ok := kubebin.ParseRelease(c.release)
	if !ok {
		return kubebin.Set{}, fmt.Errorf("%q is not a release such as %v", c.release, kubebin.Default)
	}
	return finder.Find(ctx, release)
}

func (c *cluster) create(ctx context.Context) error {
	binaries, err := c.findBinaries(ctx)
	if err != nil {
		return err
	}
	if c.logs, err = tempdir.New(os.TempDir()); err != nil {
		return err
	}
	if c.local, err = clusters.StartLocal(ctx, clusters.LocalOptions{Binaries: binaries, LogDir: c.logs.Path}); err != nil {
		return err
	}
	admin, client, err := credentials.Connect(c.local.Kubeconfig())
	if err != nil {
		return err
	}
	c.config = rest.CopyConfig(admin)
	c.config.ContentType = "" // Protobuf would not do for custom resources.
	const fleetName = "provider"
	if c.kubelets, err = fleet.Start(ctx, client, fleet.Options{Name: fleetName, Log: io.Discard}); err != nil {
		return err
	}
	for i := range c.nodes {
		node := objects.Node(fmt.Sprintf("node-%d", i+1), fleetName, fleetName)
		if _, err := client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) CreateWithConfig(ctx context.Context, file string) (string, error) {
	if file != "" {
		return "", fmt.Errorf("the local cluster takes no configuration file, but got %s", file)
	}
	return c.Create(ctx)
}

func (c *cluster) GetKubeconfig() string {
	if c.local == nil {
		return ""
	}
	return c.local.Kubeconfig()
}

func (c *cluster) running() error {
	if c.local == nil {
		return fmt.Errorf("the cluster %s has not been created", c.name)
	}
	return c.local.Err()
}

func (c *cluster) GenerateKubeconfig(...string) (string, error) {
	return c.GetKubeconfig(), c.running()
}

func (c *cluster) GetKubectlContext() string { return credentials.ContextName }

func (c *cluster) KubernetesRestConfig() *rest.Config { return c.config }

// WaitForControlPlane has nothing to wait for, since Create has seen every component work.
func (c *cluster) WaitForControlPlane(context.Context, klient.Client) error { return c.running() }

func (c *cluster) ExportLogs(_ context.Context, dest string) error {
	if c.logs == nil {
		return c.running()
	}
	return os.CopyFS(dest, os.DirFS(c.logs.Path))
}

func (c *cluster) Destroy(context.Context) (err error) {
	if c.kubelets != nil {
		c.kubelets.Stop()
	}
	if c.local != nil {
		err = c.local.Stop()
	}
	if c.logs != nil {
		err = errors.Join(err, c.logs.Remove())
	}
	c.kubelets, c.local, c.logs = nil, nil, nil
	return err
}
