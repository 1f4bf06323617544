package merge

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

// shard stores a run with one spec out of two.
func shard(t *testing.T, which, id string, change func(*results.Report)) string {
	g := NewWithT(t)
	folder, err := runfolder.Claim(t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	path, relative := folder.History(id)
	g.Expect(os.MkdirAll(filepath.Dir(path), 0o755)).To(Succeed())
	g.Expect(os.WriteFile(path, []byte(id), 0o644)).To(Succeed())
	g.Expect(os.WriteFile(folder.Log("subject"), []byte(id), 0o644)).To(Succeed())
	report := &results.Report{
		FormatVersion: results.FormatVersion, NotSelected: 1, Settings: results.Settings{Shard: which},
		Subject: results.Subject{Name: "kube-controller-manager", Version: "v1.34.3", SHA256: "ab"},
		Specs:   []results.Spec{{ID: id, Level: results.Core, Outcome: results.Pass, History: relative}},
	}
	if change != nil {
		change(report)
	}
	g.Expect(folder.Save(report)).To(Succeed())
	return folder.Dir
}

const early, late = "placement/one-pod-per-node", "skew/node-ahead-becomes-available"

func TestShardsMergeIntoOneRun(t *testing.T) {
	g, out := NewWithT(t), filepath.Join(t.TempDir(), "all")
	_, err := Runs([]string{shard(t, "0/2", early, nil), shard(t, "1/2", late, nil)}, out)
	g.Expect(err).NotTo(HaveOccurred())
	merged, err := results.Load(out)
	g.Expect(merged.Verdict, err).To(Equal(results.Conformant))
	g.Expect(merged.Specs).To(HaveExactElements(HaveField("ID", early), HaveField("ID", late)))
	g.Expect(os.ReadFile(filepath.Join(out, merged.Specs[1].History))).To(BeEquivalentTo(late))
	g.Expect(os.ReadFile(filepath.Join(out, "logs/shard-2/subject.log"))).To(BeEquivalentTo(early))
}

func TestAStoppedShardStopsTheMergedRun(t *testing.T) {
	for cause, code := range map[results.Cause]int{results.SubjectFailed: 1, results.Unfinished: 3} {
		stopped := shard(t, "2/2", late, func(r *results.Report) { r.Stop = &results.Stop{Cause: cause} })
		merged, err := Runs([]string{shard(t, "1/2", early, nil), stopped}, t.TempDir())
		NewWithT(t).Expect(merged.ExitCode(), err).To(Equal(code))
	}
}

func TestShardsOfDifferentRunsAreRejected(t *testing.T) {
	first := shard(t, "1/2", early, nil)
	for want, others := range map[string][]string{
		"shard 2/2 is missing":            nil,
		"are both shard 1/2":              {shard(t, "1/2", late, nil)},
		"different numbers of shards":     {shard(t, "2/3", late, nil)},
		"is not the run of a shard":       {shard(t, "", late, nil)},
		"which another shard has too":     {shard(t, "2/2", early, nil)},
		"different subjects":              {shard(t, "2/2", late, func(r *results.Report) { r.Subject.Version = "v1.33.4" })},
		"different builds of the subject": {shard(t, "2/2", late, func(r *results.Report) { r.Subject.SHA256 = "cd" })},
		"different --strict":              {shard(t, "2/2", late, func(r *results.Report) { r.Settings.Strict = true })},
		"no such file":                    {t.TempDir()},
	} {
		g, out := NewWithT(t), filepath.Join(t.TempDir(), "all")
		_, err := Runs(append([]string{first}, others...), out)
		g.Expect(err).To(MatchError(ContainSubstring(want)))
		g.Expect(usage.Is(err)).To(BeTrue(), fmt.Sprint(err))
		g.Expect(out).NotTo(BeADirectory())
	}
}

func TestEachShardKeepsItsClusterWideHistory(t *testing.T) {
	g, out := NewWithT(t), filepath.Join(t.TempDir(), "all")
	var shards []string
	for index, id := range map[string]string{"1/2": early, "2/2": late} {
		shards = append(shards, shard(t, index, id, func(r *results.Report) {
			r.OtherHistories = []string{"histories/cluster-wide.jsonl.gz"}
		}))
	}
	merged, err := Runs(shards, out)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(merged.OtherHistories).To(HaveExactElements(ContainSubstring("/shard-1-cluster-wide"), ContainSubstring("/shard-2-cluster-wide")))
}
