package logfile

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestALogKeepsItsStartAndItsEndAcrossRestarts(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "log")
	flood := strings.Repeat(strings.Repeat(".", 1023)+"\n", 1024)
	for restart := range 3 {
		log, err := Open(path)
		g.Expect(err).NotTo(HaveOccurred())
		fmt.Fprintln(log, "start", restart)
		for range 10 {
			fmt.Fprint(log, flood)
			g.Expect(os.Stat(path)).To(HaveField("Size()", BeNumerically("<=", MaxBytes)))
		}
		fmt.Fprint(log, "end ", restart)
		g.Expect(log.Close()).To(Succeed())
	}
	text, err := os.ReadFile(path)
	g.Expect(string(text[:8]), err).To(Equal("start 0\n"))
	g.Expect(ReadTail(path, 5)).To(BeEquivalentTo("end 2"))
	g.Expect(strings.Count(string(text), truncationNotice)).To(Equal(1))
}
