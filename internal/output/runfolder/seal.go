package runfolder

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/output/page"
)

// A page ends with a seal: a comment, in HTML and Markdown alike, with the checksum of what comes before.
const sealStart = "\n<!-- written by rollcall, sha256 "

// maxPage is far more than any page has.
const maxPage = 256 << 20

// sealed ignores carriage returns, which git adds and removes.
func sealed(text string) string {
	return fmt.Sprintf("%s%s%x -->\n", text, sealStart, sha256.Sum256([]byte(strings.ReplaceAll(text, "\r", ""))))
}

// unsealed has the form of the pages that were written before they had seals.
var unsealed = map[string]*regexp.Regexp{
	page.HTMLFile: regexp.MustCompile(`(?s)\A<!doctype html>\n<html lang="en">\n<head>\n(?:<meta [^\n]*\n){3}<title>rollcall: .*<pattern id="hatch".*</html>\s*\z`),
	page.MarkdownFile: regexp.MustCompile(`\A## rollcall: .*\n\n\| subject \| verdict \| results \| where \|\n` +
		`(?:(?:\|.*|### (?:Specs that failed or differ|Costs|✗ .*)|- (?:Promised:|At \d|Reason:|Rerun:).*|\*\*(?:Stopped early|Incomplete):.*|The rest is in .*)?\n)*\z`),
}

// IsOwnPage reports whether a file is a report.html or a report.md as rollcall wrote it.
func IsOwnPage(path string) bool {
	text := readPage(path)
	end := strings.LastIndex(text, sealStart)
	return end >= 0 && sealed(text[:end]) == text
}

// isUnsealedPage reports whether a file looks like a page without a seal. Whether it was edited can't be told.
func isUnsealedPage(path string) bool {
	text := readPage(path)
	return text != "" && !strings.Contains(text, sealStart) && unsealed[filepath.Base(path)].MatchString(text)
}

// readPage returns "" for what can't be a page.
func readPage(path string) string {
	info, err := os.Lstat(path)
	if unsealed[filepath.Base(path)] == nil || err != nil || !info.Mode().IsRegular() || info.Size() > maxPage {
		return ""
	}
	content, _ := os.ReadFile(path)
	return strings.ReplaceAll(string(content), "\r", "")
}
