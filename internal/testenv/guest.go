package testenv

import (
	"context"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

func (p Place) consent() existing.Consent {
	return existing.Consent{ForeignPods: p.AllowForeignPods, Disturbance: p.AllowDisturbance}
}

// visit connects to the existing cluster, and refuses a run that lacks a permission there or would disturb it.
func (p *Plan) visit(ctx context.Context, choice fixtures.Choice) (err error) {
	if choice.Controller+choice.Kubernetes+choice.Binaries != "" {
		return usage.Errorf("--cluster existing judges the controller that runs there, so it takes no --controller, --kubernetes or --binaries")
	}
	if p.Guest, err = existing.Connect(ctx, p.Kubeconfig, p.Context); err != nil {
		return err
	}
	if p.Subject, err = fixtures.Resident(p.Guest.Version); err != nil {
		return err
	}
	return p.Guest.Preflight(ctx, p.Footprint, p.consent(), choice.Progress)
}

func (s *Environment) enterExisting(ctx context.Context) (err error) {
	if s.presence, err = s.plan.Guest.Enter(ctx, s.Name, s.plan.consent(), s.options.Abort); err != nil {
		return err
	}
	s.Kubeconfig = s.plan.Guest.Kubeconfig()
	s.Defer(func() error {
		step := progress.Begin(s.options.Progress, "Removing the objects of %s", s.Name)
		err := s.presence.Leave(step.Lines())
		step.End(err)
		return err
	})
	return nil
}

// Confirm aborts the run if it has lost its lease on an existing cluster, since its objects may then have been removed
// under the subject. It must be called between observing an outcome and recording it, and returns the reason.
func (s *Environment) Confirm(ctx context.Context) error {
	if s.presence == nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	err := s.presence.Confirm(ctx)
	if err != nil {
		s.options.Abort(err)
	}
	return err
}
