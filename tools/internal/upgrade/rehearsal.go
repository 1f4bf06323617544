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

	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/lists"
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
	// requests has the subject's requests, once the rehearsal has ended.
	requests []history.Event
}

func (r *rehearsal) rehearse(ctx context.Context, attempt *testenv.Attempt) (err error) {
	first := r.targets[0]
	build := controlplane.Config{NoScheduler: true, NoControllerManager: first.Subject.Profile().Mapping.Through == nil}
	r.Environment, err = attempt.StartEnvironment(first, testenv.EnvironmentOptions{Progress: r.options.Progress, Build: build})
	if err != nil {
		return err
	}
	err = progress.Do(r.options.Progress, "Bringing the workload up on "+r.options.Subjects[0], func() error { return r.bringUp(ctx) })
	if err != nil {
		return err
	}
	for i := 1; i < len(r.targets); i++ {
		if err := r.runStep(ctx, i); err != nil {
			return err
		}
		if err := r.run.Update(func(report *results.Report) { report.Upgrade = r.result.digest() }); err != nil {
			return err
		}
	}
	return r.judgeHistory(ctx)
}

// judgeHistory adds to the report the broken invariants that no step has reported.
func (r *rehearsal) judgeHistory(ctx context.Context) (err error) {
	r.requests, err = r.Tap.DrainAll(ctx)
	if err != nil || r.Attempt.Paused() {
		return err
	}
	report := r.run.Report
	_, relative := r.run.Folder.History(r.driver.History().Name)
	report.OtherHistories = append(report.OtherHistories, filepath.ToSlash(relative))
	for _, e := range judge.FirstOfEachGuarantee(r.history()) {
		if !isReported(e.Invariant, report.Specs) {
			report.AddEvidence(e)
		}
	}
	return nil
}

// isReported reports whether the steps' specs already show that an invariant is broken. A spec that fails by its own
// assertion, as for a needless restart, covers the invariant that healthy pods stay.
func isReported(invariant string, specs []results.Spec) bool {
	reported := results.InvariantsOf(lists.FlatMap(specs, func(s results.Spec) []results.Evidence { return s.Evidence }))
	return slices.Contains(reported, invariant) || slices.Contains(reported, "") && invariant == string(invariants.HealthyPodsStay)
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
	options.BindPods = true
	if err := r.StartFleet(ctx, options); err != nil {
		return err
	}
	if err := r.startSubject(ctx, r.targets[0]); err != nil {
		return err
	}
	if r.driver, err = r.BulkCluster().NewDriver(ctx, "upgrade"); err != nil {
		return err
	}
	r.Defer(r.closeDriver)
	var nodes []*corev1.Node
	for i, shape := range r.miniature.Models[r.options.Nodes].Shapes {
		nodes = append(nodes, r.driver.NewNode(fmt.Sprintf("%s-0-node-%d", r.Name, i), shape.ApplyTo))
	}
	if err := r.driver.SetNodes(ctx, nodes); err != nil {
		return err
	}
	for _, given := range r.miniature.DaemonSets {
		ds := r.driver.AdaptDaemonSet(given, bulk.BoundByFleet())
		if err := r.miniature.Workload.ExplainRejection(ds.Name, r.driver.EnsureDependencies(ctx, ds)); err != nil {
			return err
		}
		r.daemonSets = append(r.daemonSets, ds)
	}
	waves := placement.NewWorkload(r.daemonSets).Predict(nodes).Waves()
	if _, err := r.driver.ApplyWaves(ctx, waves, r.convergeTimeout(), func() {}); err != nil {
		return r.explainStall(err, "does not converge")
	}
	r.result.Pending = lists.FlatMap(r.daemonSets, func(ds *appsv1.DaemonSet) []results.Pending { return r.driver.PendingPods(ds.Name) })
	r.lastSnapshots, err = r.takeSnapshots(ctx)
	return err
}

func (r *rehearsal) closeDriver() error {
	r.driver.Close()
	path, _ := r.run.Folder.History("upgrade")
	return r.history().Save(path)
}

// convergeTimeout is stallTimeout, plus time for the workload's minReadySeconds.
func (r *rehearsal) convergeTimeout() time.Duration {
	return stallTimeout + 2*bulk.LongestMinReady(r.daemonSets)
}

// await waits until remaining returns 0. If the subject stalls, the error has the symptom.
func (r *rehearsal) await(ctx context.Context, symptom string, remaining func(*census.Census) int) error {
	_, err := r.driver.Await(ctx, r.convergeTimeout(), remaining)
	return r.explainStall(err, symptom)
}

// explainStall replaces bulk.ErrStalled with an error that says whose fault it is. It returns any other error unchanged.
func (r *rehearsal) explainStall(err error, symptom string) error {
	if errors.Is(err, bulk.ErrStalled) {
		return r.ExplainShortfall(symptom, r.driver)
	}
	return err
}
