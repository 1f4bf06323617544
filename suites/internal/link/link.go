// Package link is the RPC channel, over two pipes, between the coordinator and a worker. A spec does all else through the Kubernetes API.
package link

import (
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/results"
)

// Assignment tells a worker which spec to run, and where.
type Assignment struct {
	SpecID string
	// Scenario is what a generated spec is built from, as JSON. It is nil for other specs.
	Scenario   []byte
	Kubeconfig string
	// Namespace is the namespace that the worker creates. It also names the spec's node pool.
	Namespace string
	// SecondNamespace is "" unless the spec has asked for one.
	SecondNamespace string
	Fleet           string
	// HistoryFile and LogFile are the paths that the worker writes the history and the spec's output to.
	HistoryFile, LogFile string
	// ReactionTime is the subject's reaction time as the canary measured it.
	ReactionTime time.Duration
	// MinQuietWait is the NeedsQuietWait of the spec's previous run, or 0.
	MinQuietWait time.Duration
	// PollingPeriod is the longest that the subject waits before it looks for changes. It is 0 for one that watches.
	PollingPeriod time.Duration
	// OwnCopy is true if a copy of the subject has just been started for this spec alone.
	OwnCopy bool
	// LeaveObjects spares the spec the removal of all but its nodes, since no subject will see them again.
	LeaveObjects bool
	// RealNodes names the real nodes that are leased to the spec.
	RealNodes []string
	// ExistingCluster is true on an existing cluster. There is no tap, and the spec must touch only its own objects.
	ExistingCluster bool
	Workload        workload.Mapping
	// Scope is copied into the history.
	Scope *history.Scope
	// Debug disables the subject's timeouts, and makes a failed spec keep its objects.
	Debug bool
	// ObjectsFile is the path that a failed spec dumps its objects to under Debug.
	ObjectsFile string
	// Secrets holds the coordinator's secrets, which the worker must mask in its files too.
	Secrets []secret.Pattern
}

// Namespaces returns the one or two namespaces of the spec.
func (a Assignment) Namespaces() []string {
	if a.SecondNamespace == "" {
		return []string{a.Namespace}
	}
	return []string{a.Namespace, a.SecondNamespace}
}

// Result describes how a worker's spec ended.
type Result struct {
	Outcome  results.Outcome
	Observed string
	Reason   string
	Nodes    results.Nodes
	Evidence []results.Evidence
	Timeline []results.Moment
	// ReactionTime is the subject's reaction time as last measured.
	ReactionTime time.Duration
	// NeedsQuietWait is set if the spec ended in an error since a wait in its quiet period was too short. It is how long that should have been.
	NeedsQuietWait time.Duration
	// TooLate is true if the spec ended in an error since the machine was too slow for it to judge the subject.
	TooLate bool
	// Unresponsive is true if the subject didn't reconcile a plain DaemonSet, so that other specs would fail on it too. Stalled is true
	// as well if it didn't answer at all, which a restart may cure.
	Unresponsive, Stalled bool
	// Runaway is true if the subject has created pods without end.
	Runaway bool
	// Lacks is the capabilities that the subject has turned out not to have, and Unchecked the fields that the spec had to leave out.
	Lacks     []workload.Capability
	Unchecked []string
	// InvalidProfile is true if the subject's profile caused the error.
	InvalidProfile bool
	// Disrupted is true if the spec has disrupted the whole subject.
	Disrupted bool
	// Symptoms repeats the Evidence of a generated spec, with the details that shrinking needs.
	Symptoms []Symptom
	// Remarks describes what the subject did in a generated spec that is allowed, but that a user would want to know.
	Remarks []string
}

// Symptom is a guarantee that was broken during a generated spec.
type Symptom struct {
	// Guarantee is "" if the subject stopped working.
	Guarantee string
	// MissedWakeUp is true if a forced resync fixed the symptom.
	MissedWakeUp bool
	// Steps is how many of the scenario's steps had begun.
	Steps    int
	Evidence results.Evidence
}
