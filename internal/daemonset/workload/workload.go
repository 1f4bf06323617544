// Package workload maps a subject's own kind of DaemonSet to apps/v1's, in whose terms specs, invariants and histories are written.
package workload

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Field is a field of apps/v1's DaemonSet, by the name that profiles use.
type Field string

// The fields of the spec.
const (
	Template             Field = "template"
	Selector             Field = "selector"
	Strategy             Field = "strategy"
	MaxUnavailable       Field = "maxUnavailable"
	MaxSurge             Field = "maxSurge"
	MinReadySeconds      Field = "minReadySeconds"
	RevisionHistoryLimit Field = "revisionHistoryLimit"
)

// The fields of the status.
const (
	Desired            Field = "desiredNumberScheduled"
	Current            Field = "currentNumberScheduled"
	Updated            Field = "updatedNumberScheduled"
	Ready              Field = "numberReady"
	Available          Field = "numberAvailable"
	Unavailable        Field = "numberUnavailable"
	Misscheduled       Field = "numberMisscheduled"
	ObservedGeneration Field = "observedGeneration"
	CollisionCount     Field = "collisionCount"
	Conditions         Field = "conditions"
)

// SpecFields returns the fields of the spec.
func SpecFields() []Field {
	return []Field{Template, Selector, Strategy, MaxUnavailable, MaxSurge, MinReadySeconds, RevisionHistoryLimit}
}

// StatusFields returns the fields of the status.
func StatusFields() []Field {
	return []Field{Desired, Current, Updated, Ready, Available, Unavailable, Misscheduled, ObservedGeneration, CollisionCount, Conditions}
}

var allFields = slices.Concat(SpecFields(), StatusFields())

// In reports whether the field is among the names, such as those that Mapping.Unreported returns.
func (f Field) In(names []string) bool { return slices.Contains(names, string(f)) }

// DefaultPath returns the field's path in apps/v1.
func (f Field) DefaultPath() Path {
	switch {
	case f == Strategy:
		return "spec.updateStrategy.type"
	case f == MaxUnavailable || f == MaxSurge:
		return Path("spec.updateStrategy.rollingUpdate." + f)
	case slices.Contains(SpecFields(), f):
		return Path("spec." + f)
	}
	return Path("status." + f)
}

// Path locates a field by keys with dots between them. It is empty for a field that the workload lacks.
type Path string

func (p Path) keys() []string { return strings.Split(string(p), ".") }

// Kind is a kind of object, and the resource that serves it.
type Kind struct{ Group, Version, Kind, Resource string }

// GVK returns the kind as objects name it.
func (k Kind) GVK() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: k.Group, Version: k.Version, Kind: k.Kind}
}

// GVR returns the kind as requests name it.
func (k Kind) GVR() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: k.Group, Version: k.Version, Resource: k.Resource}
}

func (k Kind) String() string { return k.GVK().GroupVersion().String() + " " + k.Kind }

// ResolveResource looks the kind up and sets its Resource. A kind that is not namespaced is an error.
func (k *Kind) ResolveResource(mapper meta.RESTMapper) error {
	mapping, err := mapper.RESTMapping(k.GVK().GroupKind(), k.Version)
	if err != nil {
		return err
	}
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return usage.Errorf("%v has no namespace", k)
	}
	k.Resource = mapping.Resource.Resource
	return nil
}

// Mapping describes a subject's workload in terms of apps/v1's DaemonSet.
type Mapping struct {
	Kind Kind
	// Through is the kind that the workload owns and that in turn owns the pods, if there is one.
	Through *Kind
	// Moved has the fields whose path differs from that in apps/v1.
	Moved map[Field]Path
	// Base is the JSON that each workload starts from.
	Base []byte
	// Capabilities is what the subject promises.
	Capabilities []Capability
}

// AppsV1 returns the mapping of Kubernetes' own DaemonSet, with all its capabilities.
func AppsV1() Mapping {
	m := Mapping{Kind: Kind{"apps", "v1", "DaemonSet", "daemonsets"}}
	m.Capabilities = m.PossibleCapabilities()
	return m
}

// Native reports whether the workload is apps/v1's DaemonSet.
func (m Mapping) Native() bool { return m.Kind.Group == "apps" && m.Kind.Kind == "DaemonSet" }

// Path returns the path of a field in the workload.
func (m Mapping) Path(f Field) Path {
	if path, moved := m.Moved[f]; moved {
		return path
	}
	return f.DefaultPath()
}

// Has reports whether the workload has a field.
func (m Mapping) Has(f Field) bool { return m.Path(f) != "" }

// Unreported lists the fields of the status that the workload lacks.
func (m Mapping) Unreported() (names []string) {
	for _, f := range StatusFields() {
		if !m.Has(f) {
			names = append(names, string(f))
		}
	}
	return names
}
