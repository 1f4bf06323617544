package compare

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/artifacts/kubebuild"
	"github.com/rollcall/rollcall/internal/artifacts/kubebuild/patch"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// sideInput is the old or the new side of a comparison: a subject to run, or a stored run, for which subject is "".
type sideInput struct {
	name, subject string
	// target is set for a subject by checkTargets.
	target testenv.Target
	Runs
}

// load reads the side's report if it names a stored run, and leaves a subject as it is.
func (s *sideInput) load() error {
	if s.subject == "" {
		return usage.Errorf("the %s side is empty: name a subject or a run", s.name)
	}
	if !isStoredRun(s.subject) {
		return nil
	}
	report, err := results.Load(s.subject)
	if err != nil {
		return err
	}
	if report.Settings.Debug {
		return usage.Errorf("%s is a run with --debug, which gives no verdict", s.subject)
	}
	*s = sideInput{name: s.name, Runs: Runs{report, report}}
	return nil
}

// isStoredRun tells a stored run from a subject. A folder is a run, unless it has no report and is a checkout or is named like a
// built-in subject. A file is a run if it is JSON and not a profile.
func isStoredRun(path string) bool {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return filepath.Base(path) == results.ReportFile
	case info.IsDir():
		_, isRelease := kubebin.ParseRelease(path)
		_, err := os.Stat(filepath.Join(path, results.ReportFile))
		return err == nil || !isRelease && path != "reference" && path != "kruise" && !kubebuild.IsCheckout(path)
	case !strings.EqualFold(filepath.Ext(path), ".json"):
		return false
	}
	documents, err := yamlfile.Read(path)
	var keys []yamlfile.Entry
	if err == nil && len(documents) > 0 {
		keys, _ = documents[0].Entries()
	}
	return !slices.ContainsFunc(keys, func(e yamlfile.Entry) bool {
		return slices.Contains([]string{"command", "image", "extends"}, e.Key.Value)
	})
}

// checkTargets sets the target of each side that is a subject, and shows a mistake in either before the other has run for minutes.
// A patch is for the other side's release, unless --kubernetes names one.
func (o Options) checkTargets(ctx context.Context, sides []*sideInput) error {
	release := ""
	for _, side := range sides {
		if side.subject == "" {
			release = releaseOf(side.Specs.Subject)
		}
	}
	for _, patches := range []bool{false, true} {
		for _, side := range sides {
			if side.subject == "" || patch.HasExtension(side.subject) != patches {
				continue
			}
			side.target = o.Specs.Target.WithController(side.subject)
			if patches && side.target.Kubernetes == "" {
				side.target.Kubernetes = release
			}
			subject, err := side.target.Check(ctx, o.Specs.Progress)
			if err != nil {
				return err
			}
			if !patches {
				release = releaseOf(subject)
			}
		}
	}
	return nil
}

// releaseOf returns the release of Kubernetes that a subject's controller is from, or "" if it is from none.
func releaseOf(subject results.Subject) string {
	version := subject.Release
	if version == "" && subject.Name == kubebin.ControllerManager { // A report of the first release has only this.
		version = subject.Version
	}
	if release, ok := kubebin.ReleaseOf(version); ok {
		return strings.TrimPrefix(release.String(), "v")
	}
	return ""
}
