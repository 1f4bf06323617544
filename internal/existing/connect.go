// Package existing is rollcall as a guest on someone else's cluster. It changes nothing there that it didn't
// create, labels all that it makes, and removes it again.
package existing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/scratch"
	"github.com/rollcall/rollcall/internal/usage"
)

const reachLimit = 20 * time.Second

// Cluster is a connection that has been seen to work.
type Cluster struct {
	// Version is the API server's.
	Version string
	client  kubernetes.Interface
	dir     *scratch.Dir
}

// Connect reads one kubeconfig, never the ambient one, and never writes to it. context may be "" for its current one.
func Connect(ctx context.Context, kubeconfig, context string) (_ *Cluster, err error) {
	if kubeconfig == "" {
		return nil, usage.Errorf("--cluster existing needs --kubeconfig FILE; KUBECONFIG and ~/.kube/config are never used unasked")
	}
	file, err := oneContext(kubeconfig, context)
	if err != nil {
		return nil, usage.Errorf("--kubeconfig: %s: %w", kubeconfig, err)
	}
	c := &Cluster{}
	if c.dir, err = scratch.New(os.TempDir()); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	if err := clientcmd.WriteToFile(*file, c.Kubeconfig()); err != nil {
		return nil, err
	}
	config, err := credentials.Load(c.Kubeconfig())
	if err == nil {
		c.client, err = kubernetes.NewForConfig(config)
	}
	if err != nil {
		return nil, usage.Errorf("--kubeconfig: %s: %w", kubeconfig, err)
	}
	if err := c.reach(ctx); apierrors.IsUnauthorized(err) {
		return nil, fmt.Errorf("the cluster at %s refuses the credentials in %s; log in again", config.Host, kubeconfig)
	} else if err != nil {
		return nil, fmt.Errorf("can't reach the cluster at %s: %w; check that it is up, and that --kubeconfig and --context name the right one", config.Host, err)
	}
	return c, nil
}

// oneContext returns a kubeconfig that stands alone.
func oneContext(path, context string) (*api.Config, error) {
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	if context != "" {
		file.CurrentContext = context
	}
	if file.Contexts[file.CurrentContext] == nil {
		return nil, fmt.Errorf("there is no context %q; choose one of [%s] with --context", file.CurrentContext, strings.Join(slices.Sorted(maps.Keys(file.Contexts)), ", "))
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	if err := api.MinifyConfig(file); err != nil {
		return nil, err
	}
	return file, api.FlattenConfig(file)
}

func (c *Cluster) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	info, err := c.client.Discovery().ServerVersionWithContext(ctx)
	if err == nil {
		c.Version = info.GitVersion
	}
	return err
}

// Kubeconfig is a private copy that has only the chosen context.
func (c *Cluster) Kubeconfig() string { return filepath.Join(c.dir.Path, "guest.kubeconfig") }

// Close removes that copy.
func (c *Cluster) Close() error { return c.dir.Remove() }
