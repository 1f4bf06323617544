package patch

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

const (
	hunk    = "@@ -2,3 +2,4 @@\n b\n+new\n \n d\n"
	gitDiff = "diff --git a/pkg/f.go b/pkg/f.go\nindex 1111111..2222222 100644\n--- a/pkg/f.go\n+++ b/pkg/f.go\n" + hunk
)

func read(t *testing.T, text string) (*Patch, error) {
	path := filepath.Join(t.TempDir(), "fix.diff")
	NewWithT(t).Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	return Read(path)
}

func TestAPatchIsTheSameHoweverItWasSaved(t *testing.T) {
	g := NewWithT(t)
	clean, err := read(t, gitDiff)
	g.Expect(err).NotTo(HaveOccurred())
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(gitDiff)
	g.Expect(err).NotTo(HaveOccurred())
	for name, text := range map[string]string{
		"CRLF":                 strings.ReplaceAll(gitDiff, "\n", "\r\n"),
		"a BOM":                "\ufeff" + gitDiff,
		"UTF-16":               utf16,
		"no last newline":      strings.TrimSuffix(gitDiff, "\n"),
		"no trailing spaces":   strings.ReplaceAll(gitDiff, " \n", "\n"),
		"empty lines after it": gitDiff + "\n\n",
		"a mail": "From 0123456789012345678901234567890123456789 Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Fix it\n\nWhy.\n---\n" +
			" pkg/f.go | 1 +\n 1 file changed, 1 insertion(+)\n\n" + gitDiff + "-- \n2.39.5\n\n",
	} {
		g.Expect(read(t, text)).To(HaveField("SHA256", clean.SHA256), name)
	}
	g.Expect(read(t, strings.Replace(gitDiff, "+new", "+other", 1))).NotTo(HaveField("SHA256", clean.SHA256))
}

func TestWhatIsNoPatch(t *testing.T) {
	for text, cause := range map[string]string{
		"":                                  "changes no file",
		"<html>Not found</html>":            "changes no file",
		strings.TrimSuffix(gitDiff, " d\n"): "line ",
		hunk:                                "line 1: patch fragment without file header",
	} {
		_, err := read(t, text)
		NewWithT(t).Expect(err).To(And(Satisfy(usage.Is), MatchError(ContainSubstring("fix.diff")), MatchError(ContainSubstring(cause))), text)
	}
}

func TestWhereAHunkApplies(t *testing.T) {
	g := NewWithT(t)
	p, err := Parse("fix.diff", []byte(gitDiff))
	g.Expect(err).NotTo(HaveOccurred())
	for before, after := range map[string]string{
		"a\nb\n\nd\n":            "a\nb\nnew\n\nd\n",
		"b\n\nd\n":               "b\nnew\n\nd\n",
		"x\ny\nz\nb\n\nd\ne\n":   "x\ny\nz\nb\nnew\n\nd\ne\n",
		"a\r\nb\r\n\r\nd\r\n":    "a\r\nb\r\nnew\n\r\nd\r\n",
		"a\nb\n\nd\nb\n\nd\ne\n": "a\nb\nnew\n\nd\nb\n\nd\ne\n",
	} {
		g.Expect(NewText(before).Apply(p.Files[0])).To(WithTransform(Text.String, Equal(after)))
	}
	for before, cause := range map[string]string{"a\nB\n\nd\n": `the file has no line "b"`, "a\nb\nnew\n\nd\n": "it may have the change already"} {
		g.Expect(NewText(before).Apply(p.Files[0])).Error().To(MatchError(And(HavePrefix("hunk 1 (@@ -2,3 +2,4 @@) doesn't apply"), HaveSuffix(cause))))
	}
}

func TestTheDiffOfTwoTextsTurnsOneIntoTheOther(t *testing.T) {
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{"a\n", "b\n", "c\n", "\n", "}\n", "-- x\n", "++ y\n", "@@\n"}), 1, 30)
	rapid.Check(t, func(t *rapid.T) {
		before, after := strings.Join(lines.Draw(t, "before"), ""), strings.Join(lines.Draw(t, "after"), "")
		if before == after {
			t.Skip()
		}
		g := NewWithT(t)
		p, err := Parse("fix.diff", diff.Diff("f", []byte(before), "f", []byte(after)))
		g.Expect(err).NotTo(HaveOccurred())
		applied, err := NewText(before).Apply(p.Files[0])
		g.Expect(applied.String(), err).To(Equal(after))
		marked := NewText(after)
		marked.MarkAdded(p.Files[0])
		g.Expect(marked).To(Equal(applied))
	})
}

func TestADamagedPatchIsRefusedOrAppliedButNeverPanics(t *testing.T) {
	header := rapid.Custom(func(t *rapid.T) string {
		n := rapid.SliceOfN(rapid.SampledFrom([]int64{0, 1, 2, 3, 4, 1<<63 - 1}), 4, 4).Draw(t, "numbers")
		return fmt.Sprintf("@@ -%d,%d +%d,%d @@\n", n[0], n[1], n[2], n[3])
	})
	original := slices.Collect(strings.Lines(gitDiff + hunk))
	rapid.Check(t, func(t *rapid.T) {
		lines := slices.Clone(original)
		for range rapid.IntRange(1, 3).Draw(t, "damages") {
			lines[rapid.IntRange(0, len(lines)-1).Draw(t, "line")] = rapid.OneOf(header, rapid.SampledFrom(original), rapid.String()).Draw(t, "text")
		}
		p, err := Parse("fix.diff", []byte(strings.Join(lines, "")))
		if err != nil {
			NewWithT(t).Expect(err).To(Satisfy(usage.Is))
			return
		}
		for _, file := range p.Files {
			if _, err := NewText("a\nb\n\nd\nb\n\nd\n").Apply(file); err != nil {
				NewWithT(t).Expect(err).To(MatchError(HavePrefix("hunk ")))
			}
		}
	})
}
