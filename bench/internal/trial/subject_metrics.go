package trial

import (
	"bytes"
	"maps"
	"regexp"
	"slices"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

// A controller names its work queues after itself, with a suffix for each queue that holds something other than DaemonSets.
// From 1.33 on, kube-controller-manager has daemonset and daemonset-node-updates.
var (
	daemonSetQueue = regexp.MustCompile(`(?i)daemon[-_]?set`)
	secondaryQueue = regexp.MustCompile(`(?i)daemon[-_]?set.*(node|pod)`)
)

// subjectMetrics holds the client-go metrics that the subject exposes.
type subjectMetrics struct {
	// queues holds the work queues of the DaemonSet controller, by name. syncQueue names the queue of DaemonSets, or is "".
	queues    map[string]queueWork
	syncQueue string
	// throttled is the number of seconds that requests waited for the client's rate limiter, if hasThrottled is true.
	throttled    float64
	hasThrottled bool
	// allocated is what the Go runtime has allocated, if hasAllocated is true. Serving these metrics once takes perScrape.
	allocated, perScrape allocations
	hasAllocated         bool
}

type allocations struct{ objects, bytes float64 }

func (a allocations) minus(b allocations) allocations {
	return allocations{max(0, a.objects-b.objects), max(0, a.bytes-b.bytes)}
}

// queueWork is the number of items that a work queue has processed, and the time that took.
type queueWork struct{ items, seconds float64 }

// scrape reads the subject's metrics, and saves their text beside the logs. It returns nil if there are none.
func (t *T) scrape(suffix string) (metrics *subjectMetrics) {
	if t.testbed.Profile.Metrics == "" {
		return nil
	}
	path := t.params.FilePrefix + "-metrics-" + suffix
	text, err := t.testbed.Replicas.Installation.ScrapeMetrics(t.ctx)
	if err == nil {
		t.Must(logfile.Save(path+".txt", text))
		metrics, err = parseSubjectMetrics(text)
	}
	if err != nil {
		t.Warn("the subject's metrics can't be read")
		t.Must(logfile.Save(path+".err", []byte(err.Error()+"\n")))
	}
	return metrics
}

// scrapeBaseline scrapes until it knows what a scrape makes the subject allocate. The first one also fills the subject's caches.
func (t *T) scrapeBaseline() *subjectMetrics {
	if first := t.scrape("before"); first == nil || !first.hasAllocated {
		return first
	}
	second, third := t.scrape("before"), t.scrape("before")
	if second == nil || third == nil {
		return nil
	}
	third.perScrape = third.allocated.minus(second.allocated)
	return third
}

func parseSubjectMetrics(text []byte) (*subjectMetrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	s := &subjectMetrics{queues: map[string]queueWork{}}
	for _, m := range families["workqueue_work_duration_seconds"].GetMetric() {
		for _, label := range m.GetLabel() {
			if name := label.GetValue(); label.GetName() == "name" && daemonSetQueue.MatchString(name) {
				work, histogram := s.queues[name], m.GetHistogram()
				s.queues[name] = queueWork{work.items + float64(histogram.GetSampleCount()), work.seconds + histogram.GetSampleSum()}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.queues)) {
		if !secondaryQueue.MatchString(name) && (s.syncQueue == "" || len(name) < len(s.syncQueue)) {
			s.syncQueue = name
		}
	}
	for _, m := range families["rest_client_rate_limiter_duration_seconds"].GetMetric() {
		s.hasThrottled = true
		s.throttled += m.GetHistogram().GetSampleSum()
	}
	objects, size := families["go_memstats_mallocs_total"].GetMetric(), families["go_memstats_alloc_bytes_total"].GetMetric()
	if len(objects) == 1 && len(size) == 1 {
		s.allocated = allocations{objects[0].GetCounter().GetValue(), size[0].GetCounter().GetValue()}
		s.hasAllocated = s.allocated.objects > 0 && s.allocated.bytes > 0
	}
	return s, nil
}

// since returns the increase of each counter. It is empty if either scrape is nil.
func (s *subjectMetrics) since(before *subjectMetrics) (increase subjectMetrics) {
	if s == nil || before == nil {
		return increase
	}
	increase = subjectMetrics{
		queues: map[string]queueWork{}, syncQueue: s.syncQueue, throttled: s.throttled - before.throttled, hasThrottled: s.hasThrottled,
		allocated: s.allocated.minus(before.allocated).minus(before.perScrape), perScrape: before.perScrape,
		hasAllocated: s.hasAllocated && before.hasAllocated,
	}
	for name, work := range s.queues {
		increase.queues[name] = queueWork{work.items - before.queues[name].items, work.seconds - before.queues[name].seconds}
	}
	return increase
}

func (t *T) reportSubjectMetrics(s subjectMetrics) {
	otherQueues := map[string]float64{}
	for name, work := range s.queues {
		if name == s.syncQueue {
			t.Report(Info("syncs", stats.Count), work.items)
			t.Report(Info("sync_time", stats.Seconds), work.seconds)
		} else {
			otherQueues[name] = work.items
		}
	}
	t.reportParts(Info("queue_items", stats.Count), otherQueues)
	if s.hasThrottled {
		t.Report(Info("client_throttled", stats.Seconds), s.throttled)
	}
}

// reportAllocations reports what the subject allocated, divided by n. Less than half of a scrape is lost in the scrape's own variation.
func (t *T) reportAllocations(s subjectMetrics, suffix string, n float64) {
	const why = "the subject has no metrics of its Go runtime that rollcall can read, or was restarted"
	objects := Metric{Name: "subject_allocations" + suffix, Unit: stats.Count, floor: s.perScrape.objects / 2 / n}
	size := Metric{Name: "subject_allocated" + suffix, Unit: stats.Bytes, floor: s.perScrape.bytes / 2 / n}
	t.reportIf(s.hasAllocated, objects, s.allocated.objects/n, why)
	t.reportIf(s.hasAllocated, size, s.allocated.bytes/n, why)
}
