// Package testenv is what conformance runs, benchmarks and upgrades share: one description of what to run on (Target),
// one life cycle (Job), and the cluster, tap and subject that a job works with (Environment).
package testenv

import (
	"context"
	"errors"
	"io"
	"os"
	"sync/atomic"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// Target is what to run on: the subject, the Kubernetes release and its binaries, and the cluster. The zero value is
// the default release on the local cluster. Commands parse it once, and pass it on whole.
type Target struct {
	fixtures.Choice
	Cluster cluster.Options
}

// Flags declares the flags that set the target, for a command that runs on the types of cluster that accepts returns
// true for. The target's present values are the defaults. A flag that is added here reaches every command, and the
// commands that reports give for a rerun.
func (t *Target) Flags(accepts func(cluster.Capabilities) bool) *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SortFlags = false
	flags.StringVar(&t.Controller, "controller", t.Controller, "the `SUBJECT`: a release such as 1.30.3 or 1.30, a .diff or .patch file, "+
		"a checkout of Kubernetes, a profile, a kube-controller-manager, kruise, or reference (default "+kubebin.Default.String()+")")
	flags.StringVar(&t.Kubernetes, "kubernetes", t.Kubernetes, "the control plane's `VERSION` (default: the subject's)")
	flags.StringVar(&t.Binaries, "binaries", t.Binaries, "a `DIR` with kube-apiserver, kube-controller-manager and kube-scheduler, looked in first")
	flags.StringArrayVar(&t.ControllerArgs, "controller-arg", t.ControllerArgs, "add `ARG` to the subject's arguments; may be repeated")
	flags.StringArrayVar(&t.APIServerArgs, "apiserver-arg", t.APIServerArgs, "add `ARG` to the API server's arguments; may be repeated")
	flags.Var(gatesValue{&t.FeatureGates}, "feature-gates", "set gates in the subject and in each component that knows them: `NAME=BOOL,...`")
	flags.BoolVar(&t.Race, "race", t.Race, "build the subject with Go's race detector; a race fails the run")
	flags.BoolVar(&t.Cover, "cover", t.Cover, "build the subject with coverage counters, and write coverage.out")
	flags.AddFlagSet(t.Cluster.Flags(accepts))
	return flags
}

// Args returns the command-line arguments that choose the target again. They leave out --keep, which asks for one cluster only.
func (t Target) Args() (args []string) {
	t.Cluster.Keep = false
	defaults := new(Target).Flags(cluster.Any)
	t.Flags(cluster.Any).VisitAll(func(flag *pflag.Flag) {
		repeated, isRepeated := flag.Value.(pflag.SliceValue)
		switch {
		case isRepeated:
			for _, value := range repeated.GetSlice() {
				args = append(args, "--"+flag.Name, value)
			}
		case flag.DefValue == defaults.Lookup(flag.Name).DefValue:
		case flag.Value.Type() == "bool":
			args = append(args, "--"+flag.Name)
		default:
			args = append(args, "--"+flag.Name, flag.DefValue)
		}
	})
	return args
}

// WithController returns the same target with another subject.
func (t Target) WithController(controller string) Target {
	t.Controller = controller
	return t
}

// Check resolves the target and only describes its subject, so that a mistake shows before another subject has run for minutes.
// It fetches and builds the binaries that aren't cached.
func (t Target) Check(ctx context.Context, progress io.Writer) (results.Subject, error) {
	resolved, err := t.resolve(ctx, ResolveOptions{}, progress)
	if err != nil {
		return results.Subject{}, err
	}
	return resolved.Subject.Describe(), resolved.close()
}

// ResolveOptions is what a job adds to the user's target.
type ResolveOptions struct {
	// ByHand, BuildRelease and SpecIDs are as in fixtures.Resolver.
	ByHand, BuildRelease bool
	SpecIDs              []string
	// Footprint is what the job will put on a shared cluster.
	Footprint existing.Footprint
}

// ResolvedTarget is a target whose subject and binaries have been found. Any number of environments can be started from it.
type ResolvedTarget struct {
	Subject *fixtures.Subject
	// ControlPlane is what the subject's source, arguments and gates make of the binaries in Release. UseControlPlane changes both.
	ControlPlane, Release kubebin.Set

	cluster  cluster.Options
	provider cluster.Provider
	// topology is the footprint's.
	topology []string
	// counters receives the subject's coverage counters, if it has any. started is true once the subject has been installed.
	counters *tempdir.Dir
	started  atomic.Bool
}

// UseControlPlane runs the subject on the binaries of another release than its own.
func (r *ResolvedTarget) UseControlPlane(ctx context.Context, release kubebin.Set) (err error) {
	r.Release = release
	r.ControlPlane, err = r.Subject.ControlPlaneOn(ctx, release)
	return err
}

func (r *ResolvedTarget) close() error {
	if r.counters != nil {
		return errors.Join(r.provider.Close(), r.counters.Remove())
	}
	return r.provider.Close()
}

// resolve does all that can still show the target to be wrong. It starts and creates nothing.
func (t Target) resolve(ctx context.Context, o ResolveOptions, progress io.Writer) (_ *ResolvedTarget, err error) {
	if err := t.Cluster.Validate(); err != nil {
		return nil, err
	}
	can := t.Cluster.Can()
	if given := (Target{Choice: t.Choice}).Args(); !can.Dedicated && len(given) > 0 {
		return nil, usage.Errorf("--cluster %s judges the controller that runs there, so it takes no %s", t.Cluster.Type, given[0])
	}
	r := &ResolvedTarget{cluster: t.Cluster, topology: o.Footprint.Topology}
	if r.provider, err = t.Cluster.Open(ctx, o.Footprint, progress); err != nil {
		return nil, err
	}
	if can.Dedicated {
		resolver := fixtures.Resolver{VersionOnly: !can.Configurable, ByHand: o.ByHand, BuildRelease: o.BuildRelease, SpecIDs: o.SpecIDs, Progress: progress}
		r.Subject, err = resolver.Resolve(ctx, t.Choice)
	} else {
		r.Subject, err = fixtures.InCluster(r.provider.Version(kubebin.Set{}))
	}
	if err == nil && r.Subject.Profile().Image != "" && (!can.LoadsImages || o.ByHand) {
		err = usage.Errorf("%s is an image, which rollcall runs on kind: pass --cluster kind, and no --attach", t.Controller)
	}
	if err == nil && t.Cover {
		r.counters, err = tempdir.New(os.TempDir())
	}
	if err != nil {
		return nil, errors.Join(err, r.provider.Close())
	}
	r.ControlPlane, r.Release = r.Subject.ControlPlane(), r.Subject.ReleaseBinaries()
	return r, nil
}

// DescribeCluster returns what a report can say of the cluster before it is up.
func (r *ResolvedTarget) DescribeCluster() results.Cluster {
	described := results.Cluster{Kind: string(r.cluster.Name()), Kubernetes: r.provider.Version(r.ControlPlane)}
	described.APIServerArgs = r.ControlPlane.Args.APIServer
	if !r.cluster.Can().Dedicated {
		described.Unchecked = append(invariants.RequiringTap(), results.NoDataRace)
	}
	return described
}
