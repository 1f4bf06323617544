package mutants

import (
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// The files of a run. Each verdict and each baseline has a file of its own, which is written as soon as it changes.
const (
	resultFile   = "mutants.json"
	catchesFile  = "catches.yaml"
	verdictsDir  = "verdicts"
	baselinesDir = "baselines"
	catchesDir   = "catches"
)

// saved is the content of a file in verdictsDir or baselinesDir.
type saved struct {
	Release  string    `json:"release"`
	Verdict  *Verdict  `json:"verdict,omitempty"`
	Baseline *baseline `json:"baseline,omitempty"`
}

func fileName(id string) string { return strings.NewReplacer("/", "-", ":", "-").Replace(id) }

// update changes a verdict, and saves it.
func (r *run) update(v *Verdict, change func()) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
	return r.folder.WriteJSON(filepath.Join(verdictsDir, fileName(v.ID)+".json"), saved{Release: kubebin.Newest.String(), Verdict: v})
}

func (r *run) addBaseline(b *baseline) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.baselines = append(r.baselines, b)
	return r.folder.WriteJSON(filepath.Join(baselinesDir, fileName(b.Spec)+".json"), saved{Release: kubebin.Newest.String(), Baseline: b})
}

// loadAll reads what earlier runs have saved.
func loadAll(dirs []string) (all []saved, _ error) {
	for _, dir := range dirs {
		paths, _ := fs.Glob(os.DirFS(dir), "*/*.json") // The pattern is valid.
		paths = lists.Filter(paths, func(path string) bool {
			return slices.Contains([]string{verdictsDir, baselinesDir}, filepath.Dir(path))
		})
		if len(paths) == 0 {
			return nil, usage.Errorf("--resume: %s has nothing that rollcall mutants has found", dir)
		}
		for _, path := range paths {
			s, err := load(filepath.Join(dir, path))
			if err != nil {
				return nil, usage.Errorf("--resume: %s: %w", filepath.Join(dir, path), err)
			}
			all = append(all, s)
		}
	}
	return all, nil
}

func load(path string) (s saved, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return s, err
	}
	if err := json.Unmarshal(text, &s); err != nil {
		return s, err
	}
	if s.Release != kubebin.Newest.String() {
		return s, errors.New("it is not about Kubernetes " + kubebin.Newest.String())
	}
	return s, nil
}

// takeOver adds what earlier runs have found to this one.
func (r *run) takeOver(earlier []saved) (err error) {
	for _, s := range earlier {
		if s.Baseline != nil && r.baselineOf(s.Baseline.Spec) == nil {
			err = errors.Join(err, r.addBaseline(s.Baseline))
		}
		for _, v := range r.verdicts {
			if s.Verdict != nil && s.Verdict.Mutant == v.Mutant {
				err = errors.Join(err, r.update(v, func() { v.merge(s.Verdict) }))
			}
		}
	}
	return err
}
