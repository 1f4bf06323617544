package trial

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// Measure runs the part of the trial that counts, after a rest. finish reports what every scenario does: what the
// subject used, what the harness did, and which process was the bottleneck. With events, it is per event too.
func (t *T) Measure(do func()) (m Spending, finish func(events int)) {
	t.Rest()
	// Only now has the subject done the last sync of the set-up. What the scrape costs it must not be measured either.
	ownBefore := t.scrape("before")
	t.drain()
	t.takeRequests()
	t.enter("measuring")
	carried, before := t.carried, t.readOthers()
	peak, stopProfiles := t.watchMemory(), t.takeProfiles()
	defer peak()
	defer stopProfiles()
	var busy time.Duration
	m = t.Spend(func() {
		began := time.Now()
		do()
		busy = time.Since(began)
	})
	after, memory := t.readOthers(), peak()
	stopProfiles()
	requests := t.takeRequests()
	own := t.scrape("after").since(ownBefore)
	if carried != t.carried { // A new process counts from 0.
		own = nil
	}
	return m, func(events int) {
		if events > 0 {
			t.reportPerEvent(m, float64(events), len(requests), own)
		}
		// Subjects may get different numbers of events, so only the costs of one can be compared then.
		t.ReportCPU(Metric{Name: "subject_cpu", Unit: stats.Seconds, Informative: events > 0}, m, m.CPU)
		t.reportIdle(m)
		t.ReportCPU(Cost("subject_memory", stats.Bytes), m, float64(memory))
		t.reportOwn(own)
		t.reportRequests(Metric{Name: "requests", Unit: stats.Count, Informative: events > 0}, requests)
		t.reportOthers(m, busy, before, after)
	}
}

const noTap = "there is no tap to count the subject's requests"

func (t *T) reportPerEvent(m Spending, events float64, requests int, own *ownMetrics) {
	t.ReportCPU(Cost("subject_cpu_per_event", stats.Seconds), m, m.CPU/events)
	if perEvent := Cost("requests_per_event", stats.Count); t.testbed.Tap != nil {
		t.Report(perEvent, float64(requests)/events)
	} else {
		t.Unavailable(perEvent, noTap)
	}
	syncs, hasSyncs := own.syncs()
	if perEvent := Fact("syncs_per_event", stats.Count); hasSyncs {
		t.Report(perEvent, syncs.items/events)
	} else {
		t.Unavailable(perEvent, "the subject has no metrics of its work queue that rollcall can read")
	}
}

// takeRequests returns those since the last call, and keeps those that belong in the history.
func (t *T) takeRequests() []history.Event {
	if t.testbed.Tap == nil {
		return nil
	}
	requests, err := t.testbed.Tap.TakeAll(t.ctx)
	t.Must(err)
	for _, e := range requests {
		if e.Request.Namespace == t.Namespace || e.Request.Verb.Writes() {
			t.requests = append(t.requests, e)
		}
	}
	return requests
}

func (t *T) reportRequests(total Metric, requests []history.Event) {
	if t.testbed.Tap == nil {
		t.Unavailable(total, noTap)
		return
	}
	t.Report(total, float64(len(requests)))
	kinds := map[string]float64{}
	for _, e := range requests {
		resource, _, _ := strings.Cut(string(e.Request.Resource), ".")
		kinds[strings.TrimSuffix(fmt.Sprintf("%s %s/%s", e.Request.Verb, resource, e.Request.Subresource), "/")]++
	}
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		t.Report(Metric{Name: RequestsByKind, Part: kind, Unit: stats.Count, Informative: true}, kinds[kind])
	}
}

// RequestsByKind is the metric that is 0 in the repeats that don't report it.
const RequestsByKind = "requests_by_kind"

func (t *T) readOthers() map[string]Reading {
	readings, err := t.testbed.Others(t.ctx)
	t.Must(err)
	readings[Rollcall] = Reading{CPU: meter.Self().CPU()}
	return readings
}

func (t *T) reportOthers(m Spending, busy time.Duration, before, after map[string]Reading) {
	used, plane := map[string]float64{}, 0.0
	for name, reading := range after {
		used[name] = (reading.CPU - before[name].CPU).Seconds()
		if name != Fleet && name != Rollcall {
			plane += used[name]
		}
	}
	t.Report(Fact("harness_cpu", stats.Seconds), used[Rollcall]+used[Fleet])
	t.Report(Fact("fleet_cpu", stats.Seconds), used[Fleet])
	t.Report(Fact("rollcall_cpu", stats.Seconds), used[Rollcall])
	t.fleetMemory = after[Fleet].Memory
	if planeCPU := Fact("control_plane_cpu", stats.Seconds); t.Guest {
		t.Unavailable(planeCPU, "the control plane's processes are not on this machine")
	} else {
		t.Report(planeCPU, plane)
	}
	for _, name := range slices.Sorted(maps.Keys(used)) {
		t.Report(Metric{Name: "process_cpu", Part: name, Unit: stats.Seconds, Informative: true}, used[name])
	}
	if m.Known {
		used[Subject] = min(m.CPU, m.AboveIdle+t.idle.share*busy.Seconds())
	}
	t.outcome.Bottleneck = bottleneck(used, busy.Seconds(), runtime.GOMAXPROCS(0), m.Known)
	switch t.outcome.Bottleneck {
	case Subject, noBottleneck, unknownBottleneck:
	case Rollcall, Fleet:
		t.Warn("the bottleneck was rollcall's own " + map[string]string{Rollcall: "tap and history", Fleet: "fleet"}[t.outcome.Bottleneck] + ", so the times say little about the subject")
	default:
		t.Warn("the bottleneck was the control plane (" + t.outcome.Bottleneck + "), so the times say more about it than about the subject")
	}
}

const (
	noBottleneck      = "none"
	unknownBottleneck = "unknown"
)

// bottleneck is the busiest process, if it kept most of a core busy or all together most of the machine.
func bottleneck(used map[string]float64, seconds float64, cores int, subjectKnown bool) string {
	busiest, total := "", 0.0
	for _, name := range slices.Sorted(maps.Keys(used)) {
		total += used[name]
		if busiest == "" || used[name] > used[busiest] {
			busiest = name
		}
	}
	switch {
	case used[busiest] > 0.7*seconds || subjectKnown && total > 0.7*seconds*float64(cores):
		return busiest
	case !subjectKnown:
		return unknownBottleneck
	}
	return noBottleneck
}
