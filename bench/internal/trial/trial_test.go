package trial

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/testenv"
)

func TestCPUAboveIdleRate(t *testing.T) {
	for name, c := range map[string]struct {
		readings    []float64
		cpu         time.Duration
		above       float64
		significant bool
	}{
		"waits for events":              {[]float64{0, 0, 0}, time.Second, 1, true},
		"polls, and does nothing else":  {[]float64{0.02, 0.02, 0.02}, 190 * time.Millisecond, 0, false},
		"polls, and a little more":      {[]float64{0.02, 0.02, 0.02}, 210 * time.Millisecond, 0.01, false},
		"polls in bursts":               {[]float64{0, 0.06, 0}, 400 * time.Millisecond, 0.2, false},
		"polls, and works hard besides": {[]float64{0, 0.06, 0}, 2200 * time.Millisecond, 2, true},
	} {
		above, significant := idleRateOf(c.readings...).above(c.cpu, 10*time.Second)
		NewWithT(t).Expect(above).To(BeNumerically("~", c.above, 1e-9), name)
		NewWithT(t).Expect(significant).To(Equal(c.significant), name)
	}
}

func TestOnlyTheQueueOfDaemonSetsCountsAsSyncs(t *testing.T) {
	for want, others := range map[string][]string{
		"daemonset":            {"daemonset-node-updates", "garbage_collector_graph_changes"},
		"daemonset-controller": {"daemonset-nodes", "cloneset-controller"},
		"ExtendedDaemonSet":    {"ExtendedDaemonSetSetting"},
		"":                     {"daemonset_pod_events", "deployment"},
	} {
		g, text := NewWithT(t), "# TYPE workqueue_work_duration_seconds histogram\n"
		for i, name := range append([]string{want}, others...) {
			text += fmt.Sprintf("workqueue_work_duration_seconds_count{controller=\"daemonset\",name=%q} %d\n", name, 3+10*i)
		}
		metrics, err := parseSubjectMetrics([]byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		increase := metrics.since(&subjectMetrics{queues: map[string]queueWork{want: {items: 1}}})
		g.Expect(increase.syncQueue).To(Equal(want))
		g.Expect(increase.queues[want].items).To(Equal(2*OneIf(want != "")), want)
		g.Expect(metrics.queues).To(HaveKey(others[0]))
	}
}

// offlineTrial returns a trial that can report, but has no cluster.
func offlineTrial(userDaemonSets ...string) *T {
	cluster := &miniature.Cluster{}
	for _, name := range userDaemonSets {
		cluster.Workload = &miniature.Workload{}
		cluster.DaemonSets = append(cluster.DaemonSets, bulk.NewDaemonSet(name))
	}
	return &T{Driver: &bulk.Driver{Cluster: &bulk.Cluster{}}, testbed: &Testbed{Environment: &testenv.Environment{}}, params: Params{Miniature: cluster}, ctx: context.Background()}
}

// reported returns a trial's metrics as "name[ part]=samples", or "name=unavailable".
func reported(t *T) (lines []string) {
	for _, b := range t.outcome.Benchmarks {
		value := fmt.Sprint(b.Samples)
		if b.Unavailable != "" {
			value = "unavailable"
		}
		lines = append(lines, strings.TrimSpace(b.Metric+" "+b.Part)+"="+value)
	}
	return lines
}

func TestSubjectMetricsAreReportedAsIncreases(t *testing.T) {
	g := NewWithT(t)
	scrape := func(scale int) *subjectMetrics {
		metrics, err := parseSubjectMetrics(fmt.Appendf(nil, `# TYPE workqueue_work_duration_seconds histogram
workqueue_work_duration_seconds_count{name="daemonset"} %[1]d0
workqueue_work_duration_seconds_sum{name="daemonset"} %[1]d
workqueue_work_duration_seconds_count{name="daemonset-node-updates"} %[1]d00
# TYPE rest_client_rate_limiter_duration_seconds histogram
rest_client_rate_limiter_duration_seconds_sum{verb="GET"} %[1]d
rest_client_rate_limiter_duration_seconds_sum{verb="PUT"} %[1]d
`, scale))
		g.Expect(err).NotTo(HaveOccurred())
		return metrics
	}
	trial := offlineTrial()
	trial.reportSubjectMetrics(scrape(3).since(nil))
	g.Expect(reported(trial)).To(BeEmpty())
	trial.reportSubjectMetrics(scrape(3).since(scrape(1)))
	g.Expect(reported(trial)).To(HaveExactElements("syncs=[20]", "sync_time=[2]", "queue_items daemonset-node-updates=[200]", "client_throttled=[4]"))
	g.Expect(parseSubjectMetrics([]byte("<html>"))).Error().To(HaveOccurred())
}

func TestAllocationsLeaveOutTheScrape(t *testing.T) {
	g := NewWithT(t)
	scrape := func(objects int) *subjectMetrics {
		const text = "# TYPE go_memstats_mallocs_total counter\ngo_memstats_mallocs_total %d\n" +
			"# TYPE go_memstats_alloc_bytes_total counter\ngo_memstats_alloc_bytes_total %[1]d00\n"
		metrics, err := parseSubjectMetrics(fmt.Appendf(nil, text, objects))
		g.Expect(err).NotTo(HaveOccurred())
		return metrics
	}
	before, trial := scrape(1000), offlineTrial()
	before.perScrape = allocations{100, 10000}
	trial.reportAllocations(scrape(1600).since(before), "_per_event", 10)
	g.Expect(reported(trial)).To(HaveExactElements("subject_allocations_per_event=[50]", "subject_allocated_per_event=[5000]"))
	g.Expect(trial.outcome.Benchmarks).To(HaveExactElements(HaveField("Floor", 5.0), HaveField("Floor", 500.0)))
}

func TestInvalidReasonsMarkEveryMetric(t *testing.T) {
	for name, c := range map[string]struct {
		report func(*T)
		broken []string
		want   []string
	}{
		"every event answered": {report: func(t *T) { t.ReportMissed([]Sample{{Value: 9}}) }},
		"only a warning":       {report: func(t *T) { t.Warn("busy") }},
		"a missed event":       {report: func(t *T) { t.ReportMissed([]Sample{{Value: 1}, {AtLeast: true}}) }, want: []string{"missed events"}},
		"stalled twice":        {report: func(t *T) { t.MarkInvalid(Stalled); t.MarkInvalid(Stalled) }, want: []string{"stalled"}},
		"a broken invariant":   {report: func(*T) {}, broken: []string{"one-pod-per-node"}, want: []string{"one-pod-per-node"}},
	} {
		g, trial := NewWithT(t), offlineTrial()
		trial.Report(Cost("wall", stats.Seconds), 1)
		c.report(trial)
		trial.finishReport(c.broken)
		g.Expect(reported(trial)).To(ContainElement(fmt.Sprintf("invariants_broken=[%d]", len(c.broken))), name)
		for _, b := range trial.outcome.Benchmarks {
			g.Expect(b.InvalidReasons).To(Equal(c.want), name)
			g.Expect(b.InvalidRepeats).To(Equal(len(c.want)), name)
		}
	}
}

func TestHowAVariantEnds(t *testing.T) {
	run := func(variant func(*T)) (*T, error) {
		trial := offlineTrial()
		trial.Report(Cost("wall", stats.Seconds), 1)
		trial.params.Variant.Run = variant
		return trial, trial.runVariant()
	}
	g := NewWithT(t)
	skipped, err := run(func(t *T) { t.Skip("no %s", "taints") })
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(skipped.outcome.Skipped).To(Equal("no taints"))
	g.Expect(reported(skipped)).To(BeEmpty())

	failed, err := run(func(t *T) { t.Must(io.EOF) })
	g.Expect(err).To(MatchError(io.EOF))
	g.Expect(reported(failed)).To(ConsistOf("wall=[1]"))

	_, err = run(func(*T) { panic("nil map") })
	g.Expect(err).To(MatchError(HavePrefix("a bug in rollcall: nil map")))
}

func TestAggregates(t *testing.T) {
	g := NewWithT(t)
	samples := []Sample{{DaemonSet: "a", Value: 1, AtLeast: true}, {DaemonSet: "a", Value: 2}, {DaemonSet: "b", Value: 6}}
	g.Expect(Sum(samples)).To(Equal(Sample{Value: 9, AtLeast: true}))
	g.Expect(Mean(samples)).To(Equal(Sample{Value: 3, AtLeast: true}))
	g.Expect(Max(samples[1:])).To(Equal(Sample{Value: 6}))
	g.Expect(Mean(nil)).To(BeZero())

	builtIn, users := offlineTrial(), offlineTrial("a", "b", "idle")
	for _, trial := range []*T{builtIn, users} {
		trial.ReportAggregate(Cost("n", stats.Count), Sum, samples)
		trial.ReportDistribution(Cost("d", stats.Count), samples[1:])
		trial.ReportDistribution(Cost("empty", stats.Count), nil)
	}
	g.Expect(reported(builtIn)).To(HaveExactElements("n=[9]", "d=[2 6]"))
	g.Expect(reported(users)).To(HaveExactElements(
		"n=[9]", "daemonset_n a=[3]", "daemonset_n b=[6]", "d=[2 6]", "daemonset_d a=[2]", "daemonset_d b=[6]"))
}

func TestCostsThatCannotBeReadAreUnavailable(t *testing.T) {
	g, trial := NewWithT(t), offlineTrial()
	trial.Existing = true
	trial.ReportCosts(&Measurement{busy: time.Minute, processCPU: map[string]float64{FleetProcess: 1, rollcallProcess: 2}}, 10)
	g.Expect(reported(trial)).To(HaveExactElements(
		"subject_cpu_per_event=unavailable", "requests_per_event=unavailable", "syncs_per_event=unavailable", "subject_cpu=unavailable",
		"subject_idle=unavailable", "subject_cpu_above_idle=unavailable", "subject_memory=unavailable",
		"subject_allocations_per_event=unavailable", "subject_allocated_per_event=unavailable", "tap_bytes_per_event=unavailable", "requests=unavailable",
		"harness_cpu=[3]", "fleet_cpu=[1]", "rollcall_cpu=[2]", "control_plane_cpu=unavailable", "process_cpu fleet=[1]", "process_cpu rollcall=[2]"))
	g.Expect(trial.outcome.Bottleneck).To(Equal("unknown"))
}

func TestRequestsAreCountedByVerbAndResource(t *testing.T) {
	create := history.Event{Request: &history.Request{Verb: history.Create, Resource: history.Pods}}
	status := history.Event{Request: &history.Request{Verb: history.Update, Resource: "daemonsets.apps", Subresource: "status"}}
	counts := countByKind([]history.Event{create, status, create})
	NewWithT(t).Expect(counts).To(Equal(map[string]float64{"create pods": 2, "update daemonsets/status": 1}))
}

func TestBottleneck(t *testing.T) {
	for name, c := range map[string]struct {
		cpu  map[string]float64 // in 10 s on two cores
		want string
	}{
		"over 70% of a core":            {map[string]float64{"subject": 7.1, "etcd": 1}, "subject"},
		"over 70% of the machine":       {map[string]float64{"subject": 4, "etcd": 4, "kube-apiserver": 6.1}, "kube-apiserver"},
		"nothing is busy":               {map[string]float64{"subject": 6.9, "etcd": 6.9}, "none"},
		"the subject can't be read":     {map[string]float64{"fleet": 6, "etcd": 6, "rollcall": 6}, "unknown"},
		"busy whatever the subject did": {map[string]float64{"fleet": 8}, "fleet"},
	} {
		NewWithT(t).Expect(bottleneck(c.cpu, 10, 2)).To(Equal(c.want), name)
	}
}

func TestTimeouts(t *testing.T) {
	g := NewWithT(t)
	g.Expect(newTimeouts(1000, 5000, false)).To(Equal(Timeouts{Progress: 12100 * time.Millisecond, canary: 30 * time.Second}))
	g.Expect(newTimeouts(0, 0, true)).To(Equal(Timeouts{Progress: 35 * time.Second, canary: 35 * time.Second, scheduling: 10 * time.Second}))
	slow := []*appsv1.DaemonSet{bulk.NewDaemonSet("a"), bulk.NewDaemonSet("b", objects.MinReady(5*time.Second))}
	g.Expect(Timeouts{Progress: time.Second}.Deploy(slow)).To(Equal(41 * time.Second))

	// The timeout grows only where an event calls for several pods.
	g.Expect(PlusQueueing(10*time.Second, 15, 30)).To(Equal(10 * time.Second))
	g.Expect(PlusQueueing(10*time.Second, 30, 30)).To(Equal(10 * time.Second))
	g.Expect(PlusQueueing(10*time.Second, 230, 30)).To(Equal(20 * time.Second))
}

func TestEventCountAndInterval(t *testing.T) {
	for _, c := range []struct {
		nodes, count int
		interval     time.Duration
	}{{1, 1, 100 * time.Millisecond}, {10, 5, 100 * time.Millisecond}, {1000, 30, 100 * time.Millisecond}, {5000, 30, 500 * time.Millisecond}} {
		trial := &T{Nodes: make([]*corev1.Node, c.nodes), params: Params{Events: 30}}
		NewWithT(t).Expect(trial.EventCount()).To(Equal(c.count), "%d nodes", c.nodes)
		NewWithT(t).Expect(trial.EventInterval()).To(Equal(c.interval), "%d nodes", c.nodes)
	}
}

func TestJitterIsSeededAndDoesNotAccumulate(t *testing.T) {
	g, start := NewWithT(t), time.Unix(0, 0)
	due := dueTimes(start, 100, time.Second, rand.New(rand.NewPCG(1, 2)))
	g.Expect(dueTimes(start, 100, time.Second, rand.New(rand.NewPCG(1, 2)))).To(Equal(due))
	for i, at := range due {
		g.Expect(at.Sub(start).Seconds() - float64(i)).To(BeNumerically("~", 0.125, 0.125))
	}
}

func TestTargetsAreDistinctAndSchedulable(t *testing.T) {
	g, trial := NewWithT(t), &T{random: rand.New(rand.NewPCG(1, 2))}
	for i := range 6 {
		trial.Nodes = append(trial.Nodes, objects.Node(fmt.Sprint("n", i), "fleet", "pool", objects.Label("index", fmt.Sprint(i))))
	}
	trial.EditNode(5, objects.Taint("dedicated", corev1.TaintEffectNoSchedule))
	daemonSets := []*appsv1.DaemonSet{
		bulk.NewDaemonSet("one", objects.Requiring(objects.Term("index", corev1.NodeSelectorOpIn, "2"))),
		bulk.NewDaemonSet("all"),
		bulk.NewDaemonSet("huge", objects.Requesting(resource.MustParse("99"))),
	}
	trial.forecast = trial.Predict(daemonSets)
	g.Expect(trial.PickTargets(daemonSets, 2)).To(HaveExactElements(Target{"one", "n2", 2}, HaveField("DaemonSet", "all")))
	g.Expect(trial.PickTargets(daemonSets, 99)).To(ConsistOf(
		Target{"all", "n0", 0}, Target{"all", "n1", 1}, Target{"one", "n2", 2}, Target{"all", "n3", 3}, Target{"all", "n4", 4}))
}
