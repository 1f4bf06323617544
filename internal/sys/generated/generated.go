// Package generated lets a test check that a part of the docs is what the code says, or write it under -update.
package generated

import (
	"flag"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

var update = flag.Bool("update", false, "write the generated docs")

// File fails the test unless the file holds exactly the text.
func File(t *testing.T, path, text string) {
	t.Helper()
	g := gomega.NewWithT(t)
	if *update {
		g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(gomega.Succeed())
	}
	g.Expect(os.ReadFile(path)).To(gomega.BeEquivalentTo(text), "run make generate")
}

const marker = "<!-- generated -->\n"

var markedTable = regexp.MustCompile(marker + `(\|.*\n)*`)

// Table fails the test unless the page's one marked table has exactly the rows, of which the first is the heading.
func Table(t *testing.T, path string, rows [][]string) {
	t.Helper()
	g := gomega.NewWithT(t)
	page, err := os.ReadFile(path)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(markedTable.FindAll(page, -1)).To(gomega.HaveLen(1), "%s needs the line %q once", path, marker)
	lines := lists.Map(rows, func(row []string) string { return "| " + strings.Join(row, " | ") + " |\n" })
	lines = slices.Insert(lines, 1, strings.Repeat("|---", len(rows[0]))+"|\n")
	File(t, path, markedTable.ReplaceAllLiteralString(string(page), marker+strings.Join(lines, "")))
}
