package testenv

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/results"
)

// EnvironmentOptions configures Attempt.StartEnvironment.
type EnvironmentOptions struct {
	// Subfolder keeps the environment's logs and histories apart from those of the run's other environments.
	Subfolder string
	Progress  io.Writer
	// Build and DefaultKubelets are as in cluster.StartOptions.
	Build           controlplane.Config
	DefaultKubelets int
	// Untapped lets the subject talk to the API server directly.
	Untapped bool
	// Shared, if set, lends the environment its cluster and its name. Build applies only if it has no cluster yet.
	Shared *SharedCluster
}

// Environment is one cluster with one subject.
type Environment struct {
	// Name is unique to the environment. It names the fleet, and begins the name of each namespace and node.
	Name string
	// Subfolder is the environment's place among the run's logs and histories.
	Subfolder string
	Attempt   *Attempt
	Cluster   cluster.Cluster
	Can       cluster.Capabilities
	Config    *rest.Config
	Client    kubernetes.Interface
	Dynamic   dynamic.Interface

	// Tap and Replicas are set by Install. Tap is nil on a shared cluster, and with Untapped.
	Tap      *tap.Tap
	Replicas Replicas
	Mapping  workload.Mapping

	run     *Run
	target  *ResolvedTarget
	options EnvironmentOptions
	// log is for the errors that the fleet and the tap work around.
	log   io.Writer
	fleet *fleet.Fleet
	// fleetOptions is what StartFleet was given.
	fleetOptions fleet.Options
	site         launch.InstallOptions
	// workloadName is Mapping's kind, for goroutines that may run while the mapping is completed.
	workloadName string
	// refusals has, by namespace, the rules that the subject has lacked there. The lock of the run's report guards it.
	refusals map[string][]results.Rule
	// admitted is true once the API server has accepted a workload of the current subject. Specs that restart their copies set it side by side.
	admitted atomic.Bool
	// installations has each subject that the environment has had. scope and writes are what those subjects may write.
	installations []*launch.Installation
	scope         history.Scope
	writes        []profile.Write
	// unclaimed is the subject's requests that belong to no spec or trial.
	unclaimed   []history.Event
	unclaimedMu sync.Mutex
	cleanups    []func() error
}

// StartEnvironment starts a cluster for the target, with no subject yet. It is closed with the attempt.
func (a *Attempt) StartEnvironment(target *ResolvedTarget, options EnvironmentOptions) (_ *Environment, err error) {
	e := &Environment{
		Name:      "rollcall-" + strings.ToLower(rand.Text()[:5]),
		Subfolder: filepath.Join(a.subfolder, options.Subfolder),
		Attempt:   a,
		Can:       target.cluster.Can(),
		Mapping:   target.Subject.Profile().Mapping,
		run:       a.run,
		target:    target,
		options:   options,
		refusals:  map[string][]results.Rule{},
	}
	if err := os.MkdirAll(e.logDir(), 0o755); err != nil {
		return nil, err
	}
	if err := e.getCluster(); err != nil {
		return nil, err
	}
	a.mu.Lock()
	a.environments = append(a.environments, e)
	a.mu.Unlock()
	e.run.change(e.describeCluster)
	if e.Config, e.Client, err = credentials.Connect(e.Cluster.Kubeconfig()); err != nil {
		return nil, err
	}
	if e.Dynamic, err = dynamic.NewForConfig(e.Config); err != nil {
		return nil, err
	}
	log, err := logfile.Open(e.LogFile("fleet-and-tap"))
	if err != nil {
		return nil, err
	}
	e.log = log
	e.Defer(log.Close)
	return e, nil
}

func (e *Environment) getCluster() (err error) {
	start := func() (cluster.Cluster, error) {
		return e.target.provider.Start(e.Attempt.ctx, cluster.StartOptions{
			Name: e.Name, Binaries: e.target.ControlPlane, Build: e.options.Build, DefaultKubelets: e.options.DefaultKubelets,
			LogDir: e.logDir(), Progress: e.options.Progress, OnFailure: e.Attempt.Abort,
		})
	}
	if e.options.Shared != nil {
		e.Cluster, err = e.options.Shared.lend(e, start)
	} else if e.Cluster, err = start(); err == nil {
		e.Defer(e.Cluster.Stop)
	}
	return err
}

// describeCluster adds what only the running cluster can tell.
func (e *Environment) describeCluster(report *results.Report) {
	details := e.Cluster.Details()
	if details == nil {
		return
	}
	report.Subject.Notes = slices.Concat(e.target.Subject.DescribeOn(details.Version).Notes, details.Notes)
	report.Cluster.Kubernetes = details.Version
	report.Cluster.NodeImage = details.NodeImage
	report.Cluster.Kubelets = len(e.Cluster.Kubelets())
}

// Defer registers a cleanup. Closing the environment runs them in reverse order.
func (e *Environment) Defer(cleanup func() error) { e.cleanups = append(e.cleanups, cleanup) }

// close runs the cleanups, and then reports what the subject did wrong outside any spec or trial.
func (e *Environment) close() (err error) {
	for _, cleanup := range slices.Backward(e.cleanups) {
		err = errors.Join(err, cleanup())
	}
	e.run.change(e.reportDataRaces)
	return errors.Join(err, e.judgeUnclaimedRequests())
}

func (e *Environment) logDir() string { return filepath.Join(e.run.Folder.Logs(), e.Subfolder) }

// LogFile returns the path of one of the environment's logs.
func (e *Environment) LogFile(name string) string { return filepath.Join(e.logDir(), name+".log") }

// ConfirmOwnership aborts the job if someone else may have removed its objects from a shared cluster, and returns the
// reason. Call it between observing an outcome and recording it.
func (e *Environment) ConfirmOwnership(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := e.Cluster.ConfirmOwnership(ctx)
	if err != nil {
		e.Attempt.Abort(err)
	}
	return err
}

// AwaitClusterFailure waits for the job's abort if the API server that rollcall started refuses connections. A client sees them
// break before the exit of the process is known, and the run should name that cause.
func (e *Environment) AwaitClusterFailure(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, ResponseTimeout)
	defer cancel()
	err := e.Client.Discovery().RESTClient().Get().AbsPath("/livez").MaxRetries(0).Do(ctx).Error()
	if e.Can.Configurable && errors.As(err, new(*url.Error)) {
		<-ctx.Done()
	}
}
