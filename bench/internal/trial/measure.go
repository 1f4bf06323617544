package trial

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// RequestsByKind is the name of the metric that counts requests by verb and resource. A kind that a repeat omits counts as 0.
const RequestsByKind = "requests_by_kind"

// Measurement is what Measure recorded, for ReportCosts.
type Measurement struct {
	CPUUsage
	// busy is the duration of the measured function, without the wait for the subject to become idle.
	busy       time.Duration
	peakMemory uint64
	requests   []history.Event
	tapBytes   int64
	// scraped is the increase of the subject's own metrics. It is empty if they can't be read.
	scraped subjectMetrics
	// processCPU holds the CPU seconds of every process but the subject, by name.
	processCPU map[string]float64
}

// Measure runs the measured part of a variant: it waits until the subject is idle, calls do, and waits until the subject is idle
// again. A variant calls Measure once, and passes the result to ReportCosts.
func (t *T) Measure(do func()) *Measurement {
	gcPercent := debug.SetGCPercent(125)
	defer debug.SetGCPercent(gcPercent)
	t.MeasureIdleRate()
	// Only now has the subject done the last sync of the set-up. The cost of the scrape must not be measured either.
	scrapedBefore := t.scrapeBaseline()
	t.waitUntilIdle()
	t.takeRequests()
	bytesBefore := t.tapBytes()
	t.setPhase("measuring")
	earlierCPU := t.earlierCPU
	before := t.readProcesses()
	stopMemory := t.watchMemory()
	defer stopMemory()
	stopProfiles := t.startProfiles()
	defer stopProfiles()

	m := &Measurement{processCPU: map[string]float64{}}
	m.CPUUsage = t.MeasureCPU(func() {
		start := time.Now()
		do()
		m.busy = time.Since(start)
	})
	after := t.readProcesses()
	m.peakMemory = stopMemory()
	stopProfiles()
	m.requests, m.tapBytes = t.takeRequests(), t.tapBytes()-bytesBefore
	scrapedAfter := t.scrape("after")
	if earlierCPU == t.earlierCPU { // Otherwise the subject was restarted, and its counters were reset.
		m.scraped = scrapedAfter.since(scrapedBefore)
	}
	for name, usage := range after {
		m.processCPU[name] = (usage.CPU - before[name].CPU).Seconds()
	}
	t.fleetMemory = after[FleetProcess].Memory
	return m
}

// takeRequests returns the subject's requests since the last call, and keeps those that belong in the history.
func (t *T) takeRequests() []history.Event {
	if t.testbed.Tap == nil {
		return nil
	}
	requests, err := t.testbed.Tap.DrainAll(t.ctx)
	t.Must(err)
	for _, e := range requests {
		if e.Request.Namespace == t.Namespace || e.Request.Verb.Writes() {
			t.requests = append(t.requests, e)
		}
	}
	return requests
}

func (t *T) tapBytes() int64 {
	if t.testbed.Tap == nil {
		return 0
	}
	return t.testbed.Tap.Bytes()
}

// Memory returns the resident memory of the subject, which is 0 if that can't be read, and that of rollcall with its fleet.
func (t *T) Memory() (subject, harness float64) {
	return float64(t.subjectProcesses().Memory()), float64(meter.Self().Memory() + t.readProcesses()[FleetProcess].Memory)
}

func (t *T) readProcesses() map[string]cluster.Usage {
	usage, err := t.testbed.ReadProcesses(t.ctx)
	t.Must(err)
	usage[rollcallProcess] = cluster.Usage{CPU: meter.Self().CPU()}
	return usage
}

