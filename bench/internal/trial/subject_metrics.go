package trial

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	pprof "github.com/google/pprof/profile"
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
	return s, nil
}

// since returns the increase of each counter. It is empty if either scrape is nil.
func (s *subjectMetrics) since(before *subjectMetrics) (increase subjectMetrics) {
	if s == nil || before == nil {
		return increase
	}
	increase = subjectMetrics{map[string]queueWork{}, s.syncQueue, s.throttled - before.throttled, s.hasThrottled}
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

// startProfiles records the subject's CPU profile until stop is called, which saves it along with a heap profile. The duration isn't
// known in advance, so the CPU profile is merged from pieces of one second.
func (t *T) startProfiles() (stop func()) {
	if !t.params.Pprof {
		return func() {}
	}
	baseURL := strings.TrimSuffix(t.testbed.Profile.Bench.Pprof, "/")
	var pieces []*pprof.Profile
	stopRecording := t.repeat(time.Second, func() {
		// A request may fail while the subject restarts. saveProfiles fails if all did.
		data, _ := t.testbed.Replicas.Installation.Get(t.ctx, baseURL+"/profile?seconds=1")
		if piece, err := pprof.ParseData(data); err == nil {
			pieces = append(pieces, piece)
		}
	})
	return sync.OnceFunc(func() {
		stopRecording()
		if err := t.saveProfiles(pieces, baseURL+"/heap"); err != nil {
			t.Warn("the subject's profiles can't be saved: " + err.Error())
		}
	})
}

func (t *T) saveProfiles(cpuPieces []*pprof.Profile, heapURL string) error {
	heap, heapErr := t.testbed.Replicas.Installation.Get(t.ctx, heapURL)
	merged, cpuErr := pprof.Merge(cpuPieces)
	if heapErr != nil || cpuErr != nil {
		return cmp.Or(heapErr, cpuErr)
	}
	var cpu bytes.Buffer
	_ = merged.Write(&cpu) // Writing to a buffer can't fail.
	return errors.Join(os.WriteFile(t.params.FilePrefix+"-cpu.pprof", cpu.Bytes(), 0o644), os.WriteFile(t.params.FilePrefix+"-heap.pprof", heap, 0o644))
}
