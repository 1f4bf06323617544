// Package clusters provides a Kubernetes cluster to test on.
package clusters

import (
	"context"
	"io"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
)

// Binaries is the paths of a control plane's executables, and the API server's version.
type Binaries struct {
	Version           string
	APIServer         string
	ControllerManager string
	Scheduler         string
}

// LocalOptions configures StartLocal. The zero value starts the default release.
type LocalOptions struct {
	// Binaries defaults to those of the default release, which are fetched if they aren't cached.
	Binaries Binaries
	// LogDir gets one log per component. By default the logs are removed with the cluster.
	LogDir string
	// Progress, if set, shows the steps.
	Progress io.Writer
}

// Local is a control plane made of child processes: etcd, the API server, the scheduler, and a controller manager
// that runs only the garbage collector and the namespace and service account controllers. It has no nodes and no
// DaemonSet controller, listens on loopback only, and needs neither root nor a container runtime.
type Local struct{ plane *controlplane.Plane }

// StartLocal returns once every component has been seen to do its job. ctx bounds only the start.
func StartLocal(ctx context.Context, options LocalOptions) (*Local, error) {
	if options.Binaries == (Binaries{}) {
		finder, err := kubebin.NewFinder(ctx, "", options.Progress)
		if err != nil {
			return nil, err
		}
		set, err := finder.FindDefault(ctx)
		if err != nil {
			return nil, err
		}
		options.Binaries = Binaries(set)
	}
	plane, err := controlplane.Start(ctx, controlplane.Options{Binaries: kubebin.Set(options.Binaries), LogDir: options.LogDir, Progress: options.Progress})
	if err != nil {
		return nil, err
	}
	return &Local{plane}, nil
}

// Kubeconfig is the path of an administrator's kubeconfig. It is removed by Stop.
func (l *Local) Kubeconfig() string { return l.plane.Kubeconfig() }

// Done is closed when a component has exited or Stop was called.
func (l *Local) Done() <-chan struct{} { return l.plane.Done() }

// Err is nil until Done is closed. Then it names the component that exited, with its last log lines.
func (l *Local) Err() error { return l.plane.Err() }

// Stop ends every component and removes the cluster's data.
func (l *Local) Stop() error { return l.plane.Stop() }

// Restart kills the API server, the scheduler and the supporting controllers, and returns once new ones do their
// jobs. etcd, the address and the credentials stay. The garbage collector then knows every CRD.
func (l *Local) Restart(ctx context.Context) error { return l.plane.Restart(ctx) }
