package controlplane

import (
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
)

// componentProcesses finds the processes whose working folder is the cluster's, except for guards.
func componentProcesses(t *testing.T, plane *Plane) map[string]*process.Process {
	all, err := process.Processes()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	found := map[string]*process.Process{}
	for _, p := range all {
		cwd, _ := os.Readlink("/proc/" + strconv.Itoa(int(p.Pid)) + "/cwd")
		if args, _ := p.CmdlineSlice(); cwd == plane.dir.Path && len(args) > 0 && args[0] != "rollcall-guard" {
			found[filepath.Base(args[0])] = p
		}
	}
	return found
}

func TestTheClusterIsPrivateAndSupervised(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs the Kubernetes binaries")
	}
	g := NewWithT(t)
	sets, err := kubebin.FetchAll(t.Context(), nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	plane, err := Start(t.Context(), Options{Binaries: sets[0]})
	g.Expect(err).NotTo(HaveOccurred())
	running := componentProcesses(t, plane)
	g.Expect(running).To(HaveLen(4))

	var listening []string
	for name, p := range running {
		sockets, err := net.ConnectionsPid("inet", p.Pid)
		g.Expect(err).NotTo(HaveOccurred())
		for _, socket := range sockets {
			if socket.Status == "LISTEN" {
				listening = append(listening, name+" "+socket.Laddr.IP)
			}
		}
	}
	g.Expect(listening).To(ConsistOf("kube-apiserver 127.0.0.1"))
	for _, name := range []string{plane.Kubeconfig(), plane.path(tokenFile), plane.path(keyFile), plane.path(signingKeyFile)} {
		info, err := os.Stat(name)
		g.Expect(info.Mode().Perm(), err).To(Equal(os.FileMode(0o600)), name)
	}

	g.Expect(plane.Err()).To(Succeed())
	g.Expect(running[kubebin.Scheduler].SendSignal(syscall.SIGKILL)).To(Succeed())
	<-plane.Done()
	g.Expect(plane.Err()).To(MatchError(ContainSubstring("kube-scheduler was ended by signal 9")))
	g.Expect(plane.Stop()).To(Succeed())
	for name, p := range running {
		g.Expect(process.PidExists(p.Pid)).To(BeFalse(), name)
	}
	g.Expect(plane.dir.Path).NotTo(BeADirectory())
}

func TestAnEarlyExitIsReportedWithItsLastLines(t *testing.T) {
	g, temp := NewWithT(t), t.TempDir()
	server := filepath.Join(t.TempDir(), "server")
	g.Expect(os.WriteFile(server, []byte("#!/bin/sh\necho unknown flag >&2\nexit 4\n"), 0o755)).To(Succeed())
	t.Setenv("TMPDIR", temp)
	_, err := Start(t.Context(), Options{Binaries: kubebin.Set{APIServer: server}})
	g.Expect(err).To(MatchError("kube-apiserver exited with status 4; its last log lines:\n  unknown flag"))
	g.Expect(os.ReadDir(temp)).To(BeEmpty())
}
