//go:build long

package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/results"
)

func TestEveryScenarioOnTheDefaultRelease(t *testing.T) {
	t.Parallel()
	s := startBench(t, "converge", "resync", "fanout", "affinity", "scaledown", "rollout/clocks-behind", "rollout/surge")
	report := s.awaitReport(0)
	for _, b := range report.Benchmarks {
		if b.Variant == "subject-restarted" && (b.Metric == "subject_allocations" || b.Metric == "subject_allocated") {
			s.Expect(b).To(And(HaveField("Samples", BeEmpty()), HaveField("Unavailable", ContainSubstring("was restarted"))))
		} else {
			s.Expect(b.Samples).NotTo(BeEmpty(), b.Variant+" "+b.Metric)
		}
		if b.Variant != "clocks-behind" {
			s.Expect(b.InvalidReasons).To(BeEmpty(), b.Variant)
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
	s.samples(report, "tainted pods_recreated").To(none)
	s.samples(report, "wildcard-toleration pods_recreated").To(some)
	s.samples(report, "many-daemonsets latency").To(HaveLen(120))
	s.samples(report, "label-storm queue_items daemonset-node-updates").To(some)
	s.samples(report, "large-template tap_bytes_per_event").To(ConsistOf(BeNumerically(">", 30_000)))
	s.samples(report, "orphans-elsewhere subject_memory").To(ConsistOf(BeNumerically(">", 1.5*s.metric(report, "resync subject_memory").Samples[0])))
	s.Expect(len(report.Trials)).To(BeNumerically(">=", 21))
	s.Expect(s.stdout.String()).To(ContainSubstring("MEASURED, but invalid in rollout/clocks-behind: %[1]d of %[1]d trials ran", len(report.Trials)))
}

func TestBenchmarksOnAnExistingCluster(t *testing.T) {
	t.Parallel()
	h := startExistingCluster(t)
	h.runDaemonSets(4)
	before := h.inventory()
	s := startBench(t, h.flags("--allow-foreign-pods", "--nodes=4", "--workload="+examples+"daemonsets.yaml", "converge", "resync/subject-restarted", "fanout/own-pod")...)
	report := s.awaitReport(0)
	s.samples(report, "workload wall").To(some)
	for _, name := range []string{"workload subject_cpu", "workload subject_memory", "workload requests", "own-pod subject_cpu_per_event"} {
		s.Expect(s.metric(report, name)).To(And(HaveField("Samples", BeEmpty()), HaveField("Unavailable", Not(BeEmpty()))))
	}
	s.Expect(report.Trials[1].Skipped).To(ContainSubstring("can't be restarted"))
	s.Expect(h.inventory()).To(Equal(before))
	s.Expect(h.client.SchedulingV1().PriorityClasses().List(t.Context(), metav1.ListOptions{LabelSelector: objects.FleetLabel})).To(HaveField("Items", BeEmpty()))
}

func TestARunThatLosesItsObjectsHasNoVerdict(t *testing.T) {
	t.Parallel()
	commands := map[string][]string{"conformance": {"--focus=node-ahead-becomes-available"}, "bench": {"rollout/clocks-true", "--nodes=6"}}
	for name, args := range commands {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			h := startExistingCluster(t)
			before := h.inventory()
			var s *testRun
			start := func() { s = startCommand(t, name, h.flags(args...)...) }
			hasNoVerdict := func(cause string) {
				report := s.awaitReport(3)
				h.Expect(s.stdout.String()).To(MatchRegexp(cause))
				h.Expect(outcomes(report)).NotTo(ContainElement(results.Fail))
				h.Expect(report.Trials).To(BeEmpty())
				h.Expect(h.inventory()).To(Equal(before))
			}

			h.awaitDaemonSet(start)
			stopped := s.descendants()
			for _, p := range stopped {
				_ = p.Suspend() // It may have ended.
			}
			cleaned := s.clean(h.flags()...)
			for _, p := range stopped {
				_ = p.Resume()
			}
			h.Expect(cleaned).To(ContainSubstring("removed the objects of rollcall-"))
			hasNoVerdict("the lease of rollcall-")

			ds := h.awaitDaemonSet(start)
			h.Expect(h.client.AppsV1().DaemonSets(ds.Namespace).Delete(t.Context(), ds.Name, metav1.DeleteOptions{})).To(Succeed())
			hasNoVerdict("someone else deleted the DaemonSet|the run's DaemonSet agent is missing")

			h.awaitDaemonSet(start)
			h.Expect(h.client.CoreV1().Nodes().DeleteCollection(t.Context(), metav1.DeleteOptions{}, metav1.ListOptions{LabelSelector: objects.FleetLabel})).To(Succeed())
			hasNoVerdict("someone else deleted node|the run's node .* is missing")
		})
	}
}

func TestUnderDebugASubjectMayBeSuspended(t *testing.T) {
	t.Parallel()
	s := startConformance(t, "--debug", "--controller=reference+never-adopt", "--focus=rollout/min-ready-seconds|ownership/orphans-adopted")
	s.Eventually(filepath.Join(s.out, "logs/specs/rollout/min-ready-seconds.log"), "1m").Should(BeARegularFile())
	subject := s.descendant("rollcall-reference")
	s.Expect(subject.Suspend()).To(Succeed())
	time.Sleep(2 * time.Minute) // This is the stimulus: longer than every timeout of a spec.
	s.Expect(subject.Resume()).To(Succeed())
	report := s.awaitReport(1)
	s.Expect(report.Specs).To(HaveExactElements(HaveField("Outcome", results.Fail), HaveField("Outcome", results.Pass)))
	s.Expect(report.Verdict).To(Equal(results.NoVerdict))
	s.Expect(os.ReadFile(filepath.Join(s.out, "logs/specs/ownership/orphans-adopted.yaml"))).To(ContainSubstring("kind: Pod"))
}

func TestTheReferencePassesWhatExploringFoundInIt(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"lost-pod", "lost-pod-frees-budget", "unreleased-pod", "failed-unseen-before-delete"} {
		s := startCommand(t, "explore", "--controller=reference", "--replay=testdata/findings/"+name+".yaml")
		s.Expect(s.awaitOutput(0)).To(ContainSubstring("failed in 0 of 5 tries"))
	}
}
