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

func TestAcceptDeletesNothingOfTheUsers(t *testing.T) {
	g, night := NewWithT(t), t.TempDir()
	write(t, filepath.Join(night, File), `{"formatVersion": 1, "steps": [{"name": "first", "publishes": true}, {"name": "kruise", "publishes": true}]}`)
	report, err := json.Marshal(runOf(results.Pass))
	g.Expect(err).NotTo(HaveOccurred())
	write(t, filepath.Join(night, "first", results.ReportFile), string(report))
	write(t, filepath.Join(night, "kruise", results.ReportFile), string(report))

	for _, name := range []string{"kruise", "kruise/main.go", "kruise/report.json", "kruise/report.md", "kruise/histories/notes.jsonl.gz"} {
		published := t.TempDir()
		theirs := write(t, filepath.Join(published, name), "theirs")
		g.Expect(Accept(night, published, nil, io.Discard)).To(Satisfy(usage.Is), name)
		g.Expect(os.ReadFile(theirs)).To(BeEquivalentTo("theirs"))
		g.Expect(os.ReadDir(published)).To(HaveLen(1))
	}

	published := t.TempDir()
	g.Expect(Accept(night, published, nil, io.Discard)).To(Succeed())
	g.Expect(Accept(night, published, nil, io.Discard)).To(Succeed())
	g.Expect(os.ReadDir(published)).To(HaveLen(2))
	write(t, filepath.Join(published, "kruise", "NOTES.md"), "theirs")
	g.Expect(Accept(night, published, nil, io.Discard)).To(MatchError(ContainSubstring("it has NOTES.md")))
}

func TestThePublishedBaselinesCanBeReplaced(t *testing.T) {
	NewWithT(t).Expect(checkReplaceable(filepath.Join(repository, "results/published/1.30.3"))).To(Succeed())
}
