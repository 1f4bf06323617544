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
	"strings"
	"sync/atomic"

	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane/internal/etcd"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Options configures Start.
type Options struct {
	Binaries kubebin.Set
	// LogDir receives one log per component. By default the logs are removed with the cluster.
	LogDir   string
	Progress io.Writer
	Config   Config
}

// Config selects the components of a control plane and their tuning. The zero value runs all components, as specs need.
type Config struct {
	// NoScheduler leaves out kube-scheduler, for runs in which it would only cost CPU.
	NoScheduler bool
	// NoControllerManager leaves out kube-controller-manager: the garbage collector and the namespace and service account controllers.
	NoControllerManager bool
	Tuning              Tuning
}

// Plane is a running control plane.
type Plane struct {
	options Options
	dir     *tempdir.Dir
	port    int
	client  kubernetes.Interface
	// components is in the order of starting, so etcd is first.
	components []component
	lifetime   context.Context
	cancel     context.CancelCauseFunc
}

type component struct {
	*proc.Process
	name string
	// exitExpected keeps the component's exit from ending the cluster.
	exitExpected *atomic.Bool
}

// ErrStopped is the Err of a cluster that was stopped on purpose.
var ErrStopped = errors.New("the cluster was stopped")

// Start starts a control plane, and returns once every component has been seen to work. ctx bounds only the start.
func Start(ctx context.Context, options Options) (_ *Plane, err error) {
	version := cmp.Or(options.Binaries.Version, "of unknown version")
	task := progress.Begin(options.Progress, "Starting a local cluster on Kubernetes %s", version)
	defer func() { task.End(err) }()
	dir, err := tempdir.New(os.TempDir())
	if err != nil {
		return nil, fmt.Errorf("making the cluster's folder: %w", err)
	}
	options.LogDir = cmp.Or(options.LogDir, dir.Path)
	p := &Plane{options: options, dir: dir}
	p.lifetime, p.cancel = context.WithCancelCause(context.Background())

	if err := p.runUntilExit(ctx, func(ctx context.Context) error { return p.boot(ctx, task) }); err != nil {
		exit, exited := errors.AsType[*proc.ExitError](err)
		if given := options.Binaries.Args.APIServer; exited && exit.Name == kubebin.APIServer && len(given) > 0 {
			err = usage.WithOutput(usage.Errorf("%s when given %s:", exit.Summary(), strings.Join(given, " ")), strings.Join(exit.Tail, "\n"))
		}
		return nil, errors.Join(err, p.Stop())
	}
	return p, nil
}

// runUntilExit calls start with a context that is cancelled when a component exits, and then returns that exit as the error.
func (p *Plane) runUntilExit(ctx context.Context, start func(context.Context) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	stop := context.AfterFunc(p.lifetime, func() { cancel(p.Err()) })
	defer stop()
	if err := start(ctx); err != nil {
		return cmp.Or(context.Cause(ctx), err)
	}
	return nil
}

// Kubeconfig returns the path of an administrator's kubeconfig. Stop removes the file.
func (p *Plane) Kubeconfig() string { return p.path("admin.kubeconfig") }

// Done returns a channel that is closed when a component has exited or Stop was called.
func (p *Plane) Done() <-chan struct{} { return p.lifetime.Done() }

// Err returns nil until Done is closed. Then it returns ErrStopped, or the exit of a component with its last log lines.
func (p *Plane) Err() error { return context.Cause(p.lifetime) }

// Stop ends every component and removes the cluster's data.
func (p *Plane) Stop() error {
	p.cancel(ErrStopped)
	for _, c := range slices.Backward(p.components) {
		c.Stop()
	}
	return p.dir.Remove()
}

func (p *Plane) path(name string) string { return filepath.Join(p.dir.Path, name) }

// startComponent starts a process whose exit ends the cluster.
func (p *Plane) startComponent(c proc.Command) error {
	c.Dir, c.OwnerDir = p.dir.Path, p.dir.Path
	c.Log = logPath(p.options.LogDir, c.Name)
	c.Env = p.options.Config.Tuning.environment(c.Name)
	c.Background = p.options.Config.Tuning == Fast && c.Name == etcd.Command().Name // It then commits more writes at once.
	process, err := proc.Start(c)
	if err != nil {
		return err
	}
	started := component{process, c.Name, new(atomic.Bool)}
	p.components = append(p.components, started)
	go func() {
		exit := process.Exit()
		if !started.exitExpected.Load() {
			p.cancel(exit)
		}
	}()
	return nil
}

// PIDs returns the PID at the root of each component's process tree, by the component's name.
func (p *Plane) PIDs() map[string]int {
	pids := map[string]int{}
	for _, c := range p.components {
		pids[c.name] = c.GuardPID()
	}
	return pids
}

// Restart kills every component but etcd, and returns once the replacements work.
func (p *Plane) Restart(ctx context.Context) error { return p.RestartWith(ctx, p.options.Binaries) }

// RestartWith restarts every component but etcd from other binaries. The data, the address and the credentials stay the same.
func (p *Plane) RestartWith(ctx context.Context, binaries kubebin.Set) error {
	for _, c := range slices.Backward(p.components[1:]) {
		c.exitExpected.Store(true)
		c.Stop()
	}
	p.components = p.components[:1]
	p.options.Binaries = binaries
	prober := Prober{Client: p.client, Task: progress.Silent(), LogDir: p.options.LogDir}
	return p.runUntilExit(ctx, func(ctx context.Context) error { return p.startServers(ctx, prober) })
}
