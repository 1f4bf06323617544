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

// LeaderElection follows from the arguments that a profile gives for it.
const LeaderElection Capability = "leader-election"

// Capabilities lists those that a profile can.
func Capabilities() []Capability {
	return []Capability{Budget, OnDelete, Surge, MinReady, ControllerRevisions, Adoption, Kubectl}
}

// Reports is the capability of having a field in the status. It follows from the mapping.
func Reports(f Field) Capability { return Capability(f.Home()) }

// Obstacle says why the workload can't have a capability, or is nil.
func (m Mapping) Obstacle(c Capability) error {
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

// Possible is the capabilities that nothing in the mapping rules out.
func (m Mapping) Possible() []Capability {
	return slices.DeleteFunc(Capabilities(), func(c Capability) bool { return m.Obstacle(c) != nil })
}

// Can reports whether the subject has a capability.
func (m Mapping) Can(c Capability) bool {
	return slices.Contains(m.Capabilities, c) || slices.ContainsFunc(StatusFields(), func(f Field) bool { return c == Reports(f) && m.Has(f) })
}
