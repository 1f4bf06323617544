package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

const (
	// The folder has the DaemonSets and some pods, and the file only the DaemonSets.
	occupiedWorkload = "--workload=testdata/rehearse/occupied"
	emptyWorkload    = occupiedWorkload + "/daemons.yaml"
	fiveNodes        = "--nodes-from=testdata/rehearse/nodes.yaml"
)

// awaitRehearsal returns what rehearsal.json has on each DaemonSet, by name.
func (s *testRun) awaitRehearsal(code int) map[string]results.RehearsedDaemonSet {
	s.Expect(s.awaitReport(code).Evidence).To(BeEmpty())
	var rehearsal results.Rehearsal
	text, err := os.ReadFile(filepath.Join(s.out, results.RehearsalFile))
	s.Expect(errors.Join(err, json.Unmarshal(text, &rehearsal))).To(Succeed())
	byName := map[string]results.RehearsedDaemonSet{}
	for _, ds := range rehearsal.DaemonSets {
		byName[ds.Name] = ds
	}
	return byName
}

// counts returns a DaemonSet's counts as "desired running pending removed returned", followed by those of its rollout or shutdown.
func counts(ds results.RehearsedDaemonSet) string {
	text := fmt.Sprint(ds.Desired, ds.Running, ds.Pending, ds.Removed, ds.Returned)
	if r := ds.Rollout; r != nil {
		text += fmt.Sprintf(" finished=%t updated=%d peak=%d", r.Finished, r.Updated, r.PeakUnavailable)
	}
	if s := ds.Shutdown; s != nil {
		text += fmt.Sprintf(" graceful=%d unawaited=%d cut=%d", s.Graceful, s.Unawaited, s.CutOff)
	}
	return text
}

func TestRehearsals(t *testing.T) {
	for name, c := range map[string]struct {
		args string
		code int
		// want has the counts of some DaemonSets, and says some of the output.
		want map[string]string
		says []string
	}{
		"a surge with a host port": {
			emptyWorkload + " --roll=exporter", 1,
			map[string]string{"exporter": "5 5 1 0 0 finished=false updated=0 peak=0", "logs": "5 5 0 0 0"},
			[]string{"STALLS", "free ports", "use maxUnavailable in place of maxSurge", "taken to be empty"},
		},
		"a rollout over dead nodes": {
			emptyWorkload + " --roll=network --dead-nodes=2 --pod-start=0s", 1,
			map[string]string{"network": "5 3 0 0 0 finished=false updated=0 peak=2"},
			[]string{"2 dead nodes (gpu-1, gpu-2)", "delete the dead nodes; a maxUnavailable of more than 2"},
		},
		"a rollout that finishes": {
			emptyWorkload + " --roll=logs --pod-start=500ms --project=50", 0,
			map[string]string{"logs": "5 5 0 0 0 finished=true updated=5 peak=2"}, []string{"FINISHES", "projection for 50 nodes"},
		},
		"a version that never turns Ready": {
			emptyWorkload + " --roll=driver --never-ready", 1,
			map[string]string{"driver": "2 1 0 1 0 finished=false updated=0 peak=1"}, []string{"kubectl rollout undo"},
		},
		"a removed label": {
			emptyWorkload + " --unlabel=pool --on=kubernetes.io/hostname=gpu-2", 1,
			map[string]string{"driver": "1 1 0 1 0", "network": "5 5 0 0 0"}, []string{"DAEMONS LOST on 1 node", "driver: leaves 1 node (gpu-2)"},
		},
		"an added label": {
			emptyWorkload + " --label=pool=gpu --on=pool=web --nodes=10", 0,
			map[string]string{"driver": "10 10 0 0 0"}, []string{"driver: arrives on 6 nodes", "scaled to 10"},
		},
		"a NoExecute taint": {
			emptyWorkload + " --taint=drain=now:NoExecute --on=pool=gpu", 1,
			map[string]string{"network": "5 5 0 0 0", "logs": "5 5 0 2 2", "driver": "0 0 0 2 0", "exporter": "3 3 0 2 0"},
			[]string{"driver, exporter: leaves 2 nodes (gpu-1, gpu-2)", "repeats every 5m0s"},
		},
		"Cluster Autoscaler": {
			occupiedWorkload + " --scale-down=cluster-autoscaler --on=pool=gpu", 0,
			map[string]string{"network": "3 2 1 2 1 graceful=0 unawaited=1 cut=1", "logs": "3 3 0 2 0 graceful=0 unawaited=1 cut=1"},
			[]string{"NO GRACE PERIOD", "comes back on 1 dying node"},
		},
		"Karpenter": {
			occupiedWorkload + " --scale-down=karpenter --on=pool=gpu", 0,
			map[string]string{"network": "3 2 1 2 0 graceful=0 unawaited=0 cut=2", "logs": "3 3 0 2 0 graceful=2 unawaited=0 cut=0"},
			[]string{"network: cut off without a signal on 2 nodes", "logs, driver, exporter: gets its grace period on 2 nodes"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := startCommand(t, "rehearse", append(strings.Fields(c.args), fiveNodes)...)
			got := s.awaitRehearsal(c.code)
			for name, want := range c.want {
				s.Expect(counts(got[name])).To(Equal(want), name)
			}
			for _, text := range c.says {
				s.Expect(s.stdout.String()).To(ContainSubstring(text))
			}
		})
	}
}

