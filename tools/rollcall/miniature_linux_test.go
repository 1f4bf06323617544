package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/results"
)

const workloads = "testdata/workloads/"

func TestTheFleetLeavesPendingWhatTheSchedulerDoes(t *testing.T) {
	want := []results.Pending{
		{DaemonSet: "second", Reason: "Too many pods", Pods: 1},
		{DaemonSet: "humble", Reason: "Insufficient cpu", Pods: 1},
		{DaemonSet: "port-seeker", Reason: "node(s) didn't have free ports for the requested pod ports", Pods: 4},
		{DaemonSet: "follower", Reason: "node(s) didn't match pod affinity rules", Pods: 1},
		{DaemonSet: "loner", Reason: "node(s) didn't match pod anti-affinity rules", Pods: 2},
		{DaemonSet: "spread", Reason: "node(s) didn't match pod topology spread constraints", Pods: 1},
	}
	for _, binder := range []string{"--scheduler=false", "--scheduler"} {
		t.Run(binder, func(t *testing.T) {
			t.Parallel()
			s := startCommand(t, "bench", "converge", binder, "--verbose", "--nodes=5", "--workload="+workloads+"crowded.yaml", "--nodes-from="+workloads+"crowded.nodes.yaml")
			report := s.awaitReport(0)
			s.Expect(report.Benchmarks).To(allValid)
			s.Expect(report.Trials[0].Pending).To(Equal(want))
			for name, pods := range map[string]float64{"first": 5, "second": 4, "humble": 3, "critical": 4, "port-holder": 4, "port-seeker": 0, "follower": 3, "loner": 2, "spread": 3} {
				s.samples(report, "workload daemonset_pods_running "+name).To(ConsistOf(pods), name)
			}

			h, err := history.Load(filepath.Join(s.out, report.Trials[0].History))
			s.Expect(err).NotTo(HaveOccurred())
			var messages []string
			for _, e := range h.Events {
				if e.Change != nil && e.Change.Pod != nil && daemonset.Unschedulable(e.Change.Pod) {
					messages = append(messages, e.Change.Pod.Status.Conditions[0].Message)
				}
			}
			for _, pending := range want {
				s.Expect(messages).To(ContainElement(ContainSubstring(pending.Reason)))
				s.Expect(s.stdout.String()).To(ContainSubstring(pending.String()))
			}
		})
	}
}

func TestARolloutKeepsTheUsersStrategy(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "bench", "rollout/clocks-true", "--nodes=4", "--workload="+workloads+"strategies.yaml", "--nodes-from="+workloads+"strategies.nodes.yaml")
	report := s.awaitReport(0)
	s.Expect(report.Benchmarks).To(allValid)
	s.samples(report, "clocks-true daemonset_allowed_unavailable one-at-a-time").To(ConsistOf(1.0))
	s.samples(report, "clocks-true daemonset_peak_unavailable one-at-a-time").To(ConsistOf(1.0))
	s.samples(report, "clocks-true daemonset_allowed_unavailable all-at-once").To(ConsistOf(4.0))
	s.Expect(report.Benchmarks).NotTo(ContainElement(HaveField("Part", "on-delete")))
	for _, name := range []string{"one-at-a-time", "all-at-once", "host-port", "preemptor", "victim"} {
		s.Expect(len(s.metric(report, "clocks-true daemonset_wall "+name).AtLeast) > 0).To(Equal(name == "host-port"), name)
	}
	s.samples(report, "clocks-true stalled").To(some)
	s.Expect(report.Trials[0].Warnings).To(ContainElements(
		"on-delete is not rolled out: its strategy is OnDelete",
		"the rollout of host-port can't finish, since its new pods stay Pending: node(s) didn't have free ports for the requested pod ports",
	))
	h, err := history.Load(filepath.Join(s.out, report.Trials[0].History))
	s.Expect(err).NotTo(HaveOccurred())
	s.Expect(slices.DeleteFunc(h.Events, func(e history.Event) bool { return e.Stimulus == nil })).To(ContainElement(HaveField("Stimulus.Text", ContainSubstring("preempt pod victim-"))))
}

func TestPodsThatFollowOthersAndAVariantThatIsSkipped(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "bench", "resync/capacity-freed", "rollout/surge", "scaledown/tainted", "--nodes=4", "--workload="+workloads+"pod-affinity.yaml")
	report := s.awaitReport(0)
	s.Expect(report.Benchmarks).To(allValid)
	s.samples(report, "capacity-freed daemonset_latency agent").To(HaveLen(2))
	s.Expect(report.Trials).To(HaveExactElements(HaveField("Skipped", ""), HaveField("Skipped", ContainSubstring("maxSurge")), HaveField("Skipped", "")))
}

func TestAClusterThatFailsOneVariantLetsTheNextRun(t *testing.T) {
	t.Parallel()
	// The subject starts once the control plane is up. It waits at a gate, so that no pod is scheduled before the scheduler is suspended.
	gate := filepath.Join(t.TempDir(), "gate")
	subject := wrapperScript(t, fmt.Sprintf(`touch '%[1]s.reached'; until [ -e '%[1]s' ]; do sleep 0.05; done; exec "$real" "$@"`, gate))
	s := startCommand(t, "bench", "--controller", subject, "--nodes=4", "resync/capacity-freed", "affinity/heartbeats")
	s.Eventually(gate+".reached", "2m").Should(BeAnExistingFile())
	s.Expect(s.descendant("kube-scheduler").Suspend()).To(Succeed())
	s.Expect(os.WriteFile(gate, nil, 0o644)).To(Succeed())
	report := s.awaitReport(3)
	s.Expect(report.Trials).To(HaveExactElements(HaveField("Skipped", HavePrefix("the cluster failed")), HaveField("Skipped", "")))
	s.samples(report, "heartbeats pods_created").To(none)
}

func TestAnUpgradeKeepsEveryPool(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "upgrade", "reference", "reference", "--workload="+workloads+"seven-pools.yaml", "--nodes-from="+workloads+"seven-pools.nodes.yaml")
	s.awaitProgress("the cluster has 7 nodes instead of 6")
	s.awaitReport(0)
	s.Expect(s.stdout.String()).To(And(Not(ContainSubstring("agent-7")), Not(ContainSubstring("Not judged"))))
	s.Expect(command("report", "--verbose", s.out).Output()).To(MatchRegexp(`agent-7 +0 of 1 `))
}

func TestAnUpgradeNamesWhatStaysPending(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "upgrade", "reference", "reference", "--nodes=5", "--workload="+workloads+"crowded.yaml", "--nodes-from="+workloads+"crowded.nodes.yaml")
	s.awaitReport(0)
	s.Expect(s.stdout.String()).To(And(ContainSubstring("no pod runs: port-seeker"), ContainSubstring("1 pod of second stays Pending: Too many pods")))
	s.Expect(os.ReadFile(filepath.Join(s.out, "report.md"))).To(And(ContainSubstring("| second | 0 of 4 |"), Not(ContainSubstring("partial"))))
	s.Expect(os.ReadFile(filepath.Join(s.out, "upgrade.json"))).To(ContainSubstring("Insufficient cpu"))
}
