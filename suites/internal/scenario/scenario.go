// Package scenario defines the scenarios of rollcall explore: short sequences of changes to a few nodes, a DaemonSet and its neighbour.
// It parses, prints, generates and shrinks them, and needs no cluster. docs/explore.md describes the file format.
package scenario

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Scenario is the content of a scenario file. The nodes are created first, then the DaemonSet, and then the steps are taken.
type Scenario struct {
	Schema        string `json:"$schema"`
	FormatVersion int    `json:"formatVersion"`
	// Promise says what a scenario that runs as a spec shows. Waive names the invariants that don't apply to it.
	Promise string           `json:"promise"`
	Waive   []string         `json:"waive"`
	Finding *RecordedFailure `json:"finding"`
	Nodes   int              `json:"nodes"`
	// Alone gives the scenario a subject of its own, so that no other scenario's events can hide a missed wake-up.
	Alone     bool     `json:"alone"`
	DaemonSet Settings `json:"daemonSet"`
	Steps     []Step   `json:"steps"`
}

// RecordedFailure records how a subject was seen to fail in a scenario.
type RecordedFailure struct {
	Guarantee string `json:"guarantee"`
	// MissedWakeUp says that a forced resync fixed the failure.
	MissedWakeUp bool   `json:"missedWakeUp"`
	Message      string `json:"message"`
	Subject      string `json:"subject"`
	Reproduced   string `json:"reproduced"`
}

// Settings is a change to the DaemonSet. A field that is zero keeps its previous value.
type Settings struct {
	Pods     string `json:"pods"`
	Select   string `json:"select"`
	Tolerate string `json:"tolerate"`

	MaxUnavailable  string `json:"maxUnavailable"`
	MaxSurge        string `json:"maxSurge"`
	OnDelete        bool   `json:"onDelete"`
	MinReadySeconds *int   `json:"minReadySeconds"`
	HistoryLimit    *int   `json:"revisionHistoryLimit"`
}

// Step is one change. A step that finds nothing to change has no effect.
type Step struct {
	Do Kind `json:"do"`
	// Node counts from 1. A step that acts on a pod takes the newest live pod of that node.
	Node int `json:"node"`
	Settings
	Effect string `json:"effect"`
	Offset string `json:"offset"`
	How    string `json:"how"`
	Write  string `json:"write"`
	Times  int    `json:"times"`
	Lasts  string `json:"lasts"`
	Of     string `json:"of"`
	In     string `json:"in"`
	PodGC  string `json:"podGC"`
	// Patch is a JSON merge patch for the workload in its own shape.
	Patch *json.RawMessage `json:"patch"`
	// Nodes, Field and Value say what a step expects.
	Nodes *[]int `json:"nodes"`
	Field string `json:"field"`
	Value string `json:"value"`
	When  Timing `json:"when"`
}

// Timing says what a step waits for after the previous step.
type Timing string

// The values of Step.When. Now waits for nothing.
const (
	// Quiet waits for a steady state, and judges it.
	Quiet Timing = ""
	// Busy waits only for the subject's first reaction.
	Busy Timing = "busy"
	Now  Timing = "now"
)

// Kind is what a step does.
type Kind string

// The kinds of step.
const (
	AddNode      Kind = "add-node"
	RemoveNode   Kind = "remove-node"
	Label        Kind = "label"
	Unlabel      Kind = "unlabel"
	Relabel      Kind = "relabel"
	Taint        Kind = "taint"
	Untaint      Kind = "untaint"
	Cordon       Kind = "cordon"
	Uncordon     Kind = "uncordon"
	NotReady     Kind = "not-ready"
	StopKubelet  Kind = "stop-kubelet"
	StartKubelet Kind = "start-kubelet"
	Clock        Kind = "clock"
	FillNode     Kind = "fill-node"
	FreeNode     Kind = "free-node"
	CollectPods  Kind = "collect-pods"

	Roll     Kind = "roll"
	RollBack Kind = "roll-back"
	Restart  Kind = "restart"
	Strategy Kind = "strategy"
	Touch    Kind = "touch"
	Recreate Kind = "recreate"

	AddCondition Kind = "add-condition"
	Patch        Kind = "patch"

	ExpectPods      Kind = "expect-pods"
	ExpectUntouched Kind = "expect-untouched"
	ExpectStatus    Kind = "expect-status"

	DeletePod   Kind = "delete-pod"
	FailPod     Kind = "fail-pod"
	FinishPod   Kind = "finish-pod"
	BreakPod    Kind = "break-pod"
	CrashPod    Kind = "crash-pod"
	HealPod     Kind = "heal-pod"
	LingerPod   Kind = "linger-pod"
	HoldPod     Kind = "hold-pod"
	ReleasePods Kind = "release-pods"
	CopyPod     Kind = "copy-pod"
	DisownPod   Kind = "disown-pod"
	ForeignPod  Kind = "foreign-pod"
	StrayPod    Kind = "stray-pod"

	AddNeighbour    Kind = "add-neighbour"
	RollNeighbour   Kind = "roll-neighbour"
	RemoveNeighbour Kind = "remove-neighbour"

	Fault          Kind = "fault"
	DelayWatch     Kind = "delay-watch"
	CloseWatch     Kind = "close-watch"
	ExpireWatch    Kind = "expire-watch"
	RestartSubject Kind = "restart-subject"
)

