package upkeep

import (
	"errors"
	"io"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestARunIsBlockedOnlyIfItCannotGetItsBinaries(t *testing.T) {
	working := kubebin.SourceState{Name: "module", Location: "go"}
	broken := kubebin.SourceState{Name: "conda", Err: errors.New("no micromamba")}
	empty, none := kubebin.Cache{Dir: t.TempDir()}, kubebin.Cache{}
	for name, c := range map[string]struct {
		cache    kubebin.Cache
		binaries string
		sources  []kubebin.SourceState
		// want is for the cache, each source, and the binaries.
		want []Severity
	}{
		"a working source":          {empty, "", []kubebin.SourceState{working}, []Severity{OK, OK, OK}},
		"one of two sources works":  {empty, "", []kubebin.SourceState{working, broken}, []Severity{OK, OK, Warning, OK}},
		"no working source":         {empty, "", []kubebin.SourceState{broken}, []Severity{OK, Warning, Blocker}},
		"no cache to fetch into":    {none, "", []kubebin.SourceState{working}, []Severity{Warning, OK, Blocker}},
		"--binaries needs no fetch": {none, "bin", []kubebin.SourceState{broken}, []Severity{Warning, Warning, OK}},
	} {
		var got []Severity
		for _, check := range checkBinaries(c.cache, c.binaries, c.sources) {
			got = append(got, check.Severity)
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestAMissingTemporaryFolderBlocksARun(t *testing.T) {
	dir := t.TempDir()
	for path, want := range map[string]Severity{dir: OK, filepath.Join(dir, "missing"): Blocker} {
		t.Setenv("TMPDIR", path)
		NewWithT(t).Expect(checkTempDir()).To(HaveField("Severity", want), path)
	}
}

func TestCleanRejectsWrongOptions(t *testing.T) {
	for _, options := range []cluster.Options{{Type: "cloud"}, {Kubeconfig: "config"}} {
		NewWithT(t).Expect(Clean(t.Context(), options, io.Discard)).Error().To(Satisfy(usage.Is), "%+v", options)
	}
}
