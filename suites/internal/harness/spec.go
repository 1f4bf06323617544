// Package harness is the API that specs are written with. It gives each spec a namespace and a pool of nodes, records
// what the spec does to them, and provides waits that follow watch events. See docs/writing-a-spec.md.
package harness

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// Spec declares one promised behaviour.
type Spec struct {
	// ID is "area/name", and never changes once released.
	ID    string
	Level results.Level
	// Promise says in one sentence what the subject must do.
	Promise string
	// Source is the page of documentation, the API field or the upstream issue that makes the promise.
	Source string
	// About lists the invariants that the promise restates. A known deviation or the advisory level excuses the spec's
	// own assertion and these invariants. Any other invariant that is broken in the spec's history fails the run.
	About []invariants.Guarantee
	// Behaviours lists the behaviours that an observed spec allows.
	Behaviours []string
	Phase      Phase
	// ExtraTimeout is added to the timeout of every wait for the subject. It is the longest delay that the subject or the
	// cluster may legitimately take before it acts, such as minReadySeconds or a back-off.
	ExtraTimeout time.Duration
	// RealNodes is how many real nodes the spec gets on a cluster that has them. They are the first nodes that it creates
	// without a script. It must be 0 if the spec deletes a node, needs a quiet period or makes a daemon pod finish.
	RealNodes int
	// Needs names a feature that an existing cluster lacks, so that the spec is skipped there.
	Needs Need
	// Requires lists the capabilities without which the spec is unsupported.
	Requires []workload.Capability
	// Concerns lists the settings, beyond those in Requires, without which a DaemonSet can't be hurt by a failure of the spec.
	Concerns []Setting
	// Checks lists the fields of the status that the spec checks one by one. It leaves out those that the workload lacks, and is
	// unsupported if that is all of them.
	Checks []workload.Field
	// Gate is a feature gate that is set for the spec. Without that gate in the release, the spec is unsupported.
	Gate Gate
	// SecondNamespace gives the spec a second namespace, and a subject that sees both.
	SecondNamespace bool
	// RestartsAPIServer marks a Disruptive spec that no copy of the subject can keep apart from the others.
	RestartsAPIServer bool
	// Slow marks a spec that takes minutes, and runs only with --slow.
	Slow bool
	// Generated marks a spec that is built from a scenario. It declares no Needs, and its faults need not be hit.
	Generated bool
	// Scenario is the text that a Generated spec is built from.
	Scenario []byte
	// Custom marks a Generated spec that is one of the user's own. It keeps its timeline even if it passes.
	Custom bool
	// Waives names the invariants that a Generated spec is not judged by.
	Waives []string
	Run    func(*T)
}

// Gate is the setting of a feature gate of Kubernetes. A spec that has one must need SubjectProcess.
type Gate struct {
	Name    string
	Enabled bool
	// ControlPlane is true if the API server and the scheduler need the setting too, and not only the subject.
	ControlPlane bool
}

// Need is a feature that only clusters started by rollcall have. Its value completes the sentence "it needs".
type Need string

// The values of Spec.Needs.
const (
	Tap Need = "the tap"
	// SubjectProcess includes the tap.
	SubjectProcess Need = "to start and stop the subject or its API server"
	// NoNodeControllers is for a spec whose changes those controllers would undo, or whose work they would do for the subject.
	NoNodeControllers Need = "pod GC, taint eviction and the node lifecycle controller to be off"
	WholeCluster      Need = "every node of the cluster"
	ClusterObjects    Need = "to create cluster-scoped objects"
	// OwnCluster is for a spec that needs more rights than a run asks for, or that could harm a cluster that others use.
	OwnCluster Need = "a cluster that rollcall has started"
)

// Phase says which other specs may share the subject with a spec. Unless it is Parallel or Serial, the spec gets a copy of the subject
// that sees nothing else, and waits for no other. The comments below say what happens if the subject can't run twice.
type Phase int

