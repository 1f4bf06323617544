package nightly

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

func TestAcceptDeletesNoUserFile(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	writeFile(t, filepath.Join(dir, resultFile), `{"formatVersion": 1, "steps": [{"name": "first", "publishes": true}, {"name": "kruise", "publishes": true}]}`)
	report, err := json.Marshal(runOf(results.Pass))
	g.Expect(err).NotTo(HaveOccurred())
	writeFile(t, filepath.Join(dir, "first", results.ReportFile), string(report))
	writeFile(t, filepath.Join(dir, "kruise", results.ReportFile), string(report))

	for _, name := range []string{"kruise", "kruise/main.go", "kruise/report.json", "kruise/report.md", "kruise/histories/notes.jsonl.gz"} {
		published := t.TempDir()
		userFile := writeFile(t, filepath.Join(published, name), "theirs")
		g.Expect(Accept(dir, published, nil, io.Discard)).To(Satisfy(usage.Is), name)
		g.Expect(os.ReadFile(userFile)).To(BeEquivalentTo("theirs"))
		g.Expect(os.ReadDir(published)).To(HaveLen(1))
	}

	published := t.TempDir()
	g.Expect(Accept(dir, published, nil, io.Discard)).To(Succeed())
	g.Expect(Accept(dir, published, nil, io.Discard)).To(Succeed())
	g.Expect(os.ReadDir(published)).To(HaveLen(2))
	writeFile(t, filepath.Join(published, "kruise", "NOTES.md"), "theirs")
	g.Expect(Accept(dir, published, nil, io.Discard)).To(MatchError(ContainSubstring("it has NOTES.md")))
}

func TestThePublishedBaselinesCanBeReplaced(t *testing.T) {
	NewWithT(t).Expect(checkReplaceable(filepath.Join(repository, "results/published/1.30.3"))).To(Succeed())
}
