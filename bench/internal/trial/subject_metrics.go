package trial

import (
	"bytes"
	"cmp"
	"context"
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

// ownMetrics is what the subject says of itself, in client-go's terms.
type ownMetrics struct {
	// queues has, by name, the work queues of its DaemonSet controller, and syncQueue names the one that holds DaemonSets.
	queues    map[string]queueWork
	syncQueue string
	hasClient bool
	// throttled is the time that its requests waited for its own rate limit.
	throttled float64
}

// queueWork is how many items a work queue's workers have finished, and how long they took.
type queueWork struct{ items, seconds float64 }

// scrape is nil if the subject has no metrics. It keeps the text beside the logs.
func (t *T) scrape(when string) *ownMetrics {
	if t.testbed.Profile.Metrics == "" {
		return nil
	}
	text, err := t.testbed.Replicas.Installation.Metrics(t.ctx)
	var own *ownMetrics
	if err == nil {
		t.Must(logfile.Save(t.order.Files+"-metrics-"+when+".txt", text))
		own, err = parseOwnMetrics(text)
	}
	if err != nil {
		t.Warn("the subject's metrics can't be read")
		t.Must(logfile.Save(t.order.Files+"-metrics-"+when+".err", []byte(err.Error()+"\n")))
	}
	return own
}

func parseOwnMetrics(text []byte) (*ownMetrics, error) {
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	if err != nil {
		return nil, err
	}
	own := &ownMetrics{queues: map[string]queueWork{}}
	for _, m := range families["workqueue_work_duration_seconds"].GetMetric() {
		for _, label := range m.GetLabel() {
			if name := label.GetValue(); label.GetName() == "name" && daemonSetQueue.MatchString(name) {
				work := own.queues[name]
				own.queues[name] = queueWork{work.items + float64(m.GetHistogram().GetSampleCount()), work.seconds + m.GetHistogram().GetSampleSum()}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(own.queues)) {
		if !sideQueue.MatchString(name) && (own.syncQueue == "" || len(name) < len(own.syncQueue)) {
			own.syncQueue = name
		}
	}
	for _, m := range families["rest_client_rate_limiter_duration_seconds"].GetMetric() {
		own.hasClient, own.throttled = true, own.throttled+m.GetHistogram().GetSampleSum()
	}
	return own, nil
}

// A controller names its work queues after itself, and adds to the name of each that holds something else than
// DaemonSets. From 1.33 on, upstream's has daemonset and daemonset-node-updates.
var (
	daemonSetQueue = regexp.MustCompile(`(?i)daemon[-_]?set`)
	sideQueue      = regexp.MustCompile(`(?i)daemon[-_]?set.*(node|pod)`)
)

func (o *ownMetrics) since(before *ownMetrics) *ownMetrics {
	if o == nil || before == nil {
		return nil
	}
	added := &ownMetrics{queues: map[string]queueWork{}, syncQueue: o.syncQueue, hasClient: o.hasClient, throttled: o.throttled - before.throttled}
	for name, work := range o.queues {
		added.queues[name] = queueWork{work.items - before.queues[name].items, work.seconds - before.queues[name].seconds}
	}
	return added
}

// syncs is false if the subject has no metrics of the queue that holds DaemonSets.
func (o *ownMetrics) syncs() (queueWork, bool) {
	if o == nil || o.syncQueue == "" {
		return queueWork{}, false
	}
	return o.queues[o.syncQueue], true
}

func (t *T) reportOwn(own *ownMetrics) {
	if own == nil {
		return
	}
	if syncs, has := own.syncs(); has {
		t.Report(Fact("syncs", stats.Count), syncs.items)
		t.Report(Fact("sync_time", stats.Seconds), syncs.seconds)
	}
	for _, name := range slices.Sorted(maps.Keys(own.queues)) {
		if name != own.syncQueue {
			t.Report(Metric{Name: "queue_items", Part: name, Unit: stats.Count, Informative: true}, own.queues[name].items)
		}
	}
	if own.hasClient {
		t.Report(Fact("client_throttled", stats.Seconds), own.throttled)
	}
}

// takeProfiles saves the subject's CPU profile from now until stop, and then its heap. How long that will be isn't
// known, so it takes a second at a time, and joins them.
func (t *T) takeProfiles() (stop func()) {
	if !t.order.Pprof {
		return func() {}
	}
	base, subject := strings.TrimSuffix(t.testbed.Profile.Bench.Pprof, "/"), t.testbed.Replicas.Installation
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
		err = cmp.Or(heapErr, err)
		if err == nil {
			err = errors.Join(os.WriteFile(t.order.Files+"-cpu.pprof", cpu.Bytes(), 0o644), os.WriteFile(t.order.Files+"-heap.pprof", heap, 0o644))
		}
		if err != nil {
			t.Warn("the subject's profiles can't be saved: " + err.Error())
		}
	})
}
