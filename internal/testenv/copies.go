package testenv

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

// Copy is one copy of the subject: its processes, and the tap through which they see the cluster.
type Copy struct {
	Tap      *tap.Tap
	Replicas *Replicas
	// Log is the file that has the copy's output.
	Log string

	env *Environment
}

// MainCopy returns the copy that Install has set up. It is closed with the environment.
func (e *Environment) MainCopy() *Copy {
	return &Copy{Tap: e.Tap, Replicas: &e.Replicas, Log: e.LogFile(subjectLog), env: e}
}

// CheckCopies returns why no further copy of the subject may be started, or "". A copy that registered its own address for a webhook
// would take that away from the main copy, so this must be known before one is tried.
func (e *Environment) CheckCopies(ctx context.Context, p *profile.Profile) (obstacle string, _ error) {
	admission := e.Client.AdmissionregistrationV1()
	mutating, mutatingErr := admission.MutatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	validating, validatingErr := admission.ValidatingWebhookConfigurations().List(ctx, metav1.ListOptions{})
	if err := errors.Join(mutatingErr, validatingErr); err != nil {
		return "", fmt.Errorf("looking for the subject's webhooks: %w", err)
	}
	if len(mutating.Items)+len(validating.Items) > 0 || p.UsesVariable(profile.HostIP) {
		return "it serves a webhook", nil
	}
	return "", nil
}

// CopyOptions configures StartCopy.
type CopyOptions struct {
	View tap.View
	Log  string
	// OwnNetwork gives the copy a network in which it reaches only its tap, and has every other port to itself.
	OwnNetwork bool
	// Crashed is called if the copy exits unasked.
	Crashed func(*proc.ExitError)
}

// StartCopy starts a further copy of the subject, with its own tap, ports and scratch folder.
func (e *Environment) StartCopy(ctx context.Context, o CopyOptions) (_ *Copy, err error) {
	c := &Copy{Replicas: &Replicas{crashed: o.Crashed}, Log: o.Log, env: e}
	if c.Tap, err = e.Tap.Another(o.View); err != nil {
		return nil, fmt.Errorf("starting a tap: %w", err)
	}
	var network *proc.PrivateNetwork
	if o.OwnNetwork {
		network = &proc.PrivateNetwork{Address: c.Tap.Address(), Serve: c.Tap.Serve}
	}
	if c.Replicas.Installation, err = e.Replicas.Installation.Copy(c.Tap.Access(), o.Log, network); err != nil {
		return nil, errors.Join(err, c.Tap.Close())
	}
	if err := c.Replicas.Start(ctx, launch.Replica{}); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

// Close ends a copy from StartCopy. Its requests that no spec has taken are judged with the environment's.
func (c *Copy) Close() error {
	c.Replicas.KillAll()
	err := errors.Join(c.Tap.Close(), c.Replicas.Installation.Close())
	return errors.Join(err, c.env.keepUnclaimedRequests(c.Tap))
}

// Unresponsive returns the verdict on a copy that runs, and doesn't work. The symptom follows the words "the subject".
func (c *Copy) Unresponsive(symptom, evidence string) error {
	return SubjectFault{&proc.ExitError{Name: "the subject", Reason: c.withDiagnosis(symptom + ": " + evidence), Tail: proc.Tail(c.Log)}}
}
