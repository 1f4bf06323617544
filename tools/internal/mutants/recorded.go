package mutants

import (
	"cmp"
	_ "embed"
	"os"
	"path/filepath"

	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// What earlier runs have found is kept beside the code. It decides the order of a run's work, and never what counts as caught.
// IDs mean nothing in another release, so each file names its own.
var (
	//go:embed survivors.yaml
	survivorsYAML []byte
	//go:embed catches.yaml
	catchesYAML []byte
)

// survivors is the content of survivors.yaml.
type survivors struct {
	Release string `json:"release"`
	Reasons []struct {
		Reason  string   `json:"reason"`
		Mutants []string `json:"mutants"`
	} `json:"reasons"`
}

// catches is the content of catches.yaml.
type catches struct {
	Release string `json:"release"`
	// Specs lists the IDs of the mutants that each spec has caught.
	Specs map[string][]string `json:"specs"`
}

// recordedReasons returns the reason for each known survivor, by its ID.
func recordedReasons() map[string]string {
	var file survivors
	_ = yaml.UnmarshalStrict(survivorsYAML, &file) // A test checks the file.
	if file.Release != kubebin.Newest.String() {
		return nil
	}
	reasons := map[string]string{}
	for _, entry := range file.Reasons {
		for _, id := range entry.Mutants {
			reasons[id] = entry.Reason
		}
	}
	return reasons
}

// recordedCatchers returns the spec that has caught each mutant before, by the mutant's ID.
func recordedCatchers() map[string]string {
	var file catches
	_ = yaml.UnmarshalStrict(catchesYAML, &file) // A test checks the file.
	if file.Release != kubebin.Newest.String() {
		return nil
	}
	catchers := map[string]string{}
	for spec, ids := range file.Specs {
		for _, id := range ids {
			catchers[id] = spec
		}
	}
	return catchers
}

// writeCatches writes the run's own catches.yaml. A mutant that broke the whole run is listed under a spec that it was tried with.
func (r *run) writeCatches() error {
	file := catches{Release: kubebin.Newest.String(), Specs: map[string][]string{}}
	for _, v := range r.verdicts {
		if v.Catch != nil {
			spec := cmp.Or(v.Catch.Spec, v.Tried[len(v.Tried)-1])
			file.Specs[spec] = append(file.Specs[spec], v.ID)
		}
	}
	text, _ := yaml.Marshal(file) // Strings always marshal.
	return os.WriteFile(filepath.Join(r.folder.Dir, catchesFile), text, 0o644)
}
