// Package clusters provides a Kubernetes cluster to test on.
package clusters

import (
	"context"
	"io"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/cluster/kind"
)

// Options chooses the cluster of a run, in the Target of suites.Options or bench.Options. Its Type is "local", the
// default, "kind" or "existing". Each other field is the flag of the same name.
type Options = cluster.Options

// Binaries holds the paths of a control plane's executables, and the API server's version.
type Binaries = kubebin.Set

// LocalOptions configures StartLocal. The zero value starts the default release.
type LocalOptions struct {
	// Binaries defaults to those of the default release, which are fetched if they aren't cached.
	Binaries Binaries
	// LogDir gets one log per component. By default the logs are removed with the cluster.
	LogDir string
	// Progress, if set, shows the progress of downloads and of the start.
	Progress io.Writer
}

// Local is a control plane made of child processes: etcd, the API server, the scheduler, and a controller manager
// that runs only the garbage collector and the namespace and service account controllers. It has no nodes and no
// DaemonSet controller, listens on loopback only, and needs neither root nor a container runtime.
type Local = controlplane.Plane

// StartLocal returns once every component has been seen to do its job. ctx bounds only the start.
func StartLocal(ctx context.Context, options LocalOptions) (*Local, error) {
	if options.Binaries.APIServer == "" {
		finder, err := kubebin.NewFinder(ctx, "", options.Progress)
		if err != nil {
			return nil, err
		}
		if options.Binaries, err = finder.FindDefault(ctx); err != nil {
			return nil, err
		}
	}
	return controlplane.Start(ctx, controlplane.Options{Binaries: options.Binaries, LogDir: options.LogDir, Progress: options.Progress})
}

// Kind is a cluster of containers on Docker or podman, with real kubelets.
type Kind = kind.Cluster

// KindOptions configures StartKind. The zero value starts the default release with four workers.
type KindOptions = kind.Options

// StartKind returns once every node is Ready. ctx bounds only the start, which leaves nothing behind if it fails.
// It never touches the user's kubeconfig.
func StartKind(ctx context.Context, options KindOptions) (*Kind, error) {
	return kind.Start(ctx, options)
}
