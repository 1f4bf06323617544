package coordinator

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// Specs that need a feature gate run last, on a subject that is started anew with it. The control plane is restarted too, if it needs the gate.

// resolveGates works out the subject for each spec that needs a feature gate, and marks the spec as unsupported if there is none.
func (c *coordinator) resolveGates(ctx context.Context) error {
	subjects := map[harness.Gate]*fixtures.Subject{}
	for i := range c.specs {
		spec, gate := &c.specs[i], c.specs[i].Gate
		if gate.Name == "" || spec.skip != "" {
			continue
		}
		if _, asked := subjects[gate]; !asked {
			subject, err := c.target.Subject.WithGate(ctx, gate.Name, gate.Enabled, gate.ControlPlane)
			if err != nil {
				return err
			}
			subjects[gate] = subject
		}
		spec.withGate = subjects[gate]
		if spec.withGate == nil {
			spec.skip = fmt.Sprintf("the subject or its release doesn't take the feature gate %s=%t; --kubernetes chooses a release", gate.Name, gate.Enabled)
			c.run.Report.Specs[i].Outcome, c.run.Report.Specs[i].Reason = results.Unsupported, spec.skip
		}
	}
	return nil
}

// runWithGates runs specs that need a feature gate, once all others have ended. Those that change the control plane come last.
func (b *testbed) runWithGates(ctx context.Context, specs []planned, tracker *tracker) {
	inControlPlane := func(p planned) bool { return p.Gate.ControlPlane }
	specs = slices.Concat(slices.DeleteFunc(slices.Clone(specs), inControlPlane), lists.Filter(specs, inControlPlane))
	for _, group := range lists.GroupBy(specs, func(p planned) harness.Gate { return p.Gate }) {
		if ctx.Err() != nil {
			return
		}
		if err := b.restartWithGate(ctx, group[0]); err != nil {
			b.Attempt.Abort(err)
			return
		}
		for len(group) > 0 && ctx.Err() == nil { // Some may have to start over.
			b.runSerially(ctx, group, tracker)
			group = slices.DeleteFunc(group, func(p planned) bool { return b.recorded[p.ID] })
		}
	}
}

func (b *testbed) restartWithGate(ctx context.Context, spec planned) error {
	b.Replicas.KillAll()
	if spec.Gate.ControlPlane {
		restart := func(ctx context.Context) error { return b.Cluster.Upgrade(ctx, spec.withGate.ControlPlane()) }
		if err := b.WithFleetStopped(ctx, restart); err != nil {
			return fmt.Errorf("restarting the control plane with the feature gate %s: %w", spec.Gate.Name, err)
		}
	}
	if err := b.Install(ctx, spec.withGate.Profile(), b.restartControlPlane); err != nil {
		return err
	}
	if err := b.RestartSubject(ctx); err != nil {
		return err
	}
	return b.runCanary(ctx, progress.Silent())
}
