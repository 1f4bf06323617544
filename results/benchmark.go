package results

import (
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/sys/stats"
)

// Benchmark is the samples of one metric.
type Benchmark struct {
	Scenario string `json:"scenario"`
	Variant  string `json:"variant"`
	Nodes    int    `json:"nodes"`
	Metric   string `json:"metric"`
	// Part names the DaemonSet, the kind of request or the process, for a metric that breaks another down.
	Part string `json:"part,omitempty"`
	// Unit is "s", "B", "count" or "ratio".
	Unit string `json:"unit"`
	// Samples has one value for each repeat, unless Repeats is set.
	Samples []float64 `json:"samples"`
	// Repeats is set for a distribution, which has a sample for each event or node. It has each repeat's number of samples.
	Repeats []int `json:"repeats,omitempty"`
	// AtLeast has the indexes of the samples that are lower bounds, because rollcall timed out before the operation ended.
	AtLeast []int `json:"atLeast,omitempty"`
	// Unavailable says why there are no samples.
	Unavailable string `json:"unavailable,omitempty"`
	// InvalidReasons names what the subject got wrong or left undone while it was measured. An invalid measurement is never an improvement.
	InvalidReasons []string `json:"flaws,omitempty"`
	// InvalidRepeats is how many repeats were invalid.
	InvalidRepeats int `json:"flawedRepeats,omitempty"`
	// HigherIsBetter is false for a cost.
	HigherIsBetter bool `json:"higherIsBetter,omitempty"`
	// Informative marks a metric that describes the harness or the set-up, or follows from others. Comparisons ignore it.
	Informative bool `json:"informative,omitempty"`
	// Floor is the value below which samples can't be told apart. Comparisons raise them to it.
	Floor float64 `json:"floor,omitempty"`
	// Method counts the changes to what the variant does. Measurements by different methods aren't compared.
	Method int `json:"method,omitempty"`
}

// Series returns the samples, for statistics.
func (b *Benchmark) Series() stats.Series {
	return stats.Series{Samples: b.Samples, Repeats: b.Repeats, AtLeast: b.AtLeast}
}

// Quantiles returns the quantiles by which the metric is shown: several for a distribution, and otherwise the median, with no name.
func (b *Benchmark) Quantiles() []stats.Percentile {
	if len(b.Repeats) == 0 {
		return []stats.Percentile{{Q: 0.5}}
	}
	return stats.Percentiles()
}

