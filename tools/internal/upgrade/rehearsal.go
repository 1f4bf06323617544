package upgrade

import (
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
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// stallTimeout is how long the subject may make no progress.
const stallTimeout = testenv.ResponseTimeout

// rehearsal is one attempt at the whole upgrade, on one cluster.
type rehearsal struct {
	*upgrade
	*testenv.Environment
	driver *bulk.Driver
	// daemonSets is the workload, as it was last sent.
	daemonSets    []*appsv1.DaemonSet
	lastSnapshots []snapshot
	// requests is the subject's, once the rehearsal has come to its end.
	requests []history.Event
}

func (r *rehearsal) rehearse(ctx context.Context, attempt *testenv.Attempt) (err error) {
	first := r.targets[0]
	build := controlplane.Build{NoScheduler: true, NoSupport: first.Subject.Profile().Mapping.Through == nil}
	if r.Environment, err = attempt.StartEnvironment(first, testenv.EnvironmentOptions{Progress: r.options.Progress, Build: build}); err != nil {
		return err
	}
	err = progress.Do(r.options.Progress, "Bringing the workload up on "+r.options.Subjects[0], func() error { return r.bringUp(ctx) })
	if err != nil {
		return err
	}
	for i := 1; i < len(r.targets); i++ {
		if err := r.step(ctx, i); err != nil {
			return err
		}
		if err := r.run.Save(); err != nil {
			return err
		}
	}
	return r.judgeHistory(ctx)
}

// judgeHistory adds the broken invariants that no step has reported.
func (r *rehearsal) judgeHistory(ctx context.Context) error {
	var err error
	r.requests, err = r.Tap.TakeAll(ctx)
	if err != nil || r.Attempt.Paused() {
		return err
	}
	report := r.run.Report
	_, relative := r.run.Folder.History(r.driver.History().Name)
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

func (r *rehearsal) history() *history.History {
	h := r.driver.History()
	if r.requests != nil {
		h.AddRequests(r.requests, r.Scope(r.driver.Namespace))
	}
	return h
}

func (r *rehearsal) startSubject(ctx context.Context, target *testenv.ResolvedTarget) error {
	r.Replicas.KillAll()
	if err := r.Install(ctx, target.Subject.Profile(), nil); err != nil {
		return err
	}
	return r.RestartSubject(ctx)
}

// bringUp starts the fleet and the first subject, and creates the nodes and the workload.
func (r *rehearsal) bringUp(ctx context.Context) (err error) {
	options := r.FleetOptions()
	options.Binds = true
	if err := r.StartFleet(ctx, options); err != nil {
		return err
	}
	if err := r.startSubject(ctx, r.targets[0]); err != nil {
		return err
	}
	if r.driver, err = r.BulkSite().Open(ctx, "upgrade"); err != nil {
		return err
	}
	r.Defer(r.closeDriver)
	var nodes []*corev1.Node
	for i, shape := range r.miniature.Models[r.options.Nodes].Shapes {
		nodes = append(nodes, r.driver.Node(fmt.Sprintf("%s-0-node-%d", r.Name, i), shape.On))
	}
	if err := r.driver.Arrange(ctx, nodes); err != nil {
		return err
	}
	for _, given := range r.miniature.Sets {
		ds := r.driver.Adopt(given, bulk.BoundByFleet())
		if err := r.miniature.Blame(ds.Name, r.driver.Provide(ctx, ds)); err != nil {
			return err
		}
		r.daemonSets = append(r.daemonSets, ds)
	}
	err = r.driver.PutWaves(ctx, placement.NewWorkload(r.daemonSets).Predict(nodes).Waves(), stallTimeout+2*bulk.LongestWait(r.daemonSets))
	if errors.Is(err, bulk.ErrStalled) {
		return r.ExplainShortfall("does not converge", r.driver)
	} else if err != nil {
		return err
	}
	for _, ds := range r.daemonSets {
		r.result.Pending = append(r.result.Pending, r.driver.Pending(ds.Name)...)
	}
	_, err = r.effectsSinceLastLook(ctx)
	return err
}

func (r *rehearsal) closeDriver() error {
	r.driver.Close()
	path, _ := r.run.Folder.History("upgrade")
	return r.history().Save(path)
}

// await waits until nothing is left. A subject that stalls ends the rehearsal, with that symptom.
func (r *rehearsal) await(ctx context.Context, symptom string, left func(*census.Census) int) error {
	_, err := r.driver.Await(ctx, stallTimeout+2*bulk.LongestWait(r.daemonSets), left)
	if errors.Is(err, bulk.ErrStalled) {
		return r.ExplainShortfall(symptom, r.driver)
	}
	return err
}

func (r *rehearsal) step(ctx context.Context, number int) error {
	from, to := r.targets[number-1], r.targets[number]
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
	if from.ControlPlane != to.ControlPlane {
		if err := swap("API server", from.ControlPlane.Version, to.ControlPlane.Version, func() error { return r.swapAPIServer(ctx, to.ControlPlane) }); err != nil {
			return err
		}
	}
	if err := swap("subject", r.options.Subjects[number-1], r.options.Subjects[number], func() error { return r.startSubject(ctx, to) }); err != nil {
		return err
	}
	evidence, err := held.finish(ctx, step)
	var late []Effect
	if err == nil {
		late, err = r.effectsSinceLastLook(ctx)
	}
	if slices.ContainsFunc(late, func(e Effect) bool { return e.Replaced+len(e.Revisions) > 0 }) {
		step.Swaps = append(step.Swaps, Swap{"subject (a little later)", r.options.Subjects[number-1], r.options.Subjects[number], late})
	}
	if needless := needlessRestarts(step); err == nil || len(needless) > 0 {
		r.record(number, "no-needless-restart", "The upgrade itself replaces no daemon pod.", began, needless)
	}
	if err == nil && held != nil {
		r.record(number, "rollout-finishes", "A rollout that is under way finishes, within its budget.", began, evidence)
	}
	if err == nil {
		_, err = r.driver.Conclude(ctx, stallTimeout)
	}
	return err
}

// swapAPIServer holds the subject's requests back meanwhile, so that it can do nothing that isn't seen.
func (r *rehearsal) swapAPIServer(ctx context.Context, binaries kubebin.Set) error {
	r.Replicas.AllowRestarts()
	r.Tap.Suspend()
	defer r.Tap.Heal()
	r.driver.Close()
	if err := r.WithFleetStopped(ctx, func(ctx context.Context) error { return r.Cluster.Upgrade(ctx, binaries) }); err != nil {
		return err
	}
	return r.driver.Watch(ctx)
}

func needlessRestarts(step *Step) (evidence []results.Evidence) {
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
	r.run.Report.Specs = append(r.run.Report.Specs, spec)
}
