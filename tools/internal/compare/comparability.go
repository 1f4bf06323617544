package compare

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// obstacle is how two runs of benchmarks differ in more than their subjects.
type obstacle struct {
	// work differences make them measure different things. With pace ones they do the same at another speed.
	work, pace []string
}

func obstacleBetween(old, current *results.Report) (o obstacle) {
	differ := func(into *[]string, name string, of func(*results.Report, *results.BenchSettings) string) {
		none := &results.BenchSettings{}
		if a, b := of(old, cmp.Or(old.Settings.Bench, none)), of(current, cmp.Or(current.Settings.Bench, none)); a != b {
			*into = append(*into, fmt.Sprintf("%s (%.60s and %.60s)", name, cmp.Or(a, "none"), cmp.Or(b, "none")))
		}
	}
	type (
		report   = *results.Report
		settings = *results.BenchSettings
	)
	differ(&o.work, "--workload", func(_ report, s settings) string { return s.Workload[:min(12, len(s.Workload))] })
	differ(&o.work, "--nodes-from", func(_ report, s settings) string { return s.NodeMix[:min(12, len(s.NodeMix))] })
	differ(&o.work, "--events", func(_ report, s settings) string { return strconv.Itoa(s.Events) })
	differ(&o.pace, "the machine", func(r report, _ settings) string {
		m := r.Machine
		return fmt.Sprintf("%d cores, %.0f GiB, %s/%s", m.Cores, float64(m.MemoryBytes)/(1<<30), m.OS, m.Arch)
	})
	differ(&o.pace, "the machine's CPU", func(r report, _ settings) string { return r.Machine.CPU })
	differ(&o.pace, "the cluster", func(r report, _ settings) string { return r.Cluster.Kind })
	differ(&o.pace, "the API server", func(r report, _ settings) string { return r.Cluster.Kubernetes })
	differ(&o.pace, "rollcall's version", func(r report, _ settings) string { return r.Rollcall })
	differ(&o.pace, "--scheduler", func(_ report, s settings) string { return strconv.FormatBool(s.Scheduler) })
	differ(&o.pace, "--no-tap", func(_ report, s settings) string { return strconv.FormatBool(!s.Tap) })
	differ(&o.pace, "--pprof", func(_ report, s settings) string { return strconv.FormatBool(s.Pprof) })
	differ(&o.pace, "--fleet-shards", func(_ report, s settings) string { return strconv.Itoa(s.FleetShards) })
	differ(&o.pace, "Go's settings", func(_ report, s settings) string { return strings.Join(s.Environment, " ") })
	differ(&o.pace, "--subject-qps", func(_ report, s settings) string { return strconv.Itoa(s.SubjectQPS) })
	return o
}

// bars lets through, at another pace, only the counts of what went wrong. Requests follow the pace, by batching.
func (o obstacle) bars(b *results.Benchmark) bool {
	return len(o.work) > 0 || len(o.pace) > 0 && (b.Unit != stats.Count && b.Unit != stats.Ratio || strings.HasPrefix(b.Metric, "requests") || b.Metric == "subject_idle")
}

func (o obstacle) String() string {
	if len(o.work) > 0 {
		return "the benchmarks can't be compared, since the runs differ in " + strings.Join(o.work, ", ")
	}
	return "times, memory and requests can't be compared, since the runs differ in " + strings.Join(o.pace, ", ")
}