func TestARehearsalKeepsNodesCordonedAndDown(t *testing.T) {
	const illNodes = "--nodes-from=testdata/rehearse/ill-nodes.yaml"
	for change, want := range map[string]string{
		"--roll=network --pod-start=0s":                                        "3 2 0 0 0 finished=false updated=0 peak=1",
		"--scale-down=cluster-autoscaler --on=kubernetes.io/hostname=cordoned": "2 1 0 1 0 graceful=0 unawaited=0 cut=1",
	} {
		t.Run(change, func(t *testing.T) {
			t.Parallel()
			s := startCommand(t, "rehearse", append(strings.Fields(change), emptyWorkload, illNodes)...)
			s.Expect(counts(s.awaitRehearsal(strings.Count(want, "finished=false"))["network"])).To(Equal(want))
			s.Expect(s.stdout.String()).To(ContainSubstring("1 node (not-ready) down"))
		})
	}
}

func TestARehearsalOfPlacementBesideOtherPods(t *testing.T) {
	t.Parallel()
	s := startCommand(t, "rehearse", occupiedWorkload, fiveNodes)
	got := s.awaitRehearsal(0)
	s.Expect(counts(got["exporter"])).To(Equal("5 5 0 0 0"))
	s.Expect(got["network"].PendingBecause).To(Equal([]results.NodeGroup{{Reason: "Insufficient cpu", Nodes: []string{"web-3"}}}))
	s.Expect(got["driver"].ByPool).To(HaveExactElements(HaveField("Running", 2), HaveField("LeftOutBecause", ConsistOf(HaveField("Reason", "nodeSelector pool=gpu")))))
	s.Expect(s.stdout.String()).To(And(HavePrefix("PENDING"), MatchRegexp(`gpu +2 +10%`), Not(ContainSubstring("logs")), Not(ContainSubstring("empty"))))
	s.Expect(got["exporter"].Deviations).To(ContainElement("skew/surge-with-node-ahead"))
	s.Expect(got["logs"].Deviations).To(And(ContainElement("skew/node-behind-honours-min-ready"), Not(ContainElement(ContainSubstring("surge")))))
	s.Expect(filesWith(s, s.out, "s3cr3t")).To(BeEmpty())

	for _, page := range []string{"report.md", "report.html"} {
		s.Expect(os.ReadFile(filepath.Join(s.out, page))).To(And(ContainSubstring("Pending on 1 (Insufficient cpu)"), ContainSubstring("surge-with-node-ahead")))
	}
	s.Expect(command("report", s.out).Output()).To(HavePrefix("PENDING"))
}
