package nightly

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/rollcall/rollcall/results"
)

// Since is what differs between a run and its baseline, besides the results.
type Since struct {
	Subject  string `json:"subject"`
	Rollcall string `json:"rollcall"`
	Machine  string `json:"machine"`
	Cluster  string `json:"cluster"`
}

func since(baseline, run *results.Report) *Since {
	differ := func(describe func(*results.Report) string) string {
		was, now := describe(baseline), describe(run)
		switch {
		case now == "":
			return "not known; it was " + was
		case was == now:
			return "the same, " + now
		}
		return cmp.Or(was, "not known") + " → " + now
	}
	s := &Since{
		Subject: differ(func(r *results.Report) string {
			if r.Subject.SHA256 == "" {
				return ""
			}
			return fmt.Sprintf("%s (sha256 %.12s)", strings.TrimSpace(r.Subject.Name+" "+r.Subject.Version), r.Subject.SHA256)
		}),
		Rollcall: differ(func(r *results.Report) string { return r.Rollcall }),
		Machine: differ(func(r *results.Report) string {
			m := r.Machine
			return fmt.Sprintf("%s/%s with %d cores of %s and %.0f GiB", m.OS, m.Arch, m.Cores, cmp.Or(m.CPU, "an unknown CPU"), float64(m.MemoryBytes)/(1<<30))
		}),
		Cluster: differ(func(r *results.Report) string {
			if r.Cluster.Kubernetes == "" {
				return ""
			}
			return r.Cluster.Kind + " " + r.Cluster.Kubernetes
		}),
	}
	if run.Subject.Profile != "" && run.Subject.Profile != baseline.Subject.Profile {
		s.Subject += "; its profile has changed"
	}
	return s
}

func (s *Since) lines() []string {
	if s == nil {
		return nil
	}
	return []string{"subject: " + s.Subject, "rollcall: " + s.Rollcall, "machine: " + s.Machine, "cluster: " + s.Cluster}
}
