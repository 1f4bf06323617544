// Package upgrade rehearses an upgrade on the local cluster, to see whether that alone restarts daemon pods.
package upgrade

import (
	"context"
	_ "embed"
	"io"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// resultFile has the details of an upgrade. The verdicts are in report.json.
const resultFile = "upgrade.json"

// Options holds the flags of rollcall upgrade.
type Options struct {
	// Subjects are oldest first. Each takes the place of Target.Controller in turn.
	Subjects            []string
	Target              testenv.Target
	Out                 string
	Nodes               int
	Workload, NodesFrom string
	Stdin               io.Reader
	Progress            io.Writer
}

// Result is the content of upgrade.json.
type Result struct {
	FormatVersion int          `json:"formatVersion"`
	Steps         []StepResult `json:"steps"`
	// Pending lists the pods that could not be scheduled before the first step. Steps count only the pods that run.
	Pending []results.Pending `json:"pending,omitempty"`
	// Report has two specs for each step.
	Report *results.Report `json:"-"`
}

// StepResult is the upgrade from one subject to the next.
type StepResult struct {
	From results.Subject `json:"from"`
	To   results.Subject `json:"to"`
	// Swaps has the swap of the API server, if that changes, and then the swap of the subject.
	Swaps []Swap `json:"swaps"`
	// Rollout says what happened to the rollout that was in progress.
	Rollout string `json:"rollout"`
}

// Swap is the replacement of one component.
type Swap struct {
	Component  string   `json:"what"`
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
	// TemplateDiff is the change in the template as the API server returns it. RevisionDiff compares the new revision with
	// the previous one, and PodDiff a pod with its replacement.
	TemplateDiff []string `json:"templateDifference,omitempty"`
	RevisionDiff []string `json:"revisionDifference,omitempty"`
	PodDiff      []string `json:"podDifference,omitempty"`
}

func (e Effect) hasChanges() bool { return e.Replaced+len(e.Revisions) > 0 }

// Run rehearses the upgrade from each subject to the next. Wrong usage gives an error and no result. Any other failure is in the report.
func Run(ctx context.Context, o Options) (*Result, error) {
	if o.Nodes < 1 || o.Nodes > 100_000 {
		return nil, usage.Errorf("--nodes: %d is not from 1 to the limit of 100,000 nodes", o.Nodes)
	}
	if o.Target.Cluster.Validate() != nil || !o.Target.Cluster.Can().Configurable {
		return nil, usage.Errorf("--cluster: only the local cluster's API server can be swapped")
	}
	workload, err := miniature.Read(o.Workload, o.NodesFrom, o.Stdin, builtInWorkload(), []int{o.Nodes}, o.Progress)
	if err != nil {
		return nil, err
	}
	u := &upgrade{options: o, miniature: workload, result: &Result{FormatVersion: 1, Steps: []StepResult{}}}
	u.run = &testenv.Run{
		Target: o.Target.WithController(o.Subjects[len(o.Subjects)-1]), Out: o.Out, Files: []string{resultFile}, Progress: o.Progress,
		AfterSave: func() error { return u.run.Folder.WriteJSON(resultFile, u.result) },
	}
	job := testenv.Job{Runs: []*testenv.Run{u.run}, Prepare: u.prepare, Work: u.work}
	reports, err := job.Execute(ctx)
	if reports == nil {
		return nil, err
	}
	u.result.Report = reports[0]
	return u.result, err
}

// upgrade is what all attempts at the rehearsal share.
type upgrade struct {
	options   Options
	miniature *miniature.Cluster
	run       *testenv.Run
	// targets has one element for each subject.
	targets []*testenv.ResolvedTarget
	result  *Result
}

// prepare finds every subject and its control plane.
func (u *upgrade) prepare(ctx context.Context) error {
	o := u.options
	u.run.Report.Settings.Upgrade, u.run.Report.Notes = o.Subjects, u.miniature.Notes
	var notes []string
	for i, name := range o.Subjects {
		if name == "" {
			return usage.Errorf("subject %d is empty", i+1)
		}
		target, err := u.run.Resolve(ctx, o.Target.WithController(name), testenv.ResolveOptions{})
		if err != nil {
			return err
		}
		u.targets = append(u.targets, target)
		if i > 0 {
			if err := u.checkSuccession(ctx, i); err != nil {
				return err
			}
		}
		notes = lists.AppendUnique(notes, target.Subject.Describe().Notes...)
	}
	u.run.Report.Cluster = u.targets[len(u.targets)-1].DescribeCluster()
	u.run.Report.Subject.Notes = notes
	return nil
}

// checkSuccession rejects a subject that can't follow the one before it. A subject that belongs to no release keeps the
// earlier API server if that is newer than its own.
func (u *upgrade) checkSuccession(ctx context.Context, i int) error {
	previous, next := u.targets[i-1], u.targets[i]
	previousName, nextName := u.options.Subjects[i-1], u.options.Subjects[i]
	previousKind, nextKind := previous.Subject.Profile().Mapping.Kind, next.Subject.Profile().Mapping.Kind
	minors := kubebin.MinorsApart(previous.ControlPlane.Version, next.ControlPlane.Version)
	switch {
	case previousKind.GVK().GroupKind() != nextKind.GVK().GroupKind():
		return usage.Errorf("%s reconciles %v and %s reconciles %v, so one can't take over from the other",
			previousName, previousKind, nextName, nextKind)
	case minors < 0 && next.Subject.Profile().Upstream:
		return usage.Errorf("%s is older than %s, and etcd's data can't go back: "+
			"give the subjects oldest first, or keep one API server with --kubernetes", nextName, previousName)
	case minors < 0:
		return next.UseControlPlane(ctx, previous.Release)
	case minors > 1:
		progress.Note(u.options.Progress, "from %s to %s skips a minor release, which Kubernetes doesn't support",
			previous.ControlPlane.Version, next.ControlPlane.Version)
	}
	return nil
}

// work runs the rehearsal. After a pause it starts from the beginning, since each step builds on the one before.
func (u *upgrade) work(ctx context.Context) error {
	u.run.WarnOfMemory(ctx, len(u.miniature.Models[u.options.Nodes].Shapes)*len(u.miniature.DaemonSets))
	setUp := func(context.Context, *testenv.Attempt) error {
		u.discardResults()
		return u.run.Save()
	}
	return u.run.Try(ctx, setUp, func(ctx context.Context, attempt *testenv.Attempt) error {
		r := &rehearsal{upgrade: u}
		err := r.rehearse(ctx, attempt)
		if attempt.Paused() {
			u.discardResults()
		}
		u.run.Report.Upgrade = u.result.digest()
		return err
	})
}

func (u *upgrade) discardResults() {
	u.result.Steps = []StepResult{}
	u.result.Pending = nil
	u.run.Report.Specs = []results.Spec{}
}

//go:embed builtin.yaml
var builtInYAML []byte

// builtInWorkload returns the DaemonSets that are used if the user gives none.
func builtInWorkload() (daemonSets []*appsv1.DaemonSet) {
	var entries []struct {
		Name string
		Spec corev1.PodSpec
	}
	utilruntime.Must(yaml.UnmarshalStrict(builtInYAML, &entries))
	for _, entry := range entries {
		ds := bulk.NewDaemonSet(entry.Name)
		ds.Spec.Template.Spec = entry.Spec
		daemonSets = append(daemonSets, ds)
	}
	return daemonSets
}
