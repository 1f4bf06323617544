package tempdir

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyTheDirectoriesOfDeadOwnersAreRemoved(t *testing.T) {
	g, parent := NewWithT(t), t.TempDir()
	live, err := New(parent)
	g.Expect(err).NotTo(HaveOccurred())
	dead, err := New(parent)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(dead.Abandon()).To(Succeed())
	lookalike := filepath.Join(parent, prefix+"mine")
	g.Expect(os.Mkdir(lookalike, 0o700)).To(Succeed())

	g.Expect(RemoveAbandoned(parent)).To(Equal([]string{dead.Path}))
	g.Expect(dead.Path).NotTo(BeADirectory())
	g.Expect(live.Path).To(BeADirectory())
	g.Expect(lookalike).To(BeADirectory())
	info, err := os.Stat(live.Path)
	g.Expect(info.Mode().Perm(), err).To(Equal(os.FileMode(0o700)))
	g.Expect(live.Remove()).To(Succeed())
}
