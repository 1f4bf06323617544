package workload

import (
	"fmt"
	"slices"
)

// Capability is something optional that a subject may promise. A spec that needs a missing one is unsupported.
type Capability string

// The capabilities that a profile can list.
const (
	Budget              Capability = "max-unavailable"
	OnDelete            Capability = "on-delete"
	Surge               Capability = "surge"
	MinReady            Capability = "min-ready-seconds"
	ControllerRevisions Capability = "controller-revisions"
	Adoption            Capability = "adoption"
	Kubectl             Capability = "kubectl"
)

// LeaderElection is not listed in a profile: a subject has it if its profile gives the arguments for it.
const LeaderElection Capability = "leader-election"

// Capabilities returns the capabilities that a profile can list.
func Capabilities() []Capability {
	return []Capability{Budget, OnDelete, Surge, MinReady, ControllerRevisions, Adoption, Kubectl}
}

// Reports returns the capability of having a status field. A subject has it if its mapping has the field.
func Reports(f Field) Capability { return Capability(f.DefaultPath()) }

// CheckCapability returns an error if the workload can't have a capability.
func (m Mapping) CheckCapability(c Capability) error {
	needs := map[Capability][]Field{
		Budget:              {MaxUnavailable},
		OnDelete:            {Strategy},
		Surge:               {MaxSurge},
		MinReady:            {MinReadySeconds, Available},
		ControllerRevisions: {RevisionHistoryLimit},
		Adoption:            {Selector},
	}
	for _, f := range needs[c] {
		if !m.Has(f) {
			return fmt.Errorf("%s needs the field %s", c, f)
		}
	}
	switch {
	case c == Kubectl && !m.Native():
		return fmt.Errorf("%s needs apps/v1's DaemonSet", c)
	case (c == Adoption || c == ControllerRevisions) && m.Through != nil:
		return fmt.Errorf("%s needs a workload that owns its pods itself", c)
	}
	return nil
}

// PossibleCapabilities returns the capabilities that nothing in the mapping rules out.
func (m Mapping) PossibleCapabilities() []Capability {
	return slices.DeleteFunc(Capabilities(), func(c Capability) bool { return m.CheckCapability(c) != nil })
}

// HasCapability reports whether the subject has a capability.
func (m Mapping) HasCapability(c Capability) bool {
	return slices.Contains(m.Capabilities, c) ||
		slices.ContainsFunc(StatusFields(), func(f Field) bool { return c == Reports(f) && m.Has(f) })
}
