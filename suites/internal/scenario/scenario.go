// Package scenario is a short story of changes to a few nodes and one DaemonSet: its file, how to make one up, and
// how to make one shorter. It knows no cluster.
package scenario

import (
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Scenario is the content of a file. The nodes exist first, then the DaemonSet is created, and then come the steps.
type Scenario struct {
	FormatVersion int      `json:"formatVersion"`
	Finding       *Finding `json:"finding"`
	Nodes         int      `json:"nodes"`
	// Alone keeps all other events from the subject.
	Alone     bool     `json:"alone"`
	DaemonSet Settings `json:"daemonSet"`
	Steps     []Step   `json:"steps"`
}

// Finding is what a scenario has been seen to show.
type Finding struct {
	Guarantee string `json:"guarantee"`
	// WakeUp says that a poke puts it right.
	WakeUp     bool   `json:"missedWakeUp"`
	Message    string `json:"message"`
	Subject    string `json:"subject"`
	Reproduced string `json:"reproduced"`
}

// Settings changes what it names, and leaves the rest as it was.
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
	// Node counts from 1. A step for a pod takes the newest live one of the node.
	Node int `json:"node"`
	Settings
	Effect string `json:"effect"`
	Offset string `json:"offset"`
	How    string `json:"how"`
	Write  string `json:"write"`
	Times  int    `json:"times"`
	Of     string `json:"of"`
	When   Pace   `json:"when"`
}

// Pace is how long a step waits after the one before it.
type Pace string

// The paces.
const (
	// Quiet waits for the state that must be reached, and judges it.
	Quiet Pace = ""
	// Busy waits only for the subject's first reaction.
	Busy Pace = "busy"
	Now  Pace = "now"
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

	Roll     Kind = "roll"
	RollBack Kind = "roll-back"
	Restart  Kind = "restart"
	Strategy Kind = "strategy"
	Touch    Kind = "touch"
	Recreate Kind = "recreate"

	AddCondition Kind = "add-condition"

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

	Fault          Kind = "fault"
	DelayWatch     Kind = "delay-watch"
	CloseWatch     Kind = "close-watch"
	ExpireWatch    Kind = "expire-watch"
	RestartSubject Kind = "restart-subject"
)

// Skew is a clock step's offset.
func (s Step) Skew() time.Duration {
	offset, _ := time.ParseDuration(s.Offset) // Any other step has none.
	return offset
}

// Disturbs reports whether the step acts on the whole subject.
func (s Step) Disturbs() bool {
	return slices.Contains([]Kind{DelayWatch, CloseWatch, ExpireWatch, RestartSubject}, s.Do)
}

// Solo reports whether the scenario needs a subject of its own.
func (s *Scenario) Solo() bool { return s.Alone || slices.ContainsFunc(s.Steps, Step.Disturbs) }

// Trigger is the kind of the last step.
func (s *Scenario) Trigger() Kind {
	if len(s.Steps) == 0 {
		return "create"
	}
	return s.Steps[len(s.Steps)-1].Do
}

var conditions = workload.Reports(workload.Conditions)

// Requires lists what the subject must have promised.
func (s *Scenario) Requires() []workload.Capability {
	var needed []workload.Capability
	for _, step := range append([]Step{{Settings: s.DaemonSet}}, s.Steps...) {
		for capability, uses := range map[workload.Capability]bool{
			workload.Budget:              step.MaxUnavailable != "",
			workload.Surge:               step.MaxSurge != "",
			workload.OnDelete:            step.OnDelete,
			workload.MinReady:            step.MinReadySeconds != nil,
			workload.ControllerRevisions: step.HistoryLimit != nil || step.Write == "revision",
			workload.Adoption:            step.Do == DisownPod || step.How == "orphan",
			conditions:                   step.Do == AddCondition,
		} {
			if uses {
				needed = append(needed, capability)
			}
		}
	}
	slices.Sort(needed)
	return slices.Compact(needed)
}

// Features names what a scenario is made of, without the order and the amounts: "taint", "taint:NoSchedule", "surge".
func (s *Scenario) Features() []string {
	var all []string
	templates, settings := 1, Settings{}
	for _, step := range append([]Step{{Settings: s.DaemonSet}}, s.Steps...) {
		if slices.Contains([]Kind{Roll, RollBack, Restart, Recreate}, step.Do) {
			templates++
		}
		settings = settings.then(step.Settings)
		name := string(step.Do)
		all = append(all, name)
		for _, detail := range []string{step.Of, step.Write, step.Effect, step.How} {
			if detail != "" {
				name += ":" + detail
				all = append(all, name)
			}
		}
		for feature, has := range map[string]bool{
			"clock:ahead": step.Skew() > 0, "clock:behind": step.Skew() < 0, "surge": step.MaxSurge != "", "on-delete": step.OnDelete,
			"min-ready": step.MinReadySeconds != nil, "history-limit": step.HistoryLimit != nil, "recreate:early": step.Do == Recreate && step.When != Quiet,
			"recreate:changed": step.Do == Recreate && step.Settings != Settings{}, "third-template": templates > 2,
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
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(feature string) bool { return feature == "" || strings.HasSuffix(feature, ":") })
}

// Clone shares nothing that is ever changed in place.
func (s *Scenario) Clone() *Scenario {
	clone := *s
	clone.Steps = slices.Clone(s.Steps)
	return &clone
}