// Trial is one repeat of one variant at one size.
type Trial struct {
	Scenario string `json:"scenario"`
	Variant  string `json:"variant"`
	Nodes    int    `json:"nodes"`
	// Repeat counts from 1.
	Repeat int `json:"repeat"`
	// Seconds includes the set-up.
	Seconds float64 `json:"seconds"`
	// Skipped says why the trial could not be run.
	Skipped string `json:"skipped,omitempty"`
	// ClusterFailed marks a trial skipped because the cluster didn't schedule or start pods that fit. The run goes on, with no verdict.
	ClusterFailed bool `json:"clusterFailed,omitempty"`
	// Pending is the workload's pods that could not be scheduled when the trial ended.
	Pending []Pending `json:"pending,omitempty"`
	// Bottleneck names the busiest process, or is "none" if nothing was short of CPU, or "unknown".
	Bottleneck string   `json:"bottleneck,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
	// Evidence is the first violation of each invariant.
	Evidence []Evidence `json:"evidence,omitempty"`
	Rollouts []Rollout  `json:"rollouts,omitempty"`
	// History is the path of the trial's history inside the run's folder.
	History string `json:"history,omitempty"`
}

// Name is the path, under the run's logs and histories, with which the names of the trial's files begin.
func (t Trial) Name() string {
	return fmt.Sprintf("%s/%s-%d-%d", t.Scenario, t.Variant, t.Nodes, t.Repeat)
}

// Title names the trial for a reader.
func (t Trial) Title() string {
	return fmt.Sprintf("%s/%s, %d nodes, repeat %d", t.Scenario, t.Variant, t.Nodes, t.Repeat)
}

// CPUProfileSuffix ends the name of the subject's CPU profile in a trial, under --pprof.
const CPUProfileSuffix = "-cpu.pprof"

// Pending is the pods of one DaemonSet that can't be scheduled for one reason.
type Pending struct {
	DaemonSet string `json:"daemonSet"`
	// Reason is in kube-scheduler's words.
	Reason string `json:"reason"`
	// Pods includes those that the subject doesn't create, because they wouldn't be scheduled.
	Pods int `json:"pods"`
}

// String describes the pending pods in a sentence.
func (p Pending) String() string {
	if p.Pods == 1 {
		return fmt.Sprintf("1 pod of %s stays Pending: %s", p.DaemonSet, p.Reason)
	}
	return fmt.Sprintf("%d pods of %s stay Pending: %s", p.Pods, p.DaemonSet, p.Reason)
}

// Rollout is the progress of one DaemonSet's update over time.
type Rollout struct {
	DaemonSet string `json:"daemonSet"`
	Nodes     int    `json:"nodes"`
	// Budget is how many nodes may be unavailable.
	Budget int            `json:"budget"`
	Steps  []RolloutState `json:"steps"`
}

// Downsample reduces the steps to at most 200, and keeps the peaks of unavailability.
func (r *Rollout) Downsample() {
	var kept []RolloutState
	for chunk := range slices.Chunk(r.Steps, len(r.Steps)/200+1) {
		last := chunk[len(chunk)-1]
		last.Unavailable = slices.MaxFunc(chunk, func(a, b RolloutState) int { return a.Unavailable - b.Unavailable }).Unavailable
		kept = append(kept, last)
	}
	r.Steps = kept
}

// RolloutState counts a rollout's nodes at one moment. Availability goes by the true time, not by the nodes' clocks.
type RolloutState struct {
	Seconds float64 `json:"seconds"`
	// Updated nodes have a Ready pod of the new template, and no other.
	Updated int `json:"updated"`
	// Unavailable is the peak number of unavailable nodes since the previous state.
	Unavailable int `json:"unavailable"`
}

// Growth says that over a sweep a metric was about proportional to the number of nodes to the power of Exponent.
type Growth struct {
	Scenario string  `json:"scenario"`
	Variant  string  `json:"variant"`
	Metric   string  `json:"metric"`
	Exponent float64 `json:"exponent"`
}

// BenchSettings is every choice for benchmarks that could change a measurement.
type BenchSettings struct {
	// Variants lists each as SCENARIO/VARIANT.
	Variants []string `json:"variants"`
	Nodes    []int    `json:"nodes"`
	Repeat   int      `json:"repeat"`
	Events   int      `json:"events"`
	// ChurnSeconds is how long the churn scenario lasted, if it ran.
	ChurnSeconds float64 `json:"churnSeconds,omitempty"`
	// Scheduler is true if the real kube-scheduler bound all pods.
	Scheduler bool `json:"scheduler"`
	Tap       bool `json:"tap"`
	Pprof     bool `json:"pprof"`
	// SubjectQPS is the limit that the user chose, or 0.
	SubjectQPS int `json:"subjectQPS,omitempty"`
	// FleetShards is 0 for a fleet on rollcall's machine.
	FleetShards int `json:"fleetShards"`
	// Workload and NodeMix are checksums of what was taken from the user's files, and DaemonSets names the workload's.
	Workload   string   `json:"workload,omitempty"`
	DaemonSets []string `json:"daemonSets,omitempty"`
	NodeMix    string   `json:"nodeMix,omitempty"`
	// Environment is the Go runtime's settings that the subject inherited, as NAME=VALUE.
	Environment []string `json:"environment,omitempty"`
}
