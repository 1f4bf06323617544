// Package testenv sets up what specs, benchmarks and upgrades run on: a cluster, the tap and the subject.
package testenv

import (
	"cmp"
	"context"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// The kinds of cluster.
const (
	Local    = "local"
	Kind     = "kind"
	Existing = "existing"
)

// Place is the cluster that the user asked for. Each field is the flag of the same name.
type Place struct {
	Cluster          string
	NodeImage        string
	Kubelets         int
	Keep             bool
	Kubeconfig       string
	Context          string
	AllowForeignPods bool
	AllowDisturbance bool
	// Footprint is no flag: it is what the run will put on an existing cluster.
	Footprint existing.Footprint
}

// Check refuses a flag that would have no effect, since whoever gave it expects one.
func (p Place) Check() error {
	if p.Cluster != Local && p.Cluster != Kind && p.Cluster != Existing {
		return usage.Errorf("--cluster: %q is not one of %s, %s and %s", p.Cluster, Local, Kind, Existing)
	}
	for _, flag := range []struct {
		name, only string
		given      bool
	}{
		{"--node-image", Kind, p.NodeImage != ""},
		{"--kubelets", Kind, p.Kubelets != 0},
		{"--keep", Kind, p.Keep},
		{"--kubeconfig", Existing, p.Kubeconfig != ""},
		{"--context", Existing, p.Context != ""},
		{"--allow-foreign-pods", Existing, p.AllowForeignPods},
		{"--allow-disturbance", Existing, p.AllowDisturbance},
	} {
		if flag.given && p.Cluster != flag.only {
			return usage.Errorf("%s goes with --cluster %s", flag.name, flag.only)
		}
	}
	if p.Kubelets < 0 || p.Kubelets > 100 {
		return usage.Errorf("--kubelets: %d is not from 1 to 100", p.Kubelets)
	}
	return nil
}

// Plan is a subject and a place that have been checked. Any number of stages can be made from it.
type Plan struct {
	Place
	Subject *fixtures.Subject
	// Plane is the subject's, unless it is to share another's.
	Plane clusters.Binaries
	// Guest is set on an existing cluster.
	Guest *existing.Cluster
}

// Prepare does all that can still show the user's choice to be wrong. It starts and creates nothing. The plan is
// never nil, and must be closed.
func Prepare(ctx context.Context, place Place, choice fixtures.Choice) (p *Plan, err error) {
	p = &Plan{Place: place}
	if place.Cluster == Existing {
		return p, p.visit(ctx, choice)
	}
	choice.VersionOnly = place.Cluster == Kind
	if p.Subject, err = fixtures.Resolve(ctx, choice); err != nil {
		return p, err
	}
	p.Plane = p.Subject.ControlPlane()
	if p.Subject.Profile().Image != "" && (place.Cluster != Kind || choice.ByHand) {
		err = usage.Errorf("%s is an image, which rollcall runs on kind: pass --cluster kind, and no --attach", choice.Controller)
	}
	return p, err
}

// Vet finds a subject for a cluster that rollcall starts, so that a mistake shows before another has run for minutes.
func Vet(ctx context.Context, cluster string, choice fixtures.Choice) error {
	_, err := Prepare(ctx, Place{Cluster: cmp.Or(cluster, Local)}, choice)
	return err
}

// Describe is what a report can say of the cluster before it is up.
func (p *Plan) Describe() results.Cluster {
	described := results.Cluster{Kind: p.Cluster}
	switch p.Cluster {
	case Local:
		described.Kubernetes = p.Plane.Version
	case Existing:
		described.Kubernetes, described.Unchecked = p.Guest.Version, append(invariants.NeedTap(), results.NoDataRace)
	}
	return described
}

// Close forgets the access to an existing cluster.
func (p *Plan) Close() error {
	if p.Guest == nil {
		return nil
	}
	return p.Guest.Close()
}
