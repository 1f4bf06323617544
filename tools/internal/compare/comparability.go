package compare

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// setupDifferences describes how two benchmark runs differ apart from their subjects.
type setupDifferences struct {
	// work lists the differences that change what is measured, and speed those that change only how fast it runs.
	work, speed []string
}

// setting is a named part of a run's setup.
type setting struct{ name, value string }

func setupOf(r *results.Report) (work, speed []setting) {
	s := cmp.Or(r.Settings.Bench, &results.BenchSettings{})
	m := r.Machine
	work = []setting{
		{"--workload", fmt.Sprintf("%.12s", s.Workload)},
		{"--nodes-from", fmt.Sprintf("%.12s", s.NodeMix)},
		{"--events", strconv.Itoa(s.Events)},
	}
	return work, []setting{
		{"the machine", fmt.Sprintf("%d cores, %.0f GiB, %s/%s", m.Cores, float64(m.MemoryBytes)/(1<<30), m.OS, m.Arch)},
		{"the machine's CPU", m.CPU},
		{"the cluster", r.Cluster.Kind},
		{"the API server", r.Cluster.Kubernetes},
		{"rollcall's version", r.Rollcall},
		{"--scheduler", strconv.FormatBool(s.Scheduler)},
		{"--no-tap", strconv.FormatBool(!s.Tap)},
		{"--pprof", strconv.FormatBool(s.Pprof)},
		{"--fleet-shards", strconv.Itoa(s.FleetShards)},
		{"Go's settings", strings.Join(s.Environment, " ")},
		{"--subject-qps", strconv.Itoa(s.SubjectQPS)},
	}
}

func diffSetups(old, current *results.Report) setupDifferences {
	diff := func(before, after []setting) (found []string) {
		for i, s := range before {
			if s != after[i] {
				found = append(found, fmt.Sprintf("%s (%.60s and %.60s)", s.name, cmp.Or(s.value, "none"), cmp.Or(after[i].value, "none")))
			}
		}
		return found
	}
	oldWork, oldSpeed := setupOf(old)
	newWork, newSpeed := setupOf(current)
	return setupDifferences{diff(oldWork, newWork), diff(oldSpeed, newSpeed)}
}

// ruleOut reports whether the differences make a metric incomparable. At another speed only the counts of what went wrong
// stay comparable: request counts depend on speed too, through batching.
func (d setupDifferences) ruleOut(b *results.Benchmark) bool {
	dependsOnSpeed := b.Unit != stats.Count && b.Unit != stats.Ratio || strings.HasPrefix(b.Metric, "requests") || b.Metric == "subject_idle"
	return len(d.work) > 0 || len(d.speed) > 0 && dependsOnSpeed
}

func (d setupDifferences) String() string {
	if len(d.work) > 0 {
		return "the benchmarks can't be compared, since the runs differ in " + strings.Join(d.work, ", ")
	}
	return "times, memory and requests can't be compared, since the runs differ in " + strings.Join(d.speed, ", ")
}
