package results

// RehearsalFile has a report's Rehearsal on its own.
const RehearsalFile = "rehearsal.json"

// Rehearsal is what a change does to a user's DaemonSets.
type Rehearsal struct {
	FormatVersion int `json:"formatVersion"`
	// Change completes the sentence "rollcall has rehearsed", and is "" for placement alone.
	Change     string               `json:"change,omitempty"`
	Nodes      int                  `json:"nodes"`
	Pools      []Pool               `json:"pools"`
	DaemonSets []RehearsedDaemonSet `json:"daemonSets"`
	// Deviations describes each that one of the DaemonSets lists.
	Deviations []Deviation `json:"deviations"`
	// Assumptions qualify the answer, and Notes say what was changed in the input, or left out of it.
	Assumptions []string `json:"assumptions,omitempty"`
	Notes       []string `json:"notes,omitempty"`
}

// Pool is a group of nodes, before the change.
type Pool struct {
	Name  string `json:"name"`
	Nodes int    `json:"nodes"`
	// CPU, Memory and Pods are the shares of the allocatable amounts, from 0 to 1, that the running daemons request.
	CPU    float64 `json:"cpuShare"`
	Memory float64 `json:"memoryShare"`
	Pods   float64 `json:"podsShare"`
}

// Placement counts a DaemonSet's nodes, after the change.
type Placement struct {
	// Desired nodes should have a pod, Running ones have one that is Ready, and Pending ones have one that can't be scheduled.
	Desired int `json:"desired"`
	Running int `json:"running"`
	Pending int `json:"pending"`
	// PendingBecause has the scheduler's reasons, and LeftOutBecause the selector or the taint that keeps the DaemonSet from other nodes.
	PendingBecause []NodeGroup `json:"pendingBecause,omitempty"`
	LeftOutBecause []NodeGroup `json:"leftOutBecause,omitempty"`
}

// NodeGroup is the nodes that one reason holds for.
type NodeGroup struct {
	Reason string   `json:"reason"`
	Nodes  []string `json:"nodes"`
}

// RehearsedDaemonSet is what a rehearsal found for one DaemonSet.
type RehearsedDaemonSet struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Placement
	// ByPool has an entry for each of the rehearsal's Pools.
	ByPool []Placement `json:"byPool"`
	// Removed counts the pods that the change took from their nodes, and Returned those that came back.
	Removed  int `json:"removed"`
	Returned int `json:"returned"`
	// Lost names the nodes that stay, and end without the daemon that they had. Gained names those that didn't have it before.
	Lost   []string `json:"lost,omitempty"`
	Gained []string `json:"gained,omitempty"`
	// Stranded names the nodes whose daemon runs on, but would not be replaced.
	Stranded []string `json:"stranded,omitempty"`
	// Blocked has the nodes on which the change leaves a pod Pending.
	Blocked []NodeGroup `json:"blocked,omitempty"`
	// EvictedEverySeconds is set if the DaemonSet tolerates a new taint for only that long.
	EvictedEverySeconds float64           `json:"evictedEverySeconds,omitempty"`
	Shutdown            *Shutdown         `json:"shutdown,omitempty"`
	Rollout             *RehearsedRollout `json:"rollout,omitempty"`
	// Deviations has the IDs of the specs that the controller's release fails, and that concern the DaemonSet's settings.
	// PossibleDeviations has those that only one of the nearest measured releases fails.
	Deviations         []string `json:"deviations"`
	PossibleDeviations []string `json:"possibleDeviations,omitempty"`
}

func (ds RehearsedDaemonSet) decide() Decision {
	if len(ds.Lost) > 0 || ds.Rollout != nil && !ds.Rollout.Finished {
		return Gates
	}
	return Held
}

// Shutdown counts a DaemonSet's pods on the nodes of a scale-down.
type Shutdown struct {
	// Graceful pods are evicted and waited for. Unawaited ones are evicted, but the node goes as soon as its other pods have.
	Graceful  int `json:"graceful"`
	Unawaited int `json:"unawaited"`
	// CutOff pods are still running, without a signal, when the node goes.
	CutOff int `json:"cutOff"`
}

// RehearsedRollout is the outcome of a rollout.
type RehearsedRollout struct {
	// Finished is what kubectl rollout status waits for: every desired node has an available pod of the new template.
	Finished bool `json:"finished"`
	// PeakUnavailable is the most desired nodes that had no Ready pod at once.
	PeakUnavailable int `json:"peakUnavailable"`
	// Seconds is the time to the end, or to the last progress.
	Seconds float64 `json:"seconds"`
	Updated int     `json:"updated"`
	// Obstacles is why it doesn't finish.
	Obstacles  []Obstacle  `json:"obstacles,omitempty"`
	Projection *Projection `json:"projection,omitempty"`
	Timeline   Rollout     `json:"timeline"`
}

// Obstacle says what holds a rollout, and what would free it.
type Obstacle struct {
	Holds string `json:"holds"`
	Frees string `json:"frees"`
}

// Projection is a calculated time for a cluster of another size.
type Projection struct {
	Nodes   int     `json:"nodes"`
	Seconds float64 `json:"seconds"`
}

// Deviation is a spec that the controller's release fails.
type Deviation struct {
	Spec     string `json:"spec"`
	Sentence string `json:"sentence"`
	// FixedIn is the first measured release that passes, if any later one does.
	FixedIn string `json:"fixedIn,omitempty"`
	// NeedsSettings is false if it concerns every DaemonSet.
	NeedsSettings bool `json:"needsSettings"`
}
