package main

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/perf/benchfmt"

	"github.com/rollcall/rollcall/results"
)

const examples = "../../docs/examples/"

func startBench(t *testing.T, args ...string) *testRun {
	return startCommand(t, "bench", append([]string{"--nodes=12", "--events=4"}, args...)...)
}

// metric returns the benchmark with the given variant, metric and optional part, separated by spaces.
func (s *testRun) metric(report *results.Report, name string) results.Benchmark {
	var names []string
	for _, b := range report.Benchmarks {
		names = append(names, strings.TrimSpace(b.Variant+" "+b.Metric+" "+b.Part))
		if names[len(names)-1] == name {
			return b
		}
	}
	s.Expect(names).To(ContainElement(name))
	return results.Benchmark{}
}

func (s *testRun) samples(report *results.Report, name string) Assertion {
	return s.ExpectWithOffset(1, s.metric(report, name).Samples)
}

var (
	none     = HaveExactElements(BeZero())
	some     = HaveExactElements(BeNumerically(">", 0))
	allValid = HaveEach(HaveField("InvalidReasons", BeEmpty()))
)

func TestTheReferenceHonoursSkewAndKeepsUnlabelledPods(t *testing.T) {
	t.Parallel()
	s := startBench(t, "--controller=reference+keep-on-unlabel", "rollout/clocks-behind", "affinity/one-term")
	report := s.awaitReport(0)
	s.Expect(report.Benchmarks).To(allValid)
	s.samples(report, "clocks-behind early_passes").To(none)
	s.samples(report, "clocks-behind wall_to_ideal").To(ConsistOf(BeNumerically(">=", 1)))
	s.samples(report, "one-term pods_evicted").To(none)
}

func TestMissedEventsAndStallsInvalidateMetrics(t *testing.T) {
	t.Parallel()
	s := startBench(t, "--controller=reference+capacity-asleep+no-skew-requeue", "resync/capacity-freed", "rollout/clocks-ahead")
	report := s.awaitReport(0)
	s.samples(report, "capacity-freed missed").To(ConsistOf(4.0))
	s.Expect(s.metric(report, "capacity-freed latency")).To(And(HaveField("AtLeast", HaveLen(4)), HaveField("Samples", HaveEach(BeNumerically(">=", 10)))))
	s.Expect(s.metric(report, "capacity-freed subject_cpu").InvalidReasons).To(ConsistOf("missed events"))
	s.samples(report, "clocks-ahead stalled").To(some)
	s.Expect(s.metric(report, "clocks-ahead wall").AtLeast).To(HaveLen(1))
	s.Expect(s.stdout.String()).To(MatchRegexp(`latency p50 +>`))
}

// A busy machine can only add to what is planted, so these bounds are no race.
func TestPlantedCostsAndBrokenInvariantsShow(t *testing.T) {
	t.Parallel()
	s := startBench(t, "--controller=reference+delay=200ms+burn=20ms+create-twice", "--pprof", "resync/pod-deleted", "fanout/other-pod")
	report := s.awaitReport(1)
	s.samples(report, "pod-deleted latency").To(HaveEach(BeNumerically(">=", 0.2)))
	s.samples(report, "other-pod subject_cpu_per_event").To(ConsistOf(BeNumerically(">=", 0.017)))
	s.Expect(report.Benchmarks).To(HaveEach(HaveField("InvalidReasons", ContainElement("one-pod-per-node"))))
	s.Expect(filepath.Glob(filepath.Join(s.out, "logs/resync/*.pprof"))).To(HaveLen(2))

	rejudged, err := command("report", "--rejudge", s.out).Output()
	s.Expect(exitCodeOf(err)).To(Equal(1))
	s.Expect(string(rejudged)).To(And(ContainSubstring("judged again: none"), ContainSubstring("Broken invariants\n  one-pod-per-node")))
}

func TestEachAutoscalerEndsDaemonsInItsOwnWay(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "bench", "--controller=reference", "--nodes=30", "scaledown/wildcard-toleration", "scaledown/karpenter")
	report := s.awaitReport(0)
	s.Expect(report.Benchmarks).To(allValid)
	// Of the three nodes, the empty one never gives its daemon a signal, and the slow one has the time for a replacement.
	s.samples(report, "wildcard-toleration graceful_share").To(ConsistOf(And(BeNumerically(">", 0.3), BeNumerically("<", 0.7))))
	s.samples(report, "wildcard-toleration pods_recreated").To(some)
	s.samples(report, "karpenter graceful_share").To(ConsistOf(1.0))
	s.samples(report, "karpenter pods_recreated").To(none)
}

