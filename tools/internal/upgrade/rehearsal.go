package upgrade

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// patience is how long the subject may make no headway.
const patience = testenv.ResponseTimeout

type rehearsal struct {
	*testenv.Environment
	options  Options
	cluster  *miniature.Cluster
	plans    []*testenv.Plan
	folder   *runfolder.Folder
	result   *Result
	attempts *testenv.Attempts

	attempt *testenv.Attempt
	fleet   *fleet.Fleet
	rig     *bulk.Driver
	// sets is the workload, as it was last sent.
	sets     []*appsv1.DaemonSet
	last     []snapshot
	requests []history.Event
}

// conduct begins again if rollcall stands still, since each step builds on the cluster that the last has left.
func (r *rehearsal) conduct(ctx context.Context) error {
	testenv.WarnOfMemory(ctx, r.options.Progress, testenv.Local, len(r.cluster.Models[r.options.Nodes].Shapes)*len(r.cluster.Sets))
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	for {
		var life context.Context
		life, r.attempt = r.attempts.Begin(ctx, abort)
		err := r.rehearse(life)
		if ctx.Err() != nil || !r.attempt.Paused() {
			return testenv.Cause(ctx, err, r.Environment)
		}
		r.result.Steps, r.result.Pending, r.result.Report.Specs, r.sets, r.last, r.requests = []Step{}, nil, []results.Spec{}, nil, nil, nil
		if err := r.attempts.Again(ctx, r.attempt, r.Environment, r.options.Progress); err != nil {
			return err
		}
		if err := r.strike(); err != nil {
			return err
		}
	}
}

func (r *rehearsal) strike() error {
	s := r.Environment
	if s == nil {
		return nil
	}
	err := s.StrikeInto(r.result.Report, r.folder, r.attempt.Folder)
	r.attempt.End()
	r.Environment = nil
	return err
}

func (r *rehearsal) rehearse(ctx context.Context) (err error) {
	build := controlplane.Build{NoScheduler: true, NoSupport: r.plans[0].Subject.Profile().Mapping.Through == nil}
	logs := filepath.Join(r.folder.Logs(), r.attempt.Folder)
	r.Environment = r.plans[0].NewEnvironment(testenv.Options{Logs: logs, Progress: r.options.Progress, Abort: r.attempt.Abort, Build: build})
	err = cmp.Or(r.save(), r.Open(ctx))
	if err == nil {
		err = progress.Do(r.options.Progress, "Bringing the workload up on "+r.options.Subjects[0], func() error { return r.begin(ctx) })
	}
	for i := 1; i < len(r.plans) && err == nil; i++ {
		err = cmp.Or(r.step(ctx, i), r.save())
	}
	if err == nil {
		err = r.judgeHistory(ctx)
	}
	return err
}

// judgeHistory adds the broken invariants that no step has reported.
func (r *rehearsal) judgeHistory(ctx context.Context) error {
	var err error
	r.requests, err = r.Tap.TakeAll(ctx)
	if err != nil || r.attempt.Paused() {
		return err
	}
	report := r.result.Report
	_, relative := r.folder.History(r.rig.History().Name)
	report.OtherHistories = append(report.OtherHistories, filepath.ToSlash(relative))
	for _, e := range judge.EachGuarantee(r.history()) {
		reported := slices.ContainsFunc(report.Specs, func(s results.Spec) bool {
			return slices.ContainsFunc(s.Evidence, func(known results.Evidence) bool {
				return known.Invariant == e.Invariant || known.Invariant == "" && e.Invariant == string(invariants.HealthyPodsStay)
			})
		})
		if !reported {
			report.AddEvidence(e)
		}
	}
	return nil
}

// history has the subject's requests only once the rehearsal has come to its end.
func (r *rehearsal) history() *history.History {
	h := r.rig.History()
	if r.requests != nil {
		h.AddRequests(r.requests, r.Scope(r.rig.Namespace))
	}
	return h
}

func (r *rehearsal) startFleet(ctx context.Context) error {
	options := r.FleetOptions()
	options.Binds = true
	started, err := fleet.Start(ctx, r.Client, options)
	if err == nil {
		r.fleet = started
	}
	return err
}

func (r *rehearsal) startSubject(ctx context.Context, plan *testenv.Plan) error {
	r.Replicas.KillAll()
	if err := r.Install(ctx, plan.Subject.Profile(), nil); err != nil {
		return err
	}
	if err := r.Replicas.Start(ctx, launch.Replica{}); err != nil {
		return err
	}
	return r.AwaitAdmission(ctx, progress.Silent())
}

