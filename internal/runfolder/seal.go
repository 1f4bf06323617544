package runfolder

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/page"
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
	form := unsealed[filepath.Base(path)]
	info, err := os.Lstat(path)
	if form == nil || err != nil || !info.Mode().IsRegular() || info.Size() > maxPage {
		return false
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return false
	}
	text := strings.ReplaceAll(string(content), "\r", "")
	if end := strings.LastIndex(text, sealStart); end >= 0 {
		return sealed(text[:end]) == text
	}
	return form.MatchString(text)
}