func TestNodesThatJoinInAStormOrInChurnAndPodsThatAreRefused(t *testing.T) {
	t.Parallel()
	s := startBench(t, "--controller=reference+delay=100ms", "resync/heartbeat-storm", "resync/after-refusals", "churn", "--duration=10s")
	report := s.awaitReport(0)
	s.Expect(report.Benchmarks).To(allValid)
	s.samples(report, "heartbeat-storm latency").To(And(HaveLen(4), HaveEach(BeNumerically(">=", 0.1))))
	s.samples(report, "heartbeat-storm subject_allocations_per_event").To(some)
	s.samples(report, "after-refusals requests_by_kind create pods").To(ConsistOf(BeNumerically(">", 30)))
	s.samples(report, "during-rollouts latency").To(HaveLen(15))
	s.samples(report, "during-rollouts rollout_time").To(some)
	// The last nodes to join stay, and their pods take half a second to start.
	s.samples(report, "during-rollouts node_seconds_without_daemon").To(ConsistOf(BeNumerically(">=", 6)))

	rejudged, err := command("report", "--rejudge", s.out).Output()
	s.Expect(err).NotTo(HaveOccurred(), string(rejudged))
}

// The poller works whether or not anything happens, so the events add nothing to its idle rate.
func TestAPollingSubjectShowsItsIdleCPU(t *testing.T) {
	t.Parallel()
	poller := wrapperScript(t, `while sleep 0.05; do :; done & exec "$real" "$@"`)
	s := startBench(t, "--controller="+poller, "affinity/heartbeats")
	report := s.awaitReport(0)
	for _, metric := range []string{"subject_cpu", "subject_cpu_per_event", "subject_idle"} {
		s.samples(report, "heartbeats "+metric).To(some, metric)
	}
	s.samples(report, "heartbeats subject_cpu_above_idle").To(ConsistOf(BeNumerically("<", s.metric(report, "heartbeats subject_cpu").Samples[0])))
}

func TestASizeSweepWithTheUsersWorkload(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "bench", "converge", "--controller=reference", "--nodes=20,10", "--repeat=2", "--metrics-addr=:0",
		"--workload="+examples+"daemonsets.yaml", "--nodes-from="+examples+"nodes.yaml")
	s.awaitProgress("live metrics are at ")
	_, address, _ := strings.Cut(s.progress.Text(), " at ")
	s.awaitProgress("converge/workload, 10 nodes, repeat 1")
	answer, err := http.Get(address)
	s.Expect(err).NotTo(HaveOccurred())
	defer answer.Body.Close()
	s.Expect(io.ReadAll(answer.Body)).To(And(ContainSubstring("rollcall_bench_wall_seconds{"), ContainSubstring("rollcall_trial_pods_ready")))

	report := s.awaitReport(0)
	s.Expect(report.Benchmarks).To(allValid)
	for name, nodes := range map[string]int{"cni-agent": 10, "log-shipper": 9, "gpu-plugin": 1} {
		s.Expect(s.metric(report, "workload daemonset_time_to_created "+name).Repeats).To(ConsistOf(nodes, nodes))
	}
	s.Expect(report.Growth).To(ContainElement(HaveField("Metric", "wall")))
	s.Expect(os.ReadFile(filepath.Join(s.out, "metrics.openmetrics"))).To(HaveSuffix("# EOF\n"))

	text, err := os.Open(filepath.Join(s.out, "benchmarks.txt"))
	s.Expect(err).NotTo(HaveOccurred())
	defer text.Close()
	var walls []float64
	for lines := benchfmt.NewReader(text, ""); lines.Scan(); {
		s.Expect(lines.Result()).To(BeAssignableToTypeOf(&benchfmt.Result{}))
		if wall, has := lines.Result().(*benchfmt.Result).Value("wall-sec"); has {
			walls = append(walls, wall)
		}
	}
	s.Expect(walls).To(And(HaveLen(4), ContainElements(s.metric(report, "workload wall").Samples)))
}

func TestABenchmarkThatIsDisrupted(t *testing.T) {
	for name, c := range map[string]struct {
		disrupt func(*testRun)
		code    int
	}{
		"Ctrl-C":      {func(s *testRun) { s.Expect(s.Process.Signal(syscall.SIGINT)).To(Succeed()) }, 130},
		"the subject": {func(s *testRun) { s.kill("rollcall-reference") }, 1},
		"the fleet":   {func(s *testRun) { s.kill("rollcall-fleet") }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startBench(t, "--controller=reference", "rollout/clocks-ahead")
			// It is written once the subject has served the trial's first pods, and stays the same process.
			s.Eventually(func() ([]string, error) { return filepath.Glob(filepath.Join(s.out, "logs/rollout/*-before.txt")) }, "2m").ShouldNot(BeEmpty())
			c.disrupt(s)
			s.Expect(s.awaitReport(c.code).Benchmarks).To(BeEmpty())
		})
	}
}

func TestAWorkloadThatTheAPIServerRejects(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "mine.yaml")
	NewWithT(t).Expect(os.WriteFile(path, []byte("\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a}]}}}}"), 0o644)).To(Succeed())
	s := startBench(t, "--controller=reference", "--workload="+path, "converge")
	s.awaitProgress("mine.yaml:2: the API server rejects a")
	s.awaitReport(2)
}
