// Package link is the RPC channel between the coordinator and a worker, over two pipes. Everything else that a spec
// does goes through the Kubernetes API.
package link

import (
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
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
	Fleet     string
	// HistoryFile is the path that the worker saves the history to.
	HistoryFile string
	// ReactionTime is the subject's reaction time as the canary measured it.
	ReactionTime time.Duration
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
	// Secrets holds the coordinator's secrets, which the worker must mask in its files too. The link sets it.
	Secrets []secret.Pattern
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
	// Unresponsive is true if the subject didn't reconcile a plain DaemonSet, so that running other specs is pointless.
	Unresponsive bool
	// InvalidProfile is true if the subject's profile caused the error.
	InvalidProfile bool
	// Disrupted is true if the spec has disrupted the whole subject.
	Disrupted bool
	// Symptoms repeats the Evidence of a generated spec, with the details that shrinking needs.
	Symptoms []Symptom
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

// Coordinator is the service that the coordinator provides to one worker.
type Coordinator interface {
	Assignment() (Assignment, error)
	Finish(Result) error
	// AwaitCancel returns nil once the coordinator no longer needs the result.
	AwaitCancel() error
	// TakeRequests removes the subject's requests in the spec's namespace from the tap, and returns them.
	TakeRequests() ([]history.Event, error)
	// AwaitIdle returns once the subject has written nothing for the time idle, or after the timeout.
	AwaitIdle(idle, timeout time.Duration) error
	// BeginQuietPeriod returns once no other spec is active, except the specs that share the quiet period.
	BeginQuietPeriod() error
	// EndQuietPeriod returns once all specs that share the quiet period have ended it.
	EndQuietPeriod() error

	// InjectWriteFault adds a fault for the subject's writes in the spec's namespace.
	InjectWriteFault(tap.WriteFault) error
	// ClearWriteFaults removes the write faults of the spec's namespace.
	ClearWriteFaults() error
	// AwaitFaultHits returns how many writes have hit a fault, once there are n or the timeout has passed.
	AwaitFaultHits(n int, timeout time.Duration) (int, error)

	// InjectWatchFault applies a fault to the subject's watches, and returns their number. Only disruptive specs call it and the
	// methods below.
	InjectWatchFault(tap.WatchFault) (watches int, _ error)
	KillSubject() error
	StartSubject(launch.Replica) error
	// RestartAPIServer restarts the API server, and holds the subject's requests until ResumeTraffic.
	RestartAPIServer() error
	// ResumeTraffic releases the subject's held requests and delayed watches.
	ResumeTraffic() error
}
