package runfolder

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/results"
)

// keptSuffix renames a page without a seal, which the user may have edited.
const keptSuffix = ".old"

// WritePages writes report.html and report.md, or neither if one is in the way.
func (f *Folder) WritePages(p *page.Page) error {
	if err := f.checkPages(); err != nil {
		return err
	}
	return errors.Join(f.writePage(page.HTMLFile, p.WriteHTML), f.writePage(page.MarkdownFile, p.WriteMarkdown))
}

func (f *Folder) writePage(name string, fill func(io.Writer) error) error {
	var content bytes.Buffer
	if err := fill(&content); err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if isUnsealedPage(f.path(name)) {
		if err := os.Rename(f.path(name), f.path(name+keptSuffix)); err != nil {
			return err
		}
	}
	return replace(f.path(name), []byte(sealed(content.String())))
}

func (f *Folder) checkPages() error {
	for _, name := range []string{page.MarkdownFile, page.HTMLFile} {
		needed := name
		if isUnsealedPage(f.path(name)) {
			needed += keptSuffix
		}
		if _, err := os.Lstat(f.path(needed)); err == nil && !IsOwnPage(f.path(needed)) {
			return f.inTheWay(needed)
		}
	}
	return nil
}

// ForPages is where the pages of stored runs go: dir, or else the folder of the one run, or else a new one. The pages
// of another run are never replaced.
func ForPages(dir string, runs []*results.Report) (*Folder, error) {
	own := false
	if len(runs) == 1 {
		given, givenErr := os.Stat(cmp.Or(dir, runs[0].Dir))
		its, itsErr := os.Stat(runs[0].Dir)
		own = givenErr == nil && itsErr == nil && os.SameFile(given, its)
	}
	if own {
		return &Folder{Dir: runs[0].Dir, absolute: runs[0].Dir}, nil
	}
	f, err := Claim(dir)
	if err == nil {
		err = os.Remove(f.Logs()) // There are none.
	}
	return f, err
}
