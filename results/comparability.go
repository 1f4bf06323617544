package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
)

// SetupDifferences describes how two benchmark runs differ apart from their subjects, variants, sizes and repeats.
type SetupDifferences struct {
	// Work lists the differences that change what is measured, and Speed those that change only how fast it runs.
	Work, Speed []string
	// Versions lists the differences in the API server and in rollcall, which may change the speed.
	Versions []string
}

// DiffSetups returns how the set-ups of two benchmark runs differ.
func DiffSetups(old, current *Report) (d SetupDifferences) {
	diff := func(into *[]string, name string, before, after any) {
		if before != after {
			oldText, newText := cmp.Or(fmt.Sprint(before), "none"), cmp.Or(fmt.Sprint(after), "none")
			*into = append(*into, fmt.Sprintf("%s (%.60s and %.60s)", name, oldText, newText))
		}
	}
	machine := func(m Machine) string {
		return fmt.Sprintf("%d cores, %.0f GiB, %s/%s", m.Cores, float64(m.MemoryBytes)/(1<<30), m.OS, m.Arch)
	}
	a, b := cmp.Or(old.Settings.Bench, &BenchSettings{}), cmp.Or(current.Settings.Bench, &BenchSettings{})
	diff(&d.Work, "--workload", fmt.Sprintf("%.12s", a.Workload), fmt.Sprintf("%.12s", b.Workload))
	diff(&d.Work, "--nodes-from", fmt.Sprintf("%.12s", a.NodeMix), fmt.Sprintf("%.12s", b.NodeMix))
	diff(&d.Work, "--events", a.Events, b.Events)
	if a.ChurnSeconds > 0 && b.ChurnSeconds > 0 {
		diff(&d.Work, "--duration", a.ChurnSeconds, b.ChurnSeconds)
	}
	diff(&d.Speed, "the machine", machine(old.Machine), machine(current.Machine))
	diff(&d.Speed, "the machine's CPU", old.Machine.CPU, current.Machine.CPU)
	diff(&d.Speed, "the cluster", old.Cluster.Kind, current.Cluster.Kind)
	diff(&d.Speed, "--scheduler", a.Scheduler, b.Scheduler)
	diff(&d.Speed, "--no-tap", !a.Tap, !b.Tap)
	diff(&d.Speed, "--pprof", a.Pprof, b.Pprof)
	diff(&d.Speed, "--fleet-shards", a.FleetShards, b.FleetShards)
	diff(&d.Speed, "Go's settings", strings.Join(a.Environment, " "), strings.Join(b.Environment, " "))
	diff(&d.Speed, "--subject-qps", a.SubjectQPS, b.SubjectQPS)
	diff(&d.Versions, "the API server", old.Cluster.Kubernetes, current.Cluster.Kubernetes)
	diff(&d.Versions, "the API server's arguments", strings.Join(old.Cluster.APIServerArgs, " "), strings.Join(current.Cluster.APIServerArgs, " "))
	diff(&d.Versions, "rollcall's version", old.Rollcall, current.Rollcall)
	return d
}

// All returns every difference.
func (d SetupDifferences) All() []string { return slices.Concat(d.Work, d.Speed, d.Versions) }

// RuleOut reports whether the differences allow no verdict on a metric. At another speed only the counts of what went wrong
// stay comparable: counts of requests and allocations depend on speed too, through batching.
func (d SetupDifferences) RuleOut(b *Benchmark) bool {
	dependsOnSpeed := b.Unit != stats.Count && b.Unit != stats.Ratio || strings.HasPrefix(b.Metric, "requests") || strings.HasPrefix(b.Metric, "subject_")
	return len(d.Work) > 0 || len(d.All()) > 0 && dependsOnSpeed
}

func (d SetupDifferences) String() string {
	if len(d.Work) > 0 {
		return "the benchmarks can't be compared, since the runs differ in " + strings.Join(d.Work, ", ")
	}
	return "times, memory and requests can't be compared, since the runs differ in " + strings.Join(d.All(), ", ")
}
