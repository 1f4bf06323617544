package explore

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

const (
	// maxCustomSpecs bounds the selectors by which the tap keeps the copies of the subject apart.
	maxCustomSpecs = 500
	// maxStem leaves room for the extensions of a spec's files in the run's folder.
	maxStem = 200
)

// LoadSpecs returns a spec for each scenario file in a folder, in the order of their names. Every error is a usage error.
func LoadSpecs(dir string) (specs []harness.Spec, _ error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, usage.Errorf("--specs takes a folder of scenario files: %w", err)
	}
	entries = lists.Filter(entries, func(e os.DirEntry) bool { return yamlfile.HasExtension(e.Name()) && !strings.HasPrefix(e.Name(), ".") })
	if len(entries) == 0 {
		return nil, usage.Errorf("--specs: the folder %s has no .yaml, .yml or .json file", dir)
	} else if len(entries) > maxCustomSpecs {
		return nil, usage.Errorf("--specs: the folder %s has more scenario files than the limit of %d", dir, maxCustomSpecs)
	}
	for _, entry := range entries {
		spec, err := loadSpec(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		// Names that differ only in case would share their files on some systems.
		if i := slices.IndexFunc(specs, func(other harness.Spec) bool { return strings.EqualFold(other.ID, spec.ID) }); i >= 0 {
			return nil, usage.Errorf("%s and %s would both be the spec %s; rename one", specs[i].Source, spec.Source, spec.ID)
		}
		specs = append(specs, spec)
	}
	return specs, nil
}

func loadSpec(path string) (harness.Spec, error) {
	stem := strings.TrimSuffix(filepath.Base(path), filepath.Ext(path))
	if len(stem) > maxStem || strings.ToValidUTF8(stem, "") != stem {
		return harness.Spec{}, usage.Errorf("%s: the name of a spec must be UTF-8, and at most %d bytes long", path, maxStem)
	}
	s, err := scenario.Load(path, model.Guarantees())
	if err != nil {
		return harness.Spec{}, err
	}
	spec := playRequest{Scenario: s, LongTimeouts: true, Custom: true}.spec(profile.CustomArea + stem)
	spec.Promise, spec.Source = cmp.Or(s.Promise, defaultPromise), path
	spec.About = invariants.Guarantees() // To break none of them is part of its promise, so a known deviation excuses that.
	spec.Needs = harness.NoNodeControllers
	if slices.ContainsFunc(s.Steps, func(step scenario.Step) bool { return step.Do == scenario.RestartSubject }) {
		spec.Needs = harness.SubjectProcess
	}
	return spec, nil
}
