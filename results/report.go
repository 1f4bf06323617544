// Package results holds what a run found: the report's types, its verdict, and its forms for people and for CI.
package results

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// FormatVersion is the version of report.json that this package writes.
const FormatVersion = 1

// Report is the content of report.json. It holds no credential.
type Report struct {
	FormatVersion int `json:"formatVersion"`
	// Rollcall is the version of rollcall that made the report.
	Rollcall string    `json:"rollcall"`
	Started  time.Time `json:"started"`
	// Seconds leaves out PausedSeconds, for which rollcall was suspended. The work in progress then was run again.
	Seconds       float64 `json:"seconds"`
	PausedSeconds float64 `json:"pausedSeconds,omitempty"`
	// Verdict is derived from the rest; see Judge.
	Verdict  Verdict  `json:"verdict"`
	Subject  Subject  `json:"subject"`
	Cluster  Cluster  `json:"cluster"`
	Machine  Machine  `json:"machine"`
	Settings Settings `json:"settings"`
	// Stop says why the run ended early. It is nil for a run that came to its end.
	Stop *Stop `json:"stop,omitempty"`
	// Evidence is what the subject did wrong outside any spec or trial. All of it gates.
	Evidence []Evidence `json:"evidence,omitempty"`
	// OtherHistories has the paths, inside the run's folder, of the histories in which Evidence was looked for.
	OtherHistories []string `json:"otherHistories,omitempty"`
	// MissingRules is the RBAC rules for whose lack requests of the subject were refused. They don't gate by themselves.
	MissingRules []Rule `json:"missingRules,omitempty"`
	// Features and Causes are derived from the specs; see Derive.
	Features []Feature      `json:"features,omitempty"`
	Causes   []FailureGroup `json:"causes,omitempty"`
	// NotSelected counts the specs that a focus or shard left out of Specs.
	NotSelected int         `json:"notSelected"`
	Specs       []Spec      `json:"specs"`
	Benchmarks  []Benchmark `json:"benchmarks"`
	Trials      []Trial     `json:"trials,omitempty"`
	Growth      []Growth    `json:"growth,omitempty"`
	// Exploration is set if the specs are findings.
	Exploration *Exploration `json:"exploration,omitempty"`
	// Upgrade is set for an upgrade, whose verdicts are the specs.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
	// Notes says what was changed in the user's workload and nodes, or left out of them.
	Notes []string `json:"notes,omitempty"`
	// Rehearsal is set once rollcall rehearse has its answer.
	Rehearsal *Rehearsal `json:"rehearsal,omitempty"`
	// Coverage is set for a run with --cover.
	Coverage *Coverage `json:"coverage,omitempty"`

	// Dir is the run's folder.
	Dir string `json:"-"`
	// PagesDir is the folder that the summary names for report.html, if that is not Dir.
	PagesDir string `json:"-"`
}

// Derive sets the fields that follow from the others.
func (r *Report) Derive() {
	r.Verdict, r.Features, r.Causes = r.Judge(), r.JudgeFeatures(), r.SharedCauses()
}

// The invariants that no history shows.
const (
	// NoDataRace is broken by a report of Go's race detector in the subject's output.
	NoDataRace = "no-data-race"
	// KeepsAnswering is broken by a subject that stops answering, if no single spec makes it do so.
	KeepsAnswering = "keeps-answering"
)

// Rule is one verb on one resource, as RBAC allows it. Namespace is "" if it is needed in all.
type Rule struct {
	Group     string `json:"group"`
	Resource  string `json:"resource"`
	Verb      string `json:"verb"`
	Namespace string `json:"namespace,omitempty"`
}

// String returns the rule as a role has it in YAML.
func (r Rule) String() string {
	text := fmt.Sprintf("{apiGroups: [%q], resources: [%s], verbs: [%s]}", r.Group, r.Resource, r.Verb)
	return text + onlyIf(r.Namespace != "", " in the namespace "+r.Namespace)
}

// AddEvidence adds to the report's own Evidence. It drops duplicates, and keeps at most five entries for each invariant.
func (r *Report) AddEvidence(evidence ...Evidence) {
	const maxPerInvariant = 5
	for _, e := range evidence {
		same := lists.Filter(r.Evidence, func(known Evidence) bool { return known.Invariant == e.Invariant })
		if len(same) < maxPerInvariant && !slices.ContainsFunc(same, func(known Evidence) bool { return known.Message == e.Message }) {
			r.Evidence = append(r.Evidence, e)
		}
	}
}

