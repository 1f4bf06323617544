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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/results"
)

const examples = "../../docs/examples/"

func beginBench(t *testing.T, args ...string) *session {
	return beginCommand(t, "bench", append([]string{"--nodes=12", "--events=4"}, args...)...)
}

// figure finds one by its variant, its metric and any part, with spaces between them.
func (s *session) figure(report *results.Report, name string) results.Benchmark {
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

func (s *session) samples(report *results.Report, name string) Assertion {
	return s.ExpectWithOffset(1, s.figure(report, name).Samples)
}

var (
	none     = HaveExactElements(BeZero())
	some     = HaveExactElements(BeNumerically(">", 0))
	flawless = HaveEach(HaveField("Flaws", BeEmpty()))
)

func TestEveryScenarioOnTheDefaultRelease(t *testing.T) {
	t.Parallel()
	s := beginBench(t, "converge", "resync", "fanout", "affinity", "scaledown", "rollout/clocks-behind", "rollout/surge")
	report := s.end(0)
	for _, b := range report.Benchmarks {
		s.Expect(b.Samples).NotTo(BeEmpty(), b.Variant+" "+b.Metric)
		if b.Variant != "clocks-behind" {
			s.Expect(b.Flaws).To(BeEmpty(), b.Variant)
		}
	}
	s.samples(report, "1-daemonset time_to_available").To(HaveLen(12))
	s.samples(report, "20-daemonsets requests_by_kind create pods").To(ConsistOf(20.0))
	s.samples(report, "capacity-freed latency").To(HaveLen(4))
	s.samples(report, "own-pod syncs_per_event").To(some)
	s.samples(report, "one-term pods_evicted").To(ConsistOf(2.0))
	s.samples(report, "irrelevant-labels syncs").To(none)
	s.samples(report, "irrelevant-labels queue_items daemonset-node-updates").To(ConsistOf(4.0))
	s.samples(report, "heartbeats pods_created").To(none)
	s.samples(report, "clocks-behind early_passes").To(some)
	s.samples(report, "surge peak_unavailable").To(none)
	s.samples(report, "nodes-deleted graceful_share").To(none)
	s.samples(report, "tainted graceful_share").To(ConsistOf(1.0))
	s.samples(report, "tainted pods_recreated").To(none)
	s.samples(report, "wildcard-toleration pods_recreated").To(some)
	s.Expect(s.stdout.String()).To(ContainSubstring("MEASURED, with flaws in rollout/clocks-behind: 21 of 21 trials ran"))
}

func TestTheReferenceDoesWhatTheReleaseDoesNot(t *testing.T) {
	t.Parallel()
	s := beginBench(t, "--controller=reference+keep-on-unlabel", "rollout/clocks-behind", "affinity/one-term")
	report := s.end(0)
	s.Expect(report.Benchmarks).To(flawless)
	s.samples(report, "clocks-behind early_passes").To(none)
	s.samples(report, "clocks-behind wall_to_ideal").To(ConsistOf(BeNumerically(">=", 1)))
	s.samples(report, "one-term pods_evicted").To(none)
}

func TestWhatIsNeverAnsweredIsNoGoodFigure(t *testing.T) {
	t.Parallel()
	s := beginBench(t, "--controller=reference+capacity-asleep+no-skew-requeue", "resync/capacity-freed", "rollout/clocks-ahead")
	report := s.end(0)
	s.samples(report, "capacity-freed missed").To(ConsistOf(4.0))
	s.Expect(s.figure(report, "capacity-freed latency")).To(And(HaveField("AtLeast", HaveLen(4)), HaveField("Samples", HaveEach(BeNumerically(">=", 10)))))
	s.Expect(s.figure(report, "capacity-freed subject_cpu").Flaws).To(ConsistOf("missed events"))
	s.samples(report, "clocks-ahead stalled").To(some)
	s.Expect(s.figure(report, "clocks-ahead wall").AtLeast).To(HaveLen(1))
	s.Expect(s.stdout.String()).To(MatchRegexp(`latency p50 +>`))
}

// A busy machine can only add to what is planted, so these bounds are no race.
func TestPlantedCostsAndBrokenInvariantsShow(t *testing.T) {
	t.Parallel()
	s := beginBench(t, "--controller=reference+delay=200ms+burn=20ms+create-twice", "--pprof", "resync/pod-deleted", "fanout/other-pod")
	report := s.end(1)
	s.samples(report, "pod-deleted latency").To(HaveEach(BeNumerically(">=", 0.2)))
	s.samples(report, "other-pod subject_cpu_per_event").To(ConsistOf(BeNumerically(">=", 0.017)))
	s.Expect(report.Benchmarks).To(HaveEach(HaveField("Flaws", ContainElement("one-pod-per-node"))))
	s.Expect(filepath.Glob(filepath.Join(s.out, "logs/resync/*.pprof"))).To(HaveLen(2))

	again, err := command("report", "--rejudge", s.out).Output()
	s.Expect(codeOf(err)).To(Equal(1))
	s.Expect(string(again)).To(And(ContainSubstring("judged again: none"), ContainSubstring("Broken invariants\n  one-pod-per-node")))
}

// The poller works whether or not anything happens, so the events add nothing to its idle rate.
func TestPollingIsNeverFree(t *testing.T) {
	t.Parallel()
	poller := wrapper(t, `while sleep 0.05; do :; done & exec "$real" "$@"`)
	s := beginBench(t, "--controller="+poller, "affinity/heartbeats")
	report := s.end(0)
	for _, metric := range []string{"subject_cpu", "subject_cpu_per_event", "subject_idle"} {
		s.samples(report, "heartbeats "+metric).To(some, metric)
	}
	s.samples(report, "heartbeats subject_cpu_above_idle").To(ConsistOf(BeNumerically("<", s.figure(report, "heartbeats subject_cpu").Samples[0])))
}

func TestASweepOfTheUsersCluster(t *testing.T) {
	t.Parallel()
	s := beginCommand(t, "bench", "converge", "--controller=reference", "--nodes=20,10", "--repeat=2", "--metrics-addr=:0",
		"--workload="+examples+"daemonsets.yaml", "--nodes-from="+examples+"nodes.yaml")
	s.until("live metrics are at ")
	_, address, _ := strings.Cut(s.progress.Text(), " at ")
	s.until("converge/workload, 10 nodes, repeat 1")
	answer, err := http.Get(address)
	s.Expect(err).NotTo(HaveOccurred())
	defer answer.Body.Close()
	s.Expect(io.ReadAll(answer.Body)).To(And(ContainSubstring("rollcall_bench_wall_seconds{"), ContainSubstring("rollcall_trial_pods_ready")))

	report := s.end(0)
	s.Expect(report.Benchmarks).To(flawless)
	for name, nodes := range map[string]int{"cni-agent": 10, "log-shipper": 9, "gpu-plugin": 1} {
		s.Expect(s.figure(report, "workload daemonset_time_to_created "+name).Repeats).To(ConsistOf(nodes, nodes))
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
	s.Expect(walls).To(And(HaveLen(4), ContainElements(s.figure(report, "workload wall").Samples)))
}

func TestWhatEndsABenchmarkInTheMiddle(t *testing.T) {
	for name, c := range map[string]struct {
		blow func(*session)
		code int
	}{
		"Ctrl-C":      {func(s *session) { s.Expect(s.Process.Signal(syscall.SIGINT)).To(Succeed()) }, 130},
		"the subject": {func(s *session) { s.kill("rollcall-reference") }, 1},
		"the fleet":   {func(s *session) { s.kill("rollcall-fleet") }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := beginBench(t, "--controller=reference", "rollout/clocks-ahead")
			// It is written once the subject has served the trial's first pods, and stays the same process.
			s.Eventually(func() ([]string, error) { return filepath.Glob(filepath.Join(s.out, "logs/rollout/*-before.txt")) }, "2m").ShouldNot(BeEmpty())
			c.blow(s)
			s.Expect(s.end(c.code).Benchmarks).To(BeEmpty())
		})
	}
}

func TestAWorkloadThatTheAPIServerRefuses(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "mine.yaml")
	NewWithT(t).Expect(os.WriteFile(path, []byte("\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: a}, spec: {template: {spec: {containers: [{name: a}]}}}}"), 0o644)).To(Succeed())
	s := beginBench(t, "--controller=reference", "--workload="+path, "converge")
	s.until("mine.yaml:2: the API server refuses a")
	s.end(2)
}

func TestBenchmarksOnAnExistingCluster(t *testing.T) {
	t.Parallel()
	h := simulatedHost(t)
	h.inhabit(4)
	before := h.inventory()
	s := beginBench(t, h.flags("--allow-foreign-pods", "--nodes=4", "--workload="+examples+"daemonsets.yaml", "converge", "resync/subject-restarted", "fanout/own-pod")...)
	report := s.end(0)
	s.samples(report, "workload wall").To(some)
	for _, name := range []string{"workload subject_cpu", "workload subject_memory", "workload requests", "own-pod subject_cpu_per_event"} {
		s.Expect(s.figure(report, name)).To(And(HaveField("Samples", BeEmpty()), HaveField("Unavailable", Not(BeEmpty()))))
	}
	s.Expect(report.Trials[1].Skipped).To(ContainSubstring("can't be restarted"))
	s.Expect(h.inventory()).To(Equal(before))
	s.Expect(h.client.SchedulingV1().PriorityClasses().List(t.Context(), metav1.ListOptions{LabelSelector: objects.FleetLabel})).To(HaveField("Items", BeEmpty()))
}
