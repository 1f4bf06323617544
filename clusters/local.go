// Package clusters provides a Kubernetes cluster to test on.
package clusters

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/kubebin"
	"github.com/rollcall/rollcall/internal/proc"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/scratch"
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
type Local struct {
	options LocalOptions
	dir     *scratch.Dir
	port    int
	client  kubernetes.Interface
	// components begins with etcd.
	components []component
	life       context.Context
	end        context.CancelCauseFunc
}

type component struct {
	*proc.Process
	retired *atomic.Bool
}

// retire ends a component, and not the cluster with it.
func (c component) retire() {
	c.retired.Store(true)
	c.Stop()
}

var errStopped = errors.New("the cluster was stopped")

// StartLocal returns once every component has been seen to do its job. ctx bounds only the start.
func StartLocal(ctx context.Context, options LocalOptions) (_ *Local, err error) {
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
	step := progress.Begin(options.Progress, "Starting a local cluster on Kubernetes %s", cmp.Or(options.Binaries.Version, "of unknown version"))
	defer func() { step.End(err) }()
	dir, err := scratch.New(os.TempDir())
	if err != nil {
		return nil, fmt.Errorf("making the cluster's folder: %w", err)
	}
	options.LogDir = cmp.Or(options.LogDir, dir.Path)
	l := &Local{options: options, dir: dir}
	l.life, l.end = context.WithCancelCause(context.Background())

	if err := l.bounded(ctx, func(ctx context.Context) error { return l.boot(ctx, step) }); err != nil {
		return nil, errors.Join(err, l.Stop())
	}
	return l, nil
}

// bounded cuts a start short when a component exits, and then gives that as the error.
func (l *Local) bounded(ctx context.Context, start func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(l.life, func() { cancel(l.Err()) })()
	if err := start(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Kubeconfig is the path of an administrator's kubeconfig. It is removed by Stop.
func (l *Local) Kubeconfig() string { return l.path("admin.kubeconfig") }

// Done is closed when a component has exited or Stop was called.
func (l *Local) Done() <-chan struct{} { return l.life.Done() }

// Err is nil until Done is closed. Then it names the component that exited, with its last log lines.
func (l *Local) Err() error { return context.Cause(l.life) }

// Stop ends every component and removes the cluster's data.
func (l *Local) Stop() error {
	l.end(errStopped)
	for _, c := range slices.Backward(l.components) {
		c.Stop()
	}
	return l.dir.Remove()
}

func (l *Local) path(name string) string { return filepath.Join(l.dir.Path, name) }

func (l *Local) logOf(component string) string {
	return filepath.Join(l.options.LogDir, component+".log")
}

// supervise starts a component whose exit is the end of the cluster.
func (l *Local) supervise(c proc.Command) error {
	c.Dir, c.Log = l.dir.Path, l.logOf(c.Name)
	// Trading memory for CPU is what keeps the control plane from being the bottleneck on a small machine.
	c.Env = []string{"GOGC=400"}
	p, err := proc.Start(c)
	if err != nil {
		return err
	}
	started := component{p, new(atomic.Bool)}
	l.components = append(l.components, started)
	go func() {
		if exit := p.Exit(); !started.retired.Load() {
			l.end(exit)
		}
	}()
	return nil
}