// Subject is the controller under test.
type Subject struct {
	Name    string `json:"name"`
	Version string `json:"version"`
	// SHA256 is the checksum of the executable that was started, or the ID of the image.
	SHA256 string `json:"sha256"`
	// Args are its arguments, with each $(NAME) as the profile has it.
	Args  []string `json:"args,omitempty"`
	Image string   `json:"image,omitempty"`
	// Release is the release of Kubernetes whose controller it is, with or without changes.
	Release string `json:"release,omitempty"`
	// Source is set if rollcall built the subject from the source of Kubernetes.
	Source *Source `json:"source,omitempty"`
	// Profile is the checksum of its profile's content.
	Profile string `json:"profile,omitempty"`
	// Workload is the API version and kind that it reconciles.
	Workload     string   `json:"workload,omitempty"`
	Capabilities []string `json:"capabilities,omitempty"`
	// ServiceAccount is the account whose rights it had, if it didn't have all.
	ServiceAccount string `json:"serviceAccount,omitempty"`
	// Deviations is the reason for each of its known deviations, by ID, whether or not that spec was selected.
	Deviations map[string]string `json:"knownDeviations,omitempty"`
	// Notes says what a reader must know about how the subject was chosen, built or run, such as a change to its source.
	Notes []string `json:"notes,omitempty"`
}

// Cluster is what the subject ran against.
type Cluster struct {
	Kind string `json:"kind"`
	// Kubernetes is the API server's version.
	Kubernetes string `json:"kubernetes"`
	// APIServerArgs are the arguments that the user has added to the API server's, its feature gates among them.
	APIServerArgs []string `json:"apiServerArgs,omitempty"`
	// NodeImage and Kubelets are a kind cluster's image, and how many of its nodes ran pods.
	NodeImage string `json:"nodeImage,omitempty"`
	Kubelets  int    `json:"kubelets,omitempty"`
	// Unchecked names the invariants that can't be checked on this cluster.
	Unchecked []string `json:"uncheckedInvariants,omitempty"`
}

// Machine is where rollcall ran.
type Machine struct {
	OS          string `json:"os"`
	Arch        string `json:"arch"`
	CPU         string `json:"cpu,omitempty"`
	Cores       int    `json:"cores"`
	MemoryBytes uint64 `json:"memoryBytes"`
}

// Settings is every choice for a run that could change an outcome or a measurement.
type Settings struct {
	Focus string `json:"focus,omitempty"`
	Skip  string `json:"skip,omitempty"`
	Shard string `json:"shard,omitempty"`
	// Specs is the folder of the user's own specs.
	Specs  string `json:"specs,omitempty"`
	Strict bool   `json:"strict"`
	Slow   bool   `json:"slow"`
	// Expect is the behaviour that was pinned for each spec, by ID.
	Expect map[string]string `json:"expect,omitempty"`
	// Debug marks a run without deadlines, which gives no verdict.
	Debug bool `json:"debug,omitempty"`
	// Parallel is the maximum number of specs that ran at once.
	Parallel int `json:"parallel"`
	// SubjectQPS is the rate limit that the subject's API client was given, or 0 if it kept its own.
	SubjectQPS int `json:"subjectQPS"`
	// PollSeconds is the subject's polling period, as stated or measured, which every timeout has allowed for.
	PollSeconds float64 `json:"pollSeconds,omitempty"`
	// Upgrade lists the subjects of an upgrade rehearsal. The report's specs are then the verdicts on each step.
	Upgrade []string `json:"upgrade,omitempty"`
	// Bench is set for a run of benchmarks.
	Bench *BenchSettings `json:"bench,omitempty"`
}

// Cause is why a run ended early.
type Cause string

// The causes.
const (
	// SubjectFailed means that the subject crashed or did not reconcile.
	SubjectFailed Cause = "subject"
	// HarnessFailed means that rollcall or its cluster failed.
	HarnessFailed Cause = "harness"
	Interrupted   Cause = "interrupted"
	// TimedOut and FailedFast are the effects of --timeout and --fail-fast.
	TimedOut   Cause = "timeout"
	FailedFast Cause = "fail-fast"
	// Unfinished is in the report while the run is in progress, and stays if rollcall is killed.
	Unfinished Cause = "unfinished"
)

// Stop is an early end of a run.
type Stop struct {
	Cause   Cause  `json:"cause"`
	Message string `json:"message"`
	// Log is the last lines of the process that failed.
	Log []string `json:"log,omitempty"`
}

