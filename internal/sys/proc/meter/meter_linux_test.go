package meter

import (
	"errors"
	"fmt"
	"os/exec"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// The shell's own count of its CPU time, with that of its children, is the expected value.
func TestCPUTimeIncludesRunningAndExitedDescendants(t *testing.T) {
	g := NewWithT(t)
	const work = `i=0; while [ $i -lt 100000 ]; do i=$((i+1)); done`
	shell := exec.Command("sh", "-c", `sh -c '`+work+`; (`+work+`); times; read x'; true`)
	in, err := shell.StdinPipe()
	g.Expect(err).NotTo(HaveOccurred())
	out, err := shell.StdoutPipe()
	g.Expect(errors.Join(err, shell.Start())).To(Succeed())
	var reported time.Duration
	for range 4 {
		var word string
		g.Expect(fmt.Fscan(out, &word)).To(Equal(1))
		part, err := time.ParseDuration(word)
		g.Expect(err).NotTo(HaveOccurred())
		reported += part
	}
	table, err := ListProcesses()
	g.Expect(err).NotTo(HaveOccurred())
	descendants := table.Descendants(shell.Process.Pid)
	g.Expect(descendants.CPU()).To(BeNumerically("~", reported, 40*time.Millisecond)) // The shell counts in ticks.
	g.Expect(descendants.Memory()).NotTo(BeZero())
	g.Expect(errors.Join(in.Close(), shell.Wait())).To(Succeed())
	g.Expect(descendants.Memory()).To(BeZero())
}
