//go:build kruise

package suites_test

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/fixtures"
)

func TestKruiseListensOnLoopbackOnly(t *testing.T) {
	g, log := NewWithT(t), filepath.Join(t.TempDir(), "kruise.log")
	subject, err := fixtures.Resolver{Progress: t.Output()}.Resolve(t.Context(), fixtures.Choice{Controller: "kruise"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(subject.Describe().Notes).To(ConsistOf(ContainSubstring("one change to main.go")))
	cluster, err := clusters.StartLocal(t.Context(), clusters.LocalOptions{Binaries: subject.ControlPlane()})
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(cluster.Stop()).To(Succeed()) }()
	running, err := subject.Start(t.Context(), cluster.Kubeconfig(), log)
	g.Expect(err).NotTo(HaveOccurred())
	defer func() { g.Expect(running.Stop()).To(Succeed()) }()

	var addresses []string
	g.Eventually(func() []string {
		addresses = listeners(&process.Process{Pid: int32(os.Getpid())}, "--kubeconfig="+cluster.Kubeconfig())
		return addresses
	}, 3*time.Minute, time.Second).Should(HaveLen(4), "for the webhook, metrics, health and pprof")
	g.Expect(addresses).To(HaveEach("127.0.0.1"))
}

// listeners has the address of each listening socket of those descendants of a process that were given an argument.
func listeners(parent *process.Process, argument string) (addresses []string) {
	children, _ := parent.Children() // A process may have ended.
	for _, child := range children {
		addresses = append(addresses, listeners(child, argument)...)
		args, _ := child.CmdlineSlice()
		sockets, _ := net.ConnectionsPid("tcp", child.Pid)
		for _, socket := range sockets {
			if socket.Status == "LISTEN" && slices.Contains(args, argument) {
				addresses = append(addresses, socket.Laddr.IP)
			}
		}
	}
	return addresses
}
