package runfolder

import (
	"cmp"
	"errors"
	"os"

	"github.com/rollcall/rollcall/internal/page"
	"github.com/rollcall/rollcall/results"
)

// WritePages writes report.html and report.md.
func (f *Folder) WritePages(p *page.Page) error {
	return errors.Join(f.Write(page.HTMLFile, p.WriteHTML), f.Write(page.MarkdownFile, p.WriteMarkdown))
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