// The values of Spec.Phase.
const (
	// Parallel specs run at the same time as other specs.
	Parallel Phase = iota
	// Quiet specs set up in parallel, and run one at a time from their call of BeginQuietPeriod on.
	Quiet
	// SharedQuiet specs are Quiet specs that share one quiet period. That suits specs that wait for a timer of the subject,
	// seconds after their last change: the other specs' changes come too early to hide a timer that was never set.
	SharedQuiet
	// Serial specs have the cluster to themselves: no other spec's node exists.
	Serial
	// Disruptive specs disrupt the whole subject. They run last, one at a time.
	Disruptive
)

// Canary returns the spec that runs before all others. It proves that the subject reconciles at all, and measures its reaction time
// and its polling period.
func Canary() Spec {
	return Spec{
		ID:      "canary",
		Phase:   Serial,
		Promise: "A new DaemonSet gets a pod.",
		Run: func(t *T) {
			t.waitForSentinelPod() // The first wait includes the subject's start-up, so it isn't measured.
			began := time.Now()
			t.waitForSentinelPod()
			t.progress.reactionTime = time.Since(began)
			if t.assignment.Debug {
				t.progress.reactionTime = min(t.progress.reactionTime, timeouts.MaxDebugReaction)
			}
			t.must(t.coordinator.MeasurePolling(), "measuring how often the subject polls")
		},
	}
}

// isCanary reports whether the spec is the canary, which is the only spec without a level.
func (s *Spec) isCanary() bool { return s.Level == "" }

// Lacks returns the capabilities for whose lack the spec is unsupported.
func (s *Spec) Lacks(m workload.Mapping) []workload.Capability {
	if slices.ContainsFunc(s.Checks, m.Has) {
		return m.Lacks(s.Requires...)
	}
	return m.Lacks(slices.Concat(s.Requires, lists.Map(s.Checks, workload.Reports))...)
}

// Features returns the names of the features that the spec counts towards.
func (s *Spec) Features() []string {
	switch {
	case s.Custom:
		return []string{results.CustomFeature}
	case len(s.Requires) > 0:
		return lists.Map(s.Requires, func(c workload.Capability) string { return string(c) })
	case s.Level == results.Core:
		return []string{results.CoreFeature}
	}
	return []string{results.ExtendedFeature}
}

// mustRequire aborts a spec that uses capabilities without listing them in Requires: it would fail a subject that never claimed them.
// What a scenario's patch uses shows only now.
func (t *T) mustRequire(capabilities ...workload.Capability) {
	if lacking := t.assignment.Workload.Lacks(capabilities...); t.spec.Generated && len(lacking) > 0 {
		t.verdict.Lacks = lacking
		t.Unsupportedf("%s", t.assignment.Workload.ExplainLack(lacking...))
	}
	for _, capability := range capabilities {
		if !slices.Contains(t.spec.Requires, capability) && !t.spec.Generated {
			t.Abortf("the spec must declare that it requires %s", capability)
		}
	}
}

// mustNeed aborts the spec unless its Needs is one of the given values.
func (t *T) mustNeed(anyOf ...Need) {
	if !slices.Contains(anyOf, t.spec.Needs) && !t.spec.Generated {
		t.Abortf("the spec must declare that it needs %s", anyOf[0])
	}
}

// capabilitiesUsedBy returns the optional capabilities that a DaemonSet's update strategy and minReadySeconds rely on.
func capabilitiesUsedBy(ds *appsv1.DaemonSet) (used []workload.Capability) {
	rolling := ds.Spec.UpdateStrategy.RollingUpdate
	switch {
	case ds.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		used = append(used, workload.OnDelete)
	case daemonset.Surges(ds):
		used = append(used, workload.Surge)
	case rolling != nil && rolling.MaxUnavailable != nil && rolling.MaxUnavailable.String() != "1":
		used = append(used, workload.Budget)
	}
	if ds.Spec.MinReadySeconds > 0 {
		used = append(used, workload.MinReady)
	}
	return used
}