func (r *rehearsal) begin(ctx context.Context) (err error) {
	if err := r.startFleet(ctx); err != nil {
		return err
	}
	r.Defer(func() error { r.fleet.Stop(); return nil })
	if err := r.startSubject(ctx, r.plans[0]); err != nil {
		return err
	}
	if r.rig, err = r.Site().Open(ctx, "upgrade"); err != nil {
		return err
	}
	r.Defer(r.closeRig)
	var nodes []*corev1.Node
	for i, shape := range r.cluster.Models[r.options.Nodes].Shapes {
		nodes = append(nodes, r.rig.Node(fmt.Sprintf("%s-0-node-%d", r.Name, i), shape.On))
	}
	if err := r.rig.Arrange(ctx, nodes); err != nil {
		return err
	}
	for _, given := range r.cluster.Sets {
		ds := r.rig.Adopt(given, bulk.BoundByFleet())
		if err := r.cluster.Blame(ds.Name, r.rig.Provide(ctx, ds)); err != nil {
			return err
		}
		r.sets = append(r.sets, ds)
	}
	err = r.rig.PutWaves(ctx, placement.NewWorkload(r.sets).Predict(nodes).Waves(), patience+2*bulk.LongestWait(r.sets))
	if errors.Is(err, bulk.ErrStalled) {
		return r.ExplainShortfall("does not converge", r.rig)
	} else if err != nil {
		return err
	}
	for _, ds := range r.sets {
		r.result.Pending = append(r.result.Pending, r.rig.Pending(ds.Name)...)
	}
	_, err = r.sinceLast(ctx)
	return err
}

func (r *rehearsal) closeRig() error {
	r.rig.Close()
	path, _ := r.folder.History("upgrade")
	return r.history().Save(path)
}

// await ends the rehearsal if the subject gets nowhere.
func (r *rehearsal) await(ctx context.Context, how string, left func(*census.Census) int) error {
	_, err := r.rig.Await(ctx, patience+2*bulk.LongestWait(r.sets), left)
	if errors.Is(err, bulk.ErrStalled) {
		return r.ExplainShortfall(how, r.rig)
	}
	return err
}

func (r *rehearsal) step(ctx context.Context, number int) error {
	from, to := r.plans[number-1], r.plans[number]
	r.result.Steps = append(r.result.Steps, Step{From: from.Subject.Describe(), To: to.Subject.Describe(), Swaps: []Swap{}})
	step, began := &r.result.Steps[number-1], time.Now()
	held, err := r.holdRollout(ctx, number)
	if err != nil {
		return err
	}
	swap := func(what, was, now string, do func() error) error {
		return progress.Do(r.options.Progress, fmt.Sprintf("Swapping the %s, from %s to %s", what, was, now), func() error {
			effects, err := r.observe(ctx, do)
			if err == nil {
				step.Swaps = append(step.Swaps, Swap{what, was, now, effects})
			}
			return err
		})
	}
	if from.Plane != to.Plane {
		if err := swap("API server", from.Plane.Version, to.Plane.Version, func() error { return r.swapAPIServer(ctx, kubebin.Set(to.Plane)) }); err != nil {
			return err
		}
	}
	if err := swap("subject", r.options.Subjects[number-1], r.options.Subjects[number], func() error { return r.startSubject(ctx, to) }); err != nil {
		return err
	}
	evidence, err := held.finish(ctx, step)
	var late []Effect
	if err == nil {
		late, err = r.sinceLast(ctx)
	}
	if slices.ContainsFunc(late, func(e Effect) bool { return e.Replaced+len(e.Revisions) > 0 }) {
		step.Swaps = append(step.Swaps, Swap{"subject (a little later)", r.options.Subjects[number-1], r.options.Subjects[number], late})
	}
	if needless := restarts(step); err == nil || len(needless) > 0 {
		r.record(number, "no-needless-restart", "The upgrade itself replaces no daemon pod.", began, needless)
	}
	if err == nil && held != nil {
		r.record(number, "rollout-finishes", "A rollout that is under way finishes, within its budget.", began, evidence)
	}
	if err == nil {
		_, err = r.rig.Conclude(ctx, patience)
	}
	return err
}

// swapAPIServer holds the subject's requests back meanwhile, so that it can do nothing that isn't seen.
func (r *rehearsal) swapAPIServer(ctx context.Context, binaries kubebin.Set) error {
	r.Replicas.AllowRestarts()
	r.Tap.Suspend()
	defer r.Tap.Heal()
	r.fleet.Stop()
	r.rig.Close()
	if err := r.Local.Swap(ctx, binaries); err != nil {
		return err
	}
	return cmp.Or(r.startFleet(ctx), r.rig.Watch(ctx))
}

func restarts(step *Step) (evidence []results.Evidence) {
	for _, swap := range step.Swaps {
		for _, e := range swap.DaemonSets {
			if e.Replaced > 0 {
				evidence = append(evidence, results.Evidence{Message: fmt.Sprintf("swapping the %s replaced %d of the %d pods of %s", swap.What, e.Replaced, e.Pods, e.Name)})
			}
		}
	}
	return evidence
}

func (r *rehearsal) record(number int, name, promise string, began time.Time, evidence []results.Evidence) {
	spec := results.Spec{
		ID: fmt.Sprintf("upgrade/%d/%s", number, name), Level: results.Core, Outcome: results.Pass, Promise: promise,
		Seconds: time.Since(began).Round(time.Millisecond).Seconds(), Nodes: results.Fleet, Evidence: evidence,
	}
	if len(evidence) > 0 {
		spec.Outcome = results.Fail
	}
	r.result.Report.Specs = append(r.result.Report.Specs, spec)
}
