package workload

import (
	"fmt"
	"slices"
	"strings"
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

// Watches is not listed either: a subject has it if it watches the resources whose events a spec delays or drops.
const Watches Capability = "watches"

// Capabilities returns the capabilities that a profile can list.
func Capabilities() []Capability {
	return []Capability{Budget, OnDelete, Surge, MinReady, ControllerRevisions, Adoption, Kubectl}
}

// Reports returns the capability of having a status field. A subject has it if its mapping has the field.
func Reports(f Field) Capability { return Capability(f.DefaultPath()) }

// fields returns the fields without which a workload can't have the capability.
func (c Capability) fields() []Field {
	reported := slices.DeleteFunc(StatusFields(), func(f Field) bool { return c != Reports(f) })
	return append(reported, map[Capability][]Field{
		Budget:              {MaxUnavailable},
		OnDelete:            {Strategy},
		Surge:               {MaxSurge},
		MinReady:            {MinReadySeconds, Available},
		ControllerRevisions: {RevisionHistoryLimit},
		Adoption:            {Selector},
	}[c]...)
}

// CheckCapability returns an error if the workload can't have a capability.
func (m Mapping) CheckCapability(c Capability) error {
	for _, f := range c.fields() {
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

// Lacks returns those of the capabilities that the subject doesn't have.
func (m Mapping) Lacks(capabilities ...Capability) []Capability {
	return slices.DeleteFunc(slices.Clone(capabilities), m.HasCapability)
}

// ExplainLack says which capabilities the subject lacks, and which keys of its profile would claim them.
func (m Mapping) ExplainLack(lacking ...Capability) string {
	var names, keys []string
	for _, c := range lacking {
		names, keys = append(names, string(c)), append(keys, m.keysFor(c)...)
	}
	return fmt.Sprintf("the subject lacks the capability %s; its profile would need %s", strings.Join(names, " and "), strings.Join(keys, ", "))
}

func (m Mapping) keysFor(c Capability) (keys []string) {
	for _, f := range c.fields() {
		switch {
		case m.Has(f):
		case slices.Contains(SpecFields(), f):
			keys = append(keys, "workload.fields."+string(f))
		default:
			keys = append(keys, "workload.status."+string(f))
		}
	}
	switch {
	case c == LeaderElection:
		return []string{"leaderElection"}
	case c == Kubectl && !m.Native():
		return []string{"apps/v1's DaemonSet as its workload"}
	case (c == Adoption || c == ControllerRevisions) && m.Through != nil:
		return append(keys, "no workload.through")
	case len(keys) == 0:
		return []string{string(c) + " under capabilities"}
	}
	return keys
}
