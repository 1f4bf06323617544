package runfolder

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/results"
)

// backupSuffix is appended to the name of a page without a checksum. Such a page is kept, since the user may have edited it.
const backupSuffix = ".old"

// WritePages writes report.html and report.md, or neither if it would have to replace a file of the user's.
func (f *Folder) WritePages(p *page.Page) error {
	if err := f.checkPages(); err != nil {
		return err
	}
	return errors.Join(f.writePage(page.HTMLFile, p.WriteHTML), f.writePage(page.MarkdownFile, p.WriteMarkdown))
}

func (f *Folder) writePage(name string, render func(io.Writer) error) error {
	if isLegacyPage(f.path(name)) {
		if err := os.Rename(f.path(name), f.path(name+backupSuffix)); err != nil {
			return err
		}
	}
	var text strings.Builder
	if err := render(&text); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return f.WriteFile(name, []byte(withChecksum(text.String())))
}

func (f *Folder) checkPages() error {
	for _, name := range []string{page.MarkdownFile, page.HTMLFile} {
		if isLegacyPage(f.path(name)) {
			name += backupSuffix
		}
		if f.has(name) && !IsOwnPage(f.path(name)) {
			return f.foreignFileError(name)
		}
	}
	return nil
}

// ForPages returns the folder for the pages of stored runs: dir, or else the folder of the only run, or else a new folder.
// It never returns the folder of another run.
func ForPages(dir string, runs []*results.Report) (*Folder, error) {
	if len(runs) == 1 {
		given, givenErr := os.Stat(cmp.Or(dir, runs[0].Dir))
		own, ownErr := os.Stat(runs[0].Dir)
		if givenErr == nil && ownErr == nil && os.SameFile(given, own) {
			return &Folder{Dir: runs[0].Dir, absolute: runs[0].Dir}, nil
		}
	}
	f, err := Claim(dir)
	if err == nil {
		err = os.Remove(f.Logs()) // Rendering pages writes no logs.
	}
	return f, err
}

// checksumPrefix begins the comment that ends a page, in HTML and Markdown alike, with the checksum of the text before it.
const checksumPrefix = "\n<!-- written by rollcall, sha256 "

// maxPageBytes is far more than any page has.
const maxPageBytes = 256 << 20

// withChecksum appends the checksum comment. The checksum ignores carriage returns, which git adds and removes.
func withChecksum(text string) string {
	return fmt.Sprintf("%s%s%x -->\n", text, checksumPrefix, sha256.Sum256([]byte(strings.ReplaceAll(text, "\r", ""))))
}

// legacyPagePatterns matches the pages of rollcall's first release, which have no checksum.
var legacyPagePatterns = map[string]*regexp.Regexp{
	page.HTMLFile: regexp.MustCompile(`(?s)\A<!doctype html>\n<html lang="en">\n<head>\n(?:<meta [^\n]*\n){3}` +
		`<title>rollcall: .*<pattern id="hatch".*</html>\s*\z`),
	page.MarkdownFile: regexp.MustCompile(`\A## rollcall: .*\n\n\| subject \| verdict \| results \| where \|\n` +
		`(?:(?:\|.*|### (?:Specs that failed or differ|Costs|✗ .*)|- (?:Promised:|At \d|Reason:|Rerun:).*|` +
		`\*\*(?:Stopped early|Incomplete):.*|The rest is in .*)?\n)*\z`),
}

// IsOwnPage reports whether a file is a report.html or a report.md that rollcall wrote and nobody has edited.
func IsOwnPage(path string) bool {
	text := readPage(path)
	end := strings.LastIndex(text, checksumPrefix)
	return end >= 0 && withChecksum(text[:end]) == text
}

// isLegacyPage reports whether a file looks like a page without a checksum. Edits to such a page can't be detected.
func isLegacyPage(path string) bool {
	text := readPage(path)
	return text != "" && !strings.Contains(text, checksumPrefix) && legacyPagePatterns[filepath.Base(path)].MatchString(text)
}

// readPage returns a file's text without carriage returns, or "" if its name, type or size rules out a page.
func readPage(path string) string {
	info, err := os.Lstat(path)
	if legacyPagePatterns[filepath.Base(path)] == nil || err != nil || !info.Mode().IsRegular() || info.Size() > maxPageBytes {
		return ""
	}
	content, _ := os.ReadFile(path)
	return strings.ReplaceAll(string(content), "\r", "")
}
