package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
)

// Options configures a stage.
type Options struct {
	// Logs is the folder for the components' logs.
	Logs     string
	Progress io.Writer
	// Abort is told when the cluster or the subject has ended by itself, or the run has lost its objects.
	Abort func(error)
	// Patient waits for the subject without a limit.
	Patient bool
	// Build is that of a local cluster.
	Build controlplane.Build
	// Untapped lets the subject talk to the API server directly.
	Untapped bool
}

// Cluster is one that a stage has started.
type Cluster interface {
	Kubeconfig() string
	Done() <-chan struct{}
	Err() error
	Restart(context.Context) error
}

// Environment is one cluster with one subject.
type Environment struct {
	// Name is unique to the stage. It names the fleet, and begins the name of each namespace and node.
	Name       string
	Kubeconfig string
	Config     *rest.Config
	Client     kubernetes.Interface
	Dynamic    dynamic.Interface
	// Cluster is nil on an existing cluster, and otherwise Local or Kind.
	Cluster Cluster
	Local   *controlplane.Plane
	Kind    *clusters.Kind

	// Tap and Copies are set by Install.
	Tap      *tap.Tap
	Replicas Replicas
	Mapping  workload.Mapping
	// ImageID is that of a subject that is an image.
	ImageID string

	plan    *Plan
	options Options
	// presence is set on an existing cluster.
	presence *existing.Presence
	// log is for the trouble that the fleet and the tap work around.
	log  io.Writer
	site launch.Site
	// admitted is true once the API server has accepted a workload.
	admitted bool
	// installations has each subject that the stage has had. scope and writes are what those have business with.
	installations []*launch.Installation
	scope         history.Scope
	writes        []profile.Write
	// unclaimed is the subject's requests that belong to no spec or trial.
	unclaimed []history.Event
	// cleanups takes the stage down, last entry first.
	cleanups []func() error
}

// NewEnvironment starts nothing yet. Strike must be called.
func (p *Plan) NewEnvironment(options Options) *Environment {
	return &Environment{Name: "rollcall-" + strings.ToLower(rand.Text()[:5]), Mapping: p.Subject.Profile().Mapping, plan: p, options: options}
}

// Defer adds to what Strike does.
func (s *Environment) Defer(undo func() error) { s.cleanups = append(s.cleanups, undo) }

// Close takes down what was set up, in reverse order.
func (s *Environment) Close() error {
	var errs []error
	for _, undo := range slices.Backward(s.cleanups) {
		errs = append(errs, undo())
	}
	s.cleanups = nil
	return errors.Join(errs...)
}

// LogFile is the path of one of the stage's logs.
func (s *Environment) LogFile(name string) string { return filepath.Join(s.options.Logs, name+".log") }

// Open starts the cluster, or enters the existing one.
func (s *Environment) Open(ctx context.Context) (err error) {
	if err := os.MkdirAll(s.options.Logs, 0o755); err != nil {
		return err
	}
	open := map[string]func(context.Context) error{Local: s.startLocal, Kind: s.startKind, Existing: s.enterExisting}[s.plan.Cluster]
	if err := open(ctx); err != nil {
		return err
	}
	if s.Cluster != nil {
		s.Kubeconfig = s.Cluster.Kubeconfig()
		go func() {
			<-s.Cluster.Done()
			if !errors.Is(s.Cluster.Err(), controlplane.ErrStopped) {
				s.options.Abort(s.Cluster.Err())
			}
		}()
	}
	if s.Config, err = credentials.Load(s.Kubeconfig); err != nil {
		return err
	}
	if s.Client, err = kubernetes.NewForConfig(s.Config); err != nil {
		return err
	}
	if s.Dynamic, err = dynamic.NewForConfig(s.Config); err != nil {
		return err
	}
	log, err := logfile.Open(s.LogFile("fleet-and-tap"))
	if err == nil {
		s.log = log
		s.Defer(log.Close)
	}
	return err
}

// FleetOptions is for the fleet that plays the stage's nodes.
func (s *Environment) FleetOptions() fleet.Options {
	options := fleet.Options{Name: s.Name, Namespaces: s.Name + "-", Log: s.log}
	if s.plan.Guest != nil {
		options.LeaseEvery = 10 * time.Second
	}
	return options
}

func (s *Environment) startLocal(ctx context.Context) (err error) {
	o := s.options
	s.Local, err = controlplane.Start(ctx, controlplane.Options{Binaries: kubebin.Set(s.plan.Plane), LogDir: o.Logs, Progress: o.Progress, Build: o.Build})
	if err == nil {
		s.Cluster = s.Local
		s.Defer(s.Local.Stop)
	}
	return err
}

func (s *Environment) startKind(ctx context.Context) (err error) {
	p, out := s.plan, s.options.Progress
	s.Kind, err = clusters.StartKind(ctx, clusters.KindOptions{
		NodeImage: p.NodeImage, Kubernetes: p.Plane.Version, Workers: p.Kubelets, LogDir: s.options.Logs, Progress: out,
	})
	if err != nil {
		return err
	}
	s.Cluster = s.Kind
	s.Defer(func() error {
		if !p.Keep {
			return progress.Do(out, "Removing the kind cluster", s.Kind.Stop)
		}
		progress.Note(out, "the kind cluster %s stays up, with no DaemonSet controller, until rollcall clean. Reach it with\n  %s",
			s.Kind.Name(), shellquote.Join("kubectl", "--kubeconfig", s.Kind.Kubeconfig(), "get", "nodes"))
		return s.Kind.Keep()
	})
	return nil
}

// DescribeKind adds what only a kind cluster that is up can tell.
func (s *Environment) DescribeKind(report *results.Report) {
	report.Subject.Notes = slices.Concat(s.plan.Subject.DescribeOn(s.Kind.Version()).Notes, s.Kind.Notes())
	c := &report.Cluster
	c.Kubernetes, c.NodeImage, c.Kubelets = s.Kind.Version(), s.Kind.NodeImage(), len(s.Kind.Workers())
}
