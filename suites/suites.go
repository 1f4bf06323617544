// Package suites is the conformance suite: the specs, one file per area, and the way to run them.
//
// Run starts copies of the calling executable as its child processes. They do their job while packages are being
// initialised and never reach main, so it works the same from a command and from a test.
package suites

import (
	"cmp"
	"context"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/explore"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/worker"
)

// Target is what to run on: the subject, the Kubernetes release and its binaries, as in fixtures.Choice, and the
// cluster, as in clusters.Options. The zero value is the default release on the local cluster.
type Target = testenv.Target

// Options configures Run. Each field is the flag of the same name. The zero value judges the default release.
type Options struct {
	Target Target
	// Controller is short for Target.Controller: a release, the path of a profile or of a kube-controller-manager, "kruise" or "reference".
	Controller string
	// Out is the run's folder. By default it is a new one under results/runs.
	Out string
	// Specs is a folder of scenario files, which run as specs with the IDs custom/FILE-STEM.
	Specs string
	// Focus and Skip are regular expressions for spec IDs.
	Focus string
	Skip  string
	// Shard is "I/N", to run the I-th of N even parts.
	Shard string
	// Expect pins the behaviour of observed specs, by ID.
	Expect map[string]string
	// Strict makes advisory specs and known deviations gate too.
	Strict bool
	// Slow includes the specs that take minutes.
	Slow bool
	// FailFast stops the run at the first spec that gates. StopAt, which is no flag, does so at the first for which it returns true.
	FailFast bool
	StopAt   func(results.Spec) bool
	// Parallel is the most specs that run side by side. By default it follows the number of cores.
	Parallel int
	// Progress, if set, shows the run as it goes.
	Progress io.Writer

	// Debug runs one spec at a time, waits for a subject that is stopped at a breakpoint, and keeps the objects of failed specs.
	// The run gives no verdict.
	Debug bool
	// Attach leaves starting the subject to the user, and shows how on Progress. It needs Debug.
	Attach bool
	// Pause, if set, keeps the cluster of a Debug run with failures up until a line can be read from it.
	Pause io.Reader
}

func (o Options) forCoordinator() coordinator.Options {
	if o.FailFast {
		o.StopAt = func(spec results.Spec) bool { return spec.Gates(o.Strict) }
	}
	return coordinator.Options{
		Target: o.Target.WithController(cmp.Or(o.Controller, o.Target.Controller)), Out: o.Out, Progress: o.Progress,
		Focus: o.Focus, Skip: o.Skip, Shard: o.Shard, Specs: o.Specs, Expect: o.Expect, Strict: o.Strict, Slow: o.Slow, Parallel: o.Parallel,
		Debug: o.Debug, Attach: o.Attach, Pause: o.Pause, StopAt: o.StopAt,
	}
}

// Run starts a cluster and the subject, runs the specs, writes the run's folder and takes all down again.
//
// An error without a report means wrong options or a wrong profile. A subject or cluster that fails, or
// the end of ctx, is not an error: the report says so, and its ExitCode is not 0.
func Run(ctx context.Context, options Options) (*results.Report, error) {
	return options.run(ctx, nil)
}

// run is Run, with a function that is given each spec's result as soon as it has one.
func (o Options) run(ctx context.Context, finished func(results.Spec)) (*results.Report, error) {
	specs, err := o.catalogue()
	if err != nil {
		return nil, err
	}
	options := o.forCoordinator()
	options.Finished = finished
	return coordinator.Run(ctx, specs, options)
}

// catalogue returns rollcall's specs, and then the user's own.
func (o Options) catalogue() ([]harness.Spec, error) {
	if o.Specs == "" {
		return catalogue(), nil
	}
	custom, err := explore.LoadSpecs(o.Specs)
	return append(catalogue(), custom...), err
}

// Check returns the error that Run would for wrong options, as far as that shows without looking for the subject.
func Check(options Options) error {
	specs, err := options.catalogue()
	if err == nil {
		_, err = coordinator.Select(specs, options.forCoordinator())
	}
	return err
}

// Info describes a spec.
type Info struct {
	ID    string        `json:"id"`
	Level results.Level `json:"level"`
	// Promise says what the subject must do, and Source who promises that.
	Promise string `json:"promise"`
	Source  string `json:"ground"`
	// Behaviours lists the allowed answers of an observed spec.
	Behaviours []string `json:"behaviours,omitempty"`
	Slow       bool     `json:"slow,omitempty"`
	// Requires is the capabilities without which the spec is unsupported.
	Requires []string `json:"requires,omitempty"`
	// Gate names the feature gate that is set for the spec, if any.
	Gate string `json:"gate,omitempty"`

	settings []harness.Setting
}

// NeedsSettings reports whether the spec is about only those DaemonSets that have certain settings.
func (i Info) NeedsSettings() bool { return len(i.settings) > 0 }

// Concerns reports whether a DaemonSet has all the settings that the spec is about.
func (i Info) Concerns(ds *appsv1.DaemonSet) bool {
	return !slices.ContainsFunc(i.settings, func(has harness.Setting) bool { return !has(ds) })
}

// List describes the specs that a run with this focus and skip selects, area by area. Both may be "".
func List(focus, skip string) ([]Info, error) {
	return Options{Focus: focus, Skip: skip, Slow: true}.List()
}

// List describes the specs that a run with these options selects and doesn't skip, area by area.
func (o Options) List() ([]Info, error) {
	specs, err := o.catalogue()
	if err != nil {
		return nil, err
	}
	specs, err = coordinator.Select(specs, o.forCoordinator())
	var infos []Info
	for _, s := range specs {
		info := Info{ID: s.ID, Level: s.Level, Promise: s.Promise, Source: s.Source, Behaviours: s.Behaviours, Slow: s.Slow}
		info.Gate, info.settings = s.Gate.Name, s.Settings()
		for _, c := range s.Requires {
			info.Requires = append(info.Requires, string(c))
		}
		infos = append(infos, info)
	}
	return infos, err
}

func catalogue() []harness.Spec {
	return slices.Concat(placement(), affinity(), taints(), lifecycle(), duplicates(), ownership(), claims(), isolation(), rollout(),
		rolloutsPastIneligibleNodes(), surge(), revisions(), revisionUpkeep(), kubectl(), status(), events(), resync(), scaledown(), skew(), mutatingAdmission(),
		writeFaults(), batches(), watchFaults(), restartFaults(), featureGates())
}

func init() {
	worker.Role.Serve(func([]string) error { return worker.Run(catalogue(), explore.SpecOf) })
}
