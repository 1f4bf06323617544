package buildcache

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gofrs/flock"
	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// countingRecipe returns a recipe that writes text and then returns failure, and a counter of its builds.
func countingRecipe(text string, failure error) (Recipe, *atomic.Int32) {
	runs := new(atomic.Int32)
	return Recipe{Name: "test", Inputs: []string{text}, Tool: "sh", Make: func(_ context.Context, _, _, out string) error {
		runs.Add(1)
		return errors.Join(os.WriteFile(out, []byte(text), 0o644), failure)
	}}, runs
}

func emptyStore(t *testing.T) Store { return Store{Cache: kubebin.Cache{Dir: t.TempDir()}} }

func TestConcurrentRunsShareOneBuild(t *testing.T) {
	g, s := gomega.NewWithT(t), emptyStore(t)
	r, runs := countingRecipe("one", nil)
	errs := make([]error, 4)
	var group sync.WaitGroup
	for i := range errs {
		group.Go(func() { _, errs[i] = s.Get(t.Context(), r) })
	}
	group.Wait()
	g.Expect(errors.Join(errs...)).To(gomega.Succeed())
	g.Expect(runs.Load()).To(gomega.BeEquivalentTo(1))
}

func TestACorruptEntryOrChangedInputsCauseARebuild(t *testing.T) {
	g, s := gomega.NewWithT(t), emptyStore(t)
	for _, text := range []string{"one", "two", "two"} {
		r, runs := countingRecipe(text, nil)
		path, err := s.Get(t.Context(), r)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		g.Expect(runs.Load()).To(gomega.BeEquivalentTo(1))
		g.Expect(os.ReadFile(path)).To(gomega.BeEquivalentTo(text))
		if text == "two" {
			g.Expect(os.Truncate(path, 1)).To(gomega.Succeed())
		}
	}
}

func TestAFailedBuildLeavesNoEntry(t *testing.T) {
	g, s := gomega.NewWithT(t), emptyStore(t)
	r, _ := countingRecipe("half", os.ErrClosed)
	g.Expect(s.Get(t.Context(), r)).Error().To(gomega.MatchError(os.ErrClosed))
	g.Expect(filepath.Glob(filepath.Join(s.Cache.Dir, "*"))).To(gomega.ConsistOf(gomega.HaveSuffix(".lock")))
}

func TestAToolIsNeededOnlyForWhatIsNotCached(t *testing.T) {
	g, s := gomega.NewWithT(t), emptyStore(t)
	r, _ := countingRecipe("one", nil)
	g.Expect(s.Get(t.Context(), r)).Error().NotTo(gomega.HaveOccurred())
	t.Setenv("PATH", t.TempDir())
	g.Expect(s.CheckTools(r)).To(gomega.Succeed())
	g.Expect(s.CheckTools(r, Recipe{Name: "other", Tool: "sh", Remedy: "get a shell"})).
		To(gomega.MatchError(gomega.ContainSubstring("get a shell")))
}

// A changed key would make every user build again.
func TestTheEntryNameIsStable(t *testing.T) {
	entry := Store{}.entry(Recipe{Name: "test", Inputs: []string{"a", "b"}})
	gomega.NewWithT(t).Expect(entry).To(gomega.Equal("test-6a870fc7816a-" + runtime.GOARCH))
}

func TestOnlyTheBuildsThatWereUsedLastOrAreInUseAreKept(t *testing.T) {
	g, s := gomega.NewWithT(t), emptyStore(t)
	get := func(name, text string, keepUsing bool) string {
		r, _ := countingRecipe(text, nil)
		r.Name, r.Keep = name, 2
		path, err := s.Get(t.Context(), r)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		if !keepUsing { // This is what the end of the process does.
			lock, _ := inUse.LoadAndDelete(filepath.Dir(path))
			g.Expect(lock.(*flock.Flock).Close()).To(gomega.Succeed())
		}
		return path
	}
	other, running := get("other", "1", false), get("test", "running", true)
	usedAgain, forgotten := get("test", "1", false), get("test", "2", false)
	get("test", "1", false)
	newest := get("test", "3", false)
	g.Expect([]string{other, running, usedAgain, newest}).To(gomega.HaveEach(gomega.BeARegularFile()))
	g.Expect(filepath.Dir(forgotten)).NotTo(gomega.BeADirectory())
}
