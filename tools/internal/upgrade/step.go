package upgrade

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
)

// runStep upgrades from one subject to the next, with a rollout in progress. Steps count from 1.
func (r *rehearsal) runStep(ctx context.Context, number int) error {
	from, to := r.targets[number-1], r.targets[number]
	r.result.Steps = append(r.result.Steps, StepResult{From: from.Subject.Describe(), To: to.Subject.Describe(), Swaps: []Swap{}})
	step := &r.result.Steps[number-1]
	started := time.Now()
	rollout, err := r.holdRollout(ctx, number)
	if err != nil {
		return err
	}
	if !reflect.DeepEqual(from.ControlPlane, to.ControlPlane) {
		swap := Swap{Component: "API server", From: from.ControlPlane.Version, To: to.ControlPlane.Version}
		if err := r.runSwap(ctx, step, swap, func() error { return r.swapAPIServer(ctx, to.ControlPlane) }); err != nil {
			return err
		}
	}
	swap := Swap{Component: "subject", From: r.options.Subjects[number-1], To: r.options.Subjects[number]}
	if err := r.runSwap(ctx, step, swap, func() error { return r.startSubject(ctx, to) }); err != nil {
		return err
	}
	return r.finishStep(ctx, number, rollout, started)
}

// runSwap calls replace, and adds the swap with its effects to the step.
func (r *rehearsal) runSwap(ctx context.Context, step *StepResult, swap Swap, replace func() error) error {
	return progress.Do(r.options.Progress, fmt.Sprintf("Swapping the %s, from %s to %s", swap.Component, swap.From, swap.To), func() error {
		err := replace()
		if err != nil {
			return err
		}
		if swap.DaemonSets, err = r.observeSwap(ctx); err != nil {
			return err
		}
		step.Swaps = append(step.Swaps, swap)
		return nil
	})
}

// swapAPIServer restarts the API server from other binaries. The tap holds the subject's requests meanwhile, so that none goes unobserved.
func (r *rehearsal) swapAPIServer(ctx context.Context, binaries kubebin.Set) error {
	r.Replicas.AllowRestarts()
	r.Tap.HoldRequests()
	defer r.Tap.ResumeAll()
	r.driver.Close()
	if err := r.WithFleetStopped(ctx, func(ctx context.Context) error { return r.Cluster.Upgrade(ctx, binaries) }); err != nil {
		return err
	}
	return r.driver.Watch(ctx)
}

// finishStep lets the rollout finish, and reports the step's verdicts as specs. Restarted pods are reported even after an error.
func (r *rehearsal) finishStep(ctx context.Context, number int, rollout *heldRollout, started time.Time) error {
	step := &r.result.Steps[number-1]
	rolloutEvidence, err := rollout.finish(ctx, step)
	var late []Effect
	if err == nil {
		late, err = r.newEffects(ctx)
	}
	if slices.ContainsFunc(late, Effect.hasChanges) {
		step.Swaps = append(step.Swaps, Swap{"subject (a little later)", r.options.Subjects[number-1], r.options.Subjects[number], late})
	}
	if restarts := needlessRestarts(step.Swaps); err == nil || len(restarts) > 0 {
		r.addSpec(number, noNeedlessRestart, "The upgrade itself replaces no daemon pod.", started, restarts)
	}
	if err != nil {
		return err
	}
	if rollout != nil {
		r.addSpec(number, "rollout-finishes", "A rollout that is under way finishes, within its budget.", started, rolloutEvidence)
	}
	_, err = r.driver.RecordClosingBarrier(ctx, stallTimeout)
	return err
}

func needlessRestarts(swaps []Swap) (evidence []results.Evidence) {
	for _, swap := range swaps {
		for _, e := range swap.DaemonSets {
			if e.Replaced > 0 {
				message := fmt.Sprintf("swapping the %s replaced %d of the %d pods of %s", swap.Component, e.Replaced, e.Pods, e.Name)
				evidence = append(evidence, results.Evidence{Message: message})
			}
		}
	}
	return evidence
}

// addSpec adds a verdict on a step to the report. The spec fails if there is any evidence.
func (r *rehearsal) addSpec(number int, name, promise string, started time.Time, evidence []results.Evidence) {
	spec := results.Spec{
		ID: specID(number, name), Level: results.Core, Outcome: results.Pass, Promise: promise,
		Seconds: time.Since(started).Round(time.Millisecond).Seconds(), Nodes: results.Fleet, Evidence: evidence,
	}
	if len(evidence) > 0 {
		spec.Outcome = results.Fail
	}
	r.run.Report.Specs = append(r.run.Report.Specs, spec)
}

const noNeedlessRestart = "no-needless-restart"

func specID(step int, name string) string { return fmt.Sprintf("upgrade/%d/%s", step, name) }