// Level says how binding a spec's promise is.
type Level string

// The levels.
const (
	// Core is promised of every DaemonSet by Kubernetes' documentation or API.
	Core Level = "core"
	// Extended is the promise of an optional capability, or something that upstream fixed as a bug.
	Extended Level = "extended"
	// Advisory is expected by users, and not done by upstream today. It gates only in a strict run.
	Advisory Level = "advisory"
	// Observed has several allowed behaviours, and the report names the one seen.
	Observed Level = "observed"
)

// Outcome is how a spec ended. The zero value counts as Error.
type Outcome string

// The outcomes.
const (
	Pass Outcome = "pass"
	Fail Outcome = "fail"
	// Unsupported means that the subject lacks a capability that the spec needs, or its release a feature.
	Unsupported Outcome = "unsupported"
	Skipped     Outcome = "skipped"
	// Error says nothing about the subject.
	Error Outcome = "error"
)

// Nodes is a kind of node.
type Nodes string

// The kinds of node.
const (
	// Fleet nodes are simulated.
	Fleet Nodes = "fleet"
	// Kubelets are real.
	Kubelets Nodes = "kubelet"
	Mixed    Nodes = "mixed"
)

// Spec is the result of one spec.
type Spec struct {
	ID      string  `json:"id"`
	Level   Level   `json:"level"`
	Outcome Outcome `json:"outcome"`
	// Known is true if the spec is among the subject's known deviations, whatever its outcome this time.
	Known bool `json:"known"`
	// Observed names the behaviour that an observed spec saw, and Expected the one that the user pinned.
	Observed string  `json:"observed"`
	Expected string  `json:"expected,omitempty"`
	Seconds  float64 `json:"seconds"`
	// Nodes is the kind of node that the spec ran on. It is empty if the spec had none.
	Nodes   Nodes  `json:"nodes,omitempty"`
	Promise string `json:"promise,omitempty"`
	// About is the invariants that the spec is about. A known deviation or the advisory level excuses no others.
	About []string `json:"about,omitempty"`
	// Features is what the spec counts towards: the capabilities that it needs, or else core, extended or custom. Lacks is those of them that
	// the subject doesn't offer.
	Features []string `json:"features,omitempty"`
	Lacks    []string `json:"lacks,omitempty"`
	// Unchecked is the fields of the status that the spec would also have checked, if the workload had them.
	Unchecked []string `json:"unchecked,omitempty"`
	// Cause is why the spec failed, where rollcall knows more than the evidence says. It is the same for all specs with that cause.
	Cause string `json:"cause,omitempty"`
	// Deviation is the reason given for a known deviation.
	Deviation string `json:"deviation,omitempty"`
	// Reason explains any outcome but a pass or a fail.
	Reason string `json:"reason,omitempty"`
	// Evidence is what went wrong in a fail, and Timeline what led up to it. A scenario that passes has its whole timeline.
	Evidence []Evidence `json:"evidence,omitempty"`
	Timeline []Moment   `json:"timeline,omitempty"`
	Rerun    string     `json:"rerun,omitempty"`
	// History is the path of the spec's history inside the run's folder.
	History string `json:"history,omitempty"`
}

// Evidence is one broken promise.
type Evidence struct {
	// Invariant names the guarantee that was broken. It is empty for the spec's own assertion.
	Invariant string `json:"invariant,omitempty"`
	// General marks a subject that was found not to work at all, as opposed to failing this spec's assertion.
	General bool   `json:"general,omitempty"`
	Message string `json:"message"`
	Node    string `json:"node,omitempty"`
	// Seconds counts from the start of the spec's history.
	Seconds float64 `json:"seconds"`
	// Like is the spec whose exact situation arose by chance in a trial. Known is true if that spec is a known deviation.
	Like  string `json:"like,omitempty"`
	Known bool   `json:"known,omitempty"`
}

// String returns the message, after the invariant's name if there is one.
func (e Evidence) String() string {
	switch {
	case e.Invariant == "":
		return e.Message
	case e.Known:
		return e.Invariant + ", as in the known deviation " + e.Like + ": " + e.Message
	}
	return e.Invariant + ": " + e.Message
}

// Moment is a line of a timeline.
type Moment struct {
	Seconds float64 `json:"seconds"`
	// Who is "spec", "subject" or "cluster".
	Who  string `json:"who"`
	Text string `json:"text"`
	// Violation marks the write that broke an invariant.
	Violation bool `json:"violation,omitempty"`
}