// ReportCosts reports the metrics that every variant has: the subject's CPU, memory and requests, the cost of the other processes,
// and the bottleneck. If events is not 0, it adds the costs per event, and subjects are compared by those instead of the totals,
// since they may get different numbers of events.
func (t *T) ReportCosts(m *Measurement, events int) {
	const noTap = "there is no tap to count the subject's requests"
	tapped := t.testbed.Tap != nil
	if n := float64(events); n > 0 {
		const noQueue = "the subject has no metrics of its work queue that rollcall can read"
		t.ReportCPU(Cost("subject_cpu_per_event", stats.Seconds), m.CPUUsage, m.CPU/n)
		t.reportIf(tapped, Cost("requests_per_event", stats.Count), float64(len(m.requests))/n, noTap)
		t.reportIf(m.scraped.syncQueue != "", Info("syncs_per_event", stats.Count), m.scraped.queues[m.scraped.syncQueue].items/n, noQueue)
	}
	t.ReportCPU(Metric{Name: "subject_cpu", Unit: stats.Seconds, Informative: events > 0}, m.CPUUsage, m.CPU)
	t.ReportCPU(Cost("subject_idle", stats.Ratio), m.CPUUsage, t.idle.share)
	t.ReportCPU(Info("subject_cpu_above_idle", stats.Seconds), m.CPUUsage, m.AboveIdle)
	if m.Known && !m.Significant {
		t.Warn("subject_cpu_above_idle is lost in the noise of the subject's idle rate; use subject_cpu, which is its total")
	}
	if t.idle.share >= idleThreshold {
		t.Warn("the subject uses CPU when nothing happens; subject_idle is that share of a core, and subject_cpu includes it")
	}
	t.ReportCPU(Cost("subject_memory", stats.Bytes), m.CPUUsage, float64(m.peakMemory))
	t.reportSubjectMetrics(m.scraped)
	suffix, n := "", float64(max(1, events))
	if events > 0 {
		suffix = "_per_event"
	}
	t.reportAllocations(m.scraped, suffix, n)
	t.reportIf(tapped, Cost("tap_bytes"+suffix, stats.Bytes), float64(m.tapBytes)/n, noTap)
	t.reportIf(tapped, Metric{Name: "requests", Unit: stats.Count, Informative: events > 0}, float64(len(m.requests)), noTap)
	t.reportParts(Info(RequestsByKind, stats.Count), countByKind(m.requests))
	t.reportProcesses(m.processCPU)
	t.reportBottleneck(m)
}

// countByKind counts requests under keys such as "update daemonsets/status".
func countByKind(requests []history.Event) map[string]float64 {
	counts := map[string]float64{}
	for _, e := range requests {
		resource, _, _ := strings.Cut(string(e.Request.Resource), ".")
		counts[strings.TrimSuffix(fmt.Sprintf("%s %s/%s", e.Request.Verb, resource, e.Request.Subresource), "/")]++
	}
	return counts
}

func (t *T) reportProcesses(cpu map[string]float64) {
	var controlPlane float64
	for name, seconds := range cpu {
		if name != FleetProcess && name != rollcallProcess {
			controlPlane += seconds
		}
	}
	t.Report(Info("harness_cpu", stats.Seconds), cpu[rollcallProcess]+cpu[FleetProcess])
	t.Report(Info("fleet_cpu", stats.Seconds), cpu[FleetProcess])
	t.Report(Info("rollcall_cpu", stats.Seconds), cpu[rollcallProcess])
	t.reportIf(!t.Existing, Info("control_plane_cpu", stats.Seconds), controlPlane, "the control plane's processes are not on this machine")
	t.reportParts(Info("process_cpu", stats.Seconds), cpu)
}

func (t *T) reportBottleneck(m *Measurement) {
	cpu := maps.Clone(m.processCPU)
	if m.Known {
		cpu[subjectProcess] = min(m.CPU, m.AboveIdle+t.idle.share*m.busy.Seconds())
	}
	t.outcome.Bottleneck = bottleneck(cpu, m.busy.Seconds(), about.Cores())
	switch t.outcome.Bottleneck {
	case subjectProcess, noBottleneck, unknownBottleneck:
	case rollcallProcess:
		t.Warn("the bottleneck was rollcall's own tap and history, so the times say little about the subject")
	case FleetProcess:
		t.Warn("the bottleneck was rollcall's own fleet, so the times say little about the subject")
	default:
		t.Warn("the bottleneck was the control plane (" + t.outcome.Bottleneck + "), so the times say more about it than about the subject")
	}
}

const noBottleneck, unknownBottleneck = "none", "unknown"

// bottleneck returns the busiest process, if it used over 70% of a core, or all processes together over 70% of the machine.
func bottleneck(cpu map[string]float64, seconds float64, cores int) string {
	var busiest string
	var total float64
	for _, name := range slices.Sorted(maps.Keys(cpu)) {
		total += cpu[name]
		if busiest == "" || cpu[name] > cpu[busiest] {
			busiest = name
		}
	}
	_, subjectKnown := cpu[subjectProcess]
	switch {
	case cpu[busiest] > 0.7*seconds || subjectKnown && total > 0.7*seconds*float64(cores):
		return busiest
	case !subjectKnown:
		return unknownBottleneck
	}
	return noBottleneck
}