// OtherNamespace is the value of Step.In for the scenario's second namespace.
const OtherNamespace = "other-namespace"

// Duration returns how long a fault lasts at least, and 0 for any other step.
func (s Step) Duration() time.Duration {
	duration, _ := time.ParseDuration(s.Lasts) // An empty text gives 0.
	return duration
}

// NeedsSecondNamespace reports whether a step puts something into another namespace.
func (s *Scenario) NeedsSecondNamespace() bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Do == StrayPod || step.In == OtherNamespace })
}

// ClockOffset returns the offset of a clock step, and 0 for any other step.
func (s Step) ClockOffset() time.Duration {
	offset, _ := time.ParseDuration(s.Offset) // An empty offset gives 0.
	return offset
}

// DisruptsSubject reports whether the step acts on the subject's watches or its process, which would disturb other scenarios.
func (s Step) DisruptsSubject() bool {
	return slices.Contains([]Kind{DelayWatch, CloseWatch, ExpireWatch, RestartSubject}, s.Do)
}

// Expects reports whether the step is an expectation, and changes nothing.
func (s Step) Expects() bool {
	return slices.Contains([]Kind{ExpectPods, ExpectUntouched, ExpectStatus}, s.Do)
}

// StatusField returns the field of apps/v1's status that an expect-status step names, or "" if it gives a path.
func (s Step) StatusField() workload.Field {
	if field := workload.Field(s.Field); slices.Contains(workload.StatusFields(), field) {
		return field
	}
	return ""
}

// NeedsOwnSubject reports whether the scenario needs a subject of its own.
func (s *Scenario) NeedsOwnSubject() bool {
	return s.Alone || slices.ContainsFunc(s.Steps, Step.DisruptsSubject)
}

// Trigger returns the kind of the last step, or "create" if there are no steps.
func (s *Scenario) Trigger() Kind {
	if len(s.Steps) == 0 {
		return "create"
	}
	return s.Steps[len(s.Steps)-1].Do
}

var reportsConditions = workload.Reports(workload.Conditions)

// allSteps returns the steps, preceded by a step of no kind that holds the DaemonSet's initial settings.
func (s *Scenario) allSteps() []Step { return append([]Step{{Settings: s.DaemonSet}}, s.Steps...) }

// Requires returns the capabilities that a subject needs for the scenario.
func (s *Scenario) Requires() []workload.Capability {
	var needed []workload.Capability
	for _, step := range s.allSteps() {
		for capability, uses := range map[workload.Capability]bool{
			workload.Budget:              step.MaxUnavailable != "",
			workload.Surge:               step.MaxSurge != "",
			workload.OnDelete:            step.OnDelete,
			workload.MinReady:            step.MinReadySeconds != nil,
			workload.ControllerRevisions: step.HistoryLimit != nil || step.Write == "revision",
			workload.Adoption:            step.Do == DisownPod || step.How == "orphan",
			reportsConditions:            step.Do == AddCondition,
		} {
			if uses {
				needed = append(needed, capability)
			}
		}
		if field := step.StatusField(); field != "" {
			needed = append(needed, workload.Reports(field))
		}
	}
	return lists.SortedUnion(needed)
}

// Features returns sorted labels for what a scenario uses, regardless of order and amounts: "taint", "taint:NoSchedule", "surge".
func (s *Scenario) Features() []string {
	var all []string
	var settings Settings
	templates := 1
	for _, step := range s.allSteps() {
		if slices.Contains([]Kind{Roll, RollBack, Restart, Recreate}, step.Do) {
			templates++
		}
		settings = settings.merged(step.Settings)
		name := string(step.Do)
		all = append(all, name)
		for _, detail := range []string{step.Of, step.Write, step.Effect, step.How, step.In} {
			if detail != "" {
				name += ":" + detail
				all = append(all, name)
			}
		}
		for feature, has := range map[string]bool{
			"clock:ahead": step.ClockOffset() > 0, "clock:behind": step.ClockOffset() < 0, "surge": step.MaxSurge != "", "on-delete": step.OnDelete,
			"min-ready": step.MinReadySeconds != nil, "history-limit": step.HistoryLimit != nil, "third-template": templates > 2,
			"recreate:early": step.Do == Recreate && step.When != Quiet, "recreate:changed": step.Do == Recreate && step.Settings != Settings{},
			"lasting-fault": step.Lasts != "", "late-pod-gc": step.PodGC == "late",
			"pods:" + step.Pods: true, "select:" + step.Select: true, "tolerate:" + step.Tolerate: true,
		} {
			if has {
				all = append(all, feature)
			}
		}
	}
	if settings.MaxSurge != "" {
		all = append(all, "surge:to-the-end")
	}
	return slices.DeleteFunc(lists.SortedUnion(all), func(feature string) bool { return feature == "" || strings.HasSuffix(feature, ":") })
}

// Clone returns a copy whose fields and steps can be changed. The values behind pointers are shared, and must not be changed.
func (s *Scenario) Clone() *Scenario {
	clone := *s
	clone.Steps = slices.Clone(s.Steps)
	return &clone
}
