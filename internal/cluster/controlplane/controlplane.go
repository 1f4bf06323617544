// Package controlplane runs etcd, the API server, the scheduler and the supporting controllers as child processes.
package controlplane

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

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// Options configures Start.
type Options struct {
	Binaries kubebin.Set
	// LogDir gets one log per component. By default the logs are removed with the cluster.
	LogDir   string
	Progress io.Writer
	Build
}

// Build is what a control plane is made of, and how it is tuned. The zero value is the whole one, for specs.
type Build struct {
	// NoScheduler and NoSupport leave out a component that would only cost CPU.
	NoScheduler, NoSupport bool
	Tuning                 Tuning
}

// Plane is a running control plane.
type Plane struct {
	options Options
	dir     *tempdir.Dir
	port    int
	client  kubernetes.Interface
	// components begins with etcd.
	components []component
	life       context.Context
	end        context.CancelCauseFunc
}

type component struct {
	*proc.Process
	name    string
	retired *atomic.Bool
}

// retire ends a component, and not the cluster with it.
func (c component) retire() {
	c.retired.Store(true)
	c.Stop()
}

// ErrStopped is why a cluster has ended that was told to.
var ErrStopped = errors.New("the cluster was stopped")

// Start returns once every component has been seen to do its job. ctx bounds only the start.
func Start(ctx context.Context, options Options) (_ *Plane, err error) {
	step := progress.Begin(options.Progress, "Starting a local cluster on Kubernetes %s", cmp.Or(options.Binaries.Version, "of unknown version"))
	defer func() { step.End(err) }()
	dir, err := tempdir.New(os.TempDir())
	if err != nil {
		return nil, fmt.Errorf("making the cluster's folder: %w", err)
	}
	options.LogDir = cmp.Or(options.LogDir, dir.Path)
	p := &Plane{options: options, dir: dir}
	p.life, p.end = context.WithCancelCause(context.Background())

	if err := p.bounded(ctx, func(ctx context.Context) error { return p.boot(ctx, step) }); err != nil {
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

// bounded cuts a start short when a component exits, and then gives that as the error.
func (p *Plane) bounded(ctx context.Context, start func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(p.life, func() { cancel(p.Err()) })()
	if err := start(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Kubeconfig is the path of an administrator's kubeconfig. It is removed by Stop.
func (p *Plane) Kubeconfig() string { return p.path("admin.kubeconfig") }

// Done is closed when a component has exited or Stop was called.
func (p *Plane) Done() <-chan struct{} { return p.life.Done() }

// Err is nil until Done is closed. Then it names the component that exited, with its last log lines.
func (p *Plane) Err() error { return context.Cause(p.life) }

// Stop ends every component and removes the cluster's data.
func (p *Plane) Stop() error {
	p.end(ErrStopped)
	for _, c := range slices.Backward(p.components) {
		c.Stop()
	}
	return p.dir.Remove()
}

func (p *Plane) path(name string) string { return filepath.Join(p.dir.Path, name) }

func (p *Plane) logOf(component string) string {
	return filepath.Join(p.options.LogDir, component+".log")
}

// supervise starts a component whose exit is the end of the cluster.
func (p *Plane) supervise(c proc.Command) error {
	c.Dir, c.Owner, c.Log = p.dir.Path, p.dir.Path, p.logOf(c.Name)
	c.Env = p.options.Tuning.environment(c.Name)
	process, err := proc.Start(c)
	if err != nil {
		return err
	}
	started := component{process, c.Name, new(atomic.Bool)}
	p.components = append(p.components, started)
	go func() {
		if exit := process.Exit(); !started.retired.Load() {
			p.end(exit)
		}
	}()
	return nil
}

// Processes gives the process that heads each component's family, by the component's name.
func (p *Plane) Processes() map[string]int {
	heads := map[string]int{}
	for _, c := range p.components {
		heads[c.name] = c.Head()
	}
	return heads
}

// Restart kills every component but etcd, and returns once new ones do their jobs.
func (p *Plane) Restart(ctx context.Context) error { return p.Swap(ctx, p.options.Binaries) }

// Swap is Restart with other binaries. The data, the address and the credentials stay.
func (p *Plane) Swap(ctx context.Context, binaries kubebin.Set) error {
	for _, c := range slices.Backward(p.components[1:]) {
		c.retire()
	}
	p.components, p.options.Binaries = p.components[:1], binaries
	return p.bounded(ctx, func(ctx context.Context) error { return p.startServers(ctx, progress.Silent()) })
}
