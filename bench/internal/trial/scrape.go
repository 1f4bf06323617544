package trial

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	pprof "github.com/google/pprof/profile"
	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/rollcall/rollcall/internal/stats"
)

// ownMetrics is what the subject says of itself, in client-go's terms.
type ownMetrics struct {
	hasSyncs, hasClient bool
	syncs, syncSeconds  float64
	// throttled is the time that its requests waited for its own rate limit.
	throttled float64
}

// scrape is nil if the subject has no metrics. It keeps the text beside the logs.
func (t *T) scrape(when string) *ownMetrics {
	if t.venue.Profile.Metrics == "" {
		return nil
	}
	text, err := t.venue.Copies.Installation.Metrics(t.ctx)
	var families map[string]*dto.MetricFamily
	if err == nil {
		t.Must(os.WriteFile(t.order.Files+"-metrics-"+when+".txt", text, 0o644))
		parser := expfmt.NewTextParser(model.UTF8Validation)
		families, err = parser.TextToMetricFamilies(bytes.NewReader(text))
	}
	if err != nil {
		t.Warn("the subject's metrics can't be read")
		t.Must(os.WriteFile(t.order.Files+"-metrics-"+when+".err", []byte(err.Error()+"\n"), 0o644))
		return nil
	}
	own := &ownMetrics{}
	for _, m := range families["workqueue_work_duration_seconds"].GetMetric() {
		if slices.ContainsFunc(m.GetLabel(), func(l *dto.LabelPair) bool { return strings.Contains(strings.ToLower(l.GetValue()), "daemonset") }) {
			own.hasSyncs, own.syncs, own.syncSeconds = true, own.syncs+float64(m.GetHistogram().GetSampleCount()), own.syncSeconds+m.GetHistogram().GetSampleSum()
		}
	}
	for _, m := range families["rest_client_rate_limiter_duration_seconds"].GetMetric() {
		own.hasClient, own.throttled = true, own.throttled+m.GetHistogram().GetSampleSum()
	}
	return own
}

func (o *ownMetrics) since(before *ownMetrics) *ownMetrics {
	if o == nil || before == nil {
		return nil
	}
	return &ownMetrics{o.hasSyncs, o.hasClient, o.syncs - before.syncs, o.syncSeconds - before.syncSeconds, o.throttled - before.throttled}
}

func (t *T) reportOwn(own *ownMetrics) {
	if own != nil && own.hasSyncs {
		t.Report(Fact("syncs", stats.Count), own.syncs)
		t.Report(Fact("sync_time", stats.Seconds), own.syncSeconds)
	}
	if own != nil && own.hasClient {
		t.Report(Fact("client_throttled", stats.Seconds), own.throttled)
	}
}

// takeProfiles saves the subject's CPU profile from now until stop, and then its heap. How long that will be isn't
// known, so it takes a second at a time, and joins them.
func (t *T) takeProfiles() (stop func()) {
	if !t.order.Pprof {
		return func() {}
	}
	base, subject := strings.TrimSuffix(t.venue.Profile.Bench.Pprof, "/"), t.venue.Copies.Installation
	going, end := context.WithCancel(t.ctx)
	var taking sync.WaitGroup
	var pieces []*pprof.Profile
	taking.Go(func() {
		for going.Err() == nil {
			second := time.After(time.Second)
			data, _ := subject.Get(t.ctx, base+"/profile?seconds=1") // The subject may be restarting; no piece at all is reported below.
			if piece, err := pprof.ParseData(data); err == nil {
				pieces = append(pieces, piece)
			}
			<-second
		}
	})
	return sync.OnceFunc(func() {
		end()
		taking.Wait()
		var cpu bytes.Buffer
		whole, err := pprof.Merge(pieces)
		if err == nil {
			err = whole.Write(&cpu)
		}
		heap, heapErr := subject.Get(t.ctx, base+"/heap")
		if err = cmp.Or(heapErr, err); err == nil {
			err = errors.Join(os.WriteFile(t.order.Files+"-cpu.pprof", cpu.Bytes(), 0o644), os.WriteFile(t.order.Files+"-heap.pprof", heap, 0o644))
		}
		if err != nil {
			t.Warn("the subject's profiles can't be saved: " + err.Error())
		}
	})
}
