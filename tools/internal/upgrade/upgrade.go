// Package upgrade rehearses an upgrade on the local cluster, to see whether that alone restarts daemon pods.
package upgrade

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/pause"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// File is the name of the details in the run's folder. report.json has the verdicts.
const File = "upgrade.json"

// Options is the command's flags.
type Options struct {
	// Subjects are oldest first.
	Subjects                  []string
	Kubernetes, Binaries, Out string
	Nodes                     int
	Workload, NodesFrom       string
	Stdin                     io.Reader
	Progress                  io.Writer
}

// Result is the content of upgrade.json.
type Result struct {
	FormatVersion int    `json:"formatVersion"`
	Steps         []Step `json:"steps"`
	// Pending is the pods that could not be scheduled before the first step. Steps count only the pods that run.
	Pending []results.Pending `json:"pending,omitempty"`
	// Report has two specs for each step.
	Report *results.Report `json:"-"`
}

// Step is the upgrade from one subject to the next.
type Step struct {
	From results.Subject `json:"from"`
	To   results.Subject `json:"to"`
	// Swaps are that of the API server, if it changes, and then that of the subject.
	Swaps []Swap `json:"swaps"`
	// Rollout says what became of the one that was under way.
	Rollout string `json:"rollout"`
}

// Swap is the exchange of one component.
type Swap struct {
	What       string   `json:"what"`
	From       string   `json:"from"`
	To         string   `json:"to"`
	DaemonSets []Effect `json:"daemonSets"`
}

// Effect is what a swap did to one DaemonSet.
type Effect struct {
	Name     string `json:"name"`
	Pods     int    `json:"pods"`
	Replaced int    `json:"podsReplaced"`
	// Outdated pods are still there, but the status no longer counts them as updated.
	Outdated  int      `json:"podsOutdated"`
	Revisions []string `json:"revisionsCreated"`
	// The differences are in the template as the API server returns it, between the revision that was current and
	// the new one, and between a pod and the one that replaced it.
	Template []string `json:"templateDifference,omitempty"`
	Revision []string `json:"revisionDifference,omitempty"`
	Pod      []string `json:"podDifference,omitempty"`
}

const (
	defaultNodes = 6
	maxNodes     = 100_000
)

// Run returns an error, and no result, for wrong usage. Whatever else goes wrong is in the result's report.
func Run(ctx context.Context, o Options) (*Result, error) {
	o.Nodes = cmp.Or(o.Nodes, defaultNodes)
	if o.Nodes < 1 || o.Nodes > maxNodes {
		return nil, usage.Errorf("--nodes: %d is not from 1 to the limit of 100,000 nodes", o.Nodes)
	}
	r := &rehearsal{options: o, attempts: &testenv.Attempts{Clock: pause.Start()}}
	defer r.attempts.Clock.Stop()
	var err error
	if r.cluster, err = miniature.Read(o.Workload, o.NodesFrom, o.Stdin, builtIn(), []int{o.Nodes}, o.Progress); err != nil {
		return nil, err
	}
	folder, err := runfolder.Claim(o.Out, File)
	if err != nil {
		return nil, err
	}
	r.folder, r.result = folder, &Result{FormatVersion: 1, Steps: []Step{}, Report: testenv.BlankReport(ctx, o.Subjects[len(o.Subjects)-1], testenv.Local, folder.Dir)}
	report := r.result.Report
	report.Settings.Upgrade = o.Subjects
	err = r.prepare(ctx)
	if usage.Is(err) && ctx.Err() == nil {
		folder.Release()
		return nil, err
	} else if err == nil {
		err = r.conduct(ctx)
	}
	report.Stop = testenv.AfterStrike(testenv.StopFor(ctx, err), r.strike())
	if usage.Is(err) && ctx.Err() == nil { // Only the API server could tell that the input is wrong.
		return nil, errors.Join(err, r.save())
	}
	return r.result, r.save()
}

// prepare finds every subject and its control plane. One that belongs to no release never takes the API server back.
func (r *rehearsal) prepare(ctx context.Context) error {
	o := r.options
	for i, name := range o.Subjects {
		if name == "" {
			return usage.Errorf("subject %d is empty", i+1)
		}
		plan, err := testenv.Prepare(ctx, testenv.Place{Cluster: testenv.Local}, fixtures.Choice{Controller: name, Kubernetes: o.Kubernetes, Binaries: o.Binaries, Progress: o.Progress})
		if err != nil {
			return err
		}
		r.plans = append(r.plans, plan)
		if i == 0 {
			continue
		}
		before, p := r.plans[i-1], plan.Subject.Profile()
		apart := kubebin.MinorsApart(before.Plane.Version, plan.Plane.Version)
		switch was := before.Subject.Profile().Mapping.Kind; {
		case was.GVK().GroupKind() != p.Mapping.Kind.GVK().GroupKind():
			return usage.Errorf("%s reconciles %v and %s reconciles %v, so one can't take over from the other", o.Subjects[i-1], was, name, p.Mapping.Kind)
		case apart < 0 && p.Name == kubebin.ControllerManager:
			return usage.Errorf("%s is older than %s, and etcd's data can't go back: give the subjects oldest first, or keep one API server with --kubernetes", name, o.Subjects[i-1])
		case apart < 0:
			plan.Plane = before.Plane
		case apart > 1:
			progress.Note(o.Progress, "from %s to %s skips a minor release, which Kubernetes doesn't support", before.Plane.Version, plan.Plane.Version)
		}
	}
	last := r.plans[len(r.plans)-1]
	r.result.Report.Subject, r.result.Report.Cluster = last.Subject.Describe(), last.Describe()
	var notes []string
	for _, plan := range r.plans {
		for _, note := range plan.Subject.Describe().Notes {
			if !slices.Contains(notes, note) {
				notes = append(notes, note)
			}
		}
	}
	r.result.Report.Subject.Notes = notes
	return nil
}

func (r *rehearsal) save() error {
	r.attempts.SetTimes(r.result.Report)
	return errors.Join(r.folder.Save(r.result.Report), r.folder.Write(File, func(w io.Writer) error { return runfolder.WriteJSON(w, r.result) }))
}
