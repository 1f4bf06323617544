package nightly

import (
	"cmp"
	"fmt"

	"github.com/rollcall/rollcall/results"
)

// BaselineDiff says how the circumstances of a run differ from those of its baseline.
type BaselineDiff struct {
	Subject  string `json:"subject"`
	Rollcall string `json:"rollcall"`
	Machine  string `json:"machine"`
	Cluster  string `json:"cluster"`
}

func diffBaseline(baseline, run *results.Report) *BaselineDiff {
	before, after := describeRun(baseline), describeRun(run)
	d := &BaselineDiff{
		Subject: describeDiff(before.Subject, after.Subject), Rollcall: describeDiff(before.Rollcall, after.Rollcall),
		Machine: describeDiff(before.Machine, after.Machine), Cluster: describeDiff(before.Cluster, after.Cluster),
	}
	if run.Subject.Profile != "" && run.Subject.Profile != baseline.Subject.Profile {
		d.Subject += "; its profile has changed"
	}
	return d
}

// describeRun returns the circumstances of one run. What the report doesn't know is empty.
func describeRun(r *results.Report) BaselineDiff {
	m := r.Machine
	d := BaselineDiff{Rollcall: r.Rollcall}
	d.Machine = fmt.Sprintf("%s/%s with %d cores of %s and %.0f GiB",
		m.OS, m.Arch, m.Cores, cmp.Or(m.CPU, "an unknown CPU"), float64(m.MemoryBytes)/(1<<30))
	if r.Subject.SHA256 != "" {
		d.Subject = fmt.Sprintf("%s (sha256 %.12s)", r.Subject.Title(), r.Subject.SHA256)
	}
	if r.Cluster.Kubernetes != "" {
		d.Cluster = r.Cluster.Kind + " " + r.Cluster.Kubernetes
	}
	return d
}

func describeDiff(before, after string) string {
	switch after {
	case "":
		return "not known; it was " + before
	case before:
		return "the same, " + after
	}
	return cmp.Or(before, "not known") + " → " + after
}
