package runfolder

import (
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyOneOfSeveralRunsGetsAFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a", "run")
	var claimed atomic.Int32
	var runs sync.WaitGroup
	for range 16 {
		runs.Go(func() {
			if _, err := Claim(dir); err == nil {
				claimed.Add(1)
			}
		})
	}
	runs.Wait()
	NewWithT(t).Expect(claimed.Load()).To(BeEquivalentTo(1))
}

func TestRunsInTheSameSecondGetFoldersOfTheirOwn(t *testing.T) {
	g := NewWithT(t)
	t.Chdir(t.TempDir())
	for range 3 {
		g.Expect(Claim("")).Error().To(Succeed())
	}
	g.Expect(os.ReadDir("results/runs")).To(HaveLen(3))
}

func TestReleaseRemovesOnlyWhatClaimMade(t *testing.T) {
	g, parent := NewWithT(t), t.TempDir()
	folder, err := Claim(filepath.Join(parent, "a", "run"))
	g.Expect(err).NotTo(HaveOccurred())
	folder.Release()
	g.Expect(os.ReadDir(parent)).To(BeEmpty())
}
