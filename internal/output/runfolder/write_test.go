package runfolder

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

func writeText(content string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, content)
		return err
	}
}

func TestAFolderWithAForeignFileCannotBeClaimed(t *testing.T) {
	for _, name := range []string{"report.md", "report.html", "report.json", "junit.xml", "summary.txt"} {
		g, dir := NewWithT(t), t.TempDir()
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte("## rollcall: my notes\n"), 0o644)).To(Succeed())
		_, err := Claim(dir, "summary.txt")
		g.Expect(err).To(And(Satisfy(usage.Is), MatchError(ContainSubstring(name))))
		g.Expect(os.ReadDir(dir)).To(HaveLen(1))
	}
}

func TestAFolderReplacesOnlyWhatItWrote(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	folder, err := Claim(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.WriteFile(filepath.Join(dir, "theirs"), []byte("theirs"), 0o644)).To(Succeed())
	g.Expect(folder.Write("theirs", writeText("ours"))).To(MatchError(ErrForeignFile))
	g.Expect(folder.Write("ours", writeText("first"))).To(Succeed())
	g.Expect(folder.Write("ours", writeText("second"))).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(dir, "theirs"))).To(BeEquivalentTo("theirs"))
	g.Expect(os.ReadFile(filepath.Join(dir, "ours"))).To(BeEquivalentTo("second"))
}

func TestAWriteThatFailsLeavesNothing(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	g.Expect(os.MkdirAll(filepath.Join(dir, "folder", "inner"), 0o755)).To(Succeed())
	g.Expect(replace(filepath.Join(dir, "folder"), []byte("x"))).To(MatchError(ContainSubstring("folder")))
	g.Expect(os.ReadDir(dir)).To(HaveLen(1))
}

func TestAPageIsRollcallsUntilSomeoneEditsIt(t *testing.T) {
	g, currentDir := NewWithT(t), t.TempDir()
	folder, err := Claim(currentDir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(folder.WritePages(page.New(nil, &results.Report{}))).To(Succeed())
	for _, from := range []string{currentDir, "testdata/v1"} {
		for _, name := range []string{page.HTMLFile, page.MarkdownFile} {
			content, err := os.ReadFile(filepath.Join(from, name))
			g.Expect(err).NotTo(HaveOccurred())
			own := func(content string) bool {
				path := filepath.Join(t.TempDir(), name)
				g.Expect(os.WriteFile(path, []byte(content), 0o644)).To(Succeed())
				return IsOwnPage(path) || isLegacyPage(path)
			}
			g.Expect(own(string(content))).To(BeTrue(), "%s in %s", name, from)
			g.Expect(own(strings.ReplaceAll(string(content), "\n", "\r\n"))).To(BeTrue(), "%s in %s", name, from)
			g.Expect(own(string(content)+"\nMy notes.\n")).To(BeFalse(), "%s in %s", name, from)
			g.Expect(own("My notes.\n"+string(content))).To(BeFalse(), "%s in %s", name, from)
		}
	}
}

func TestAPageWithoutAChecksumIsKept(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	content, err := os.ReadFile(filepath.Join("testdata/v1", page.HTMLFile))
	edited := strings.Replace(string(content), "</html>", "<p>My notes.</p></html>", 1)
	g.Expect(os.WriteFile(filepath.Join(dir, page.HTMLFile), []byte(edited), 0o644), err).To(Succeed())
	folder, err := Claim(dir)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(folder.WritePages(page.New(nil, &results.Report{}))).To(Succeed())
	g.Expect(os.ReadFile(filepath.Join(dir, page.HTMLFile+backupSuffix))).To(BeEquivalentTo(edited))
}
