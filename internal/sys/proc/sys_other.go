//go:build !linux

package proc

import (
	"net"
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// Only Linux lets a process adopt orphans. Elsewhere the family is the process group, and what has its mark.
func becomeSubreaper() error { return nil }

func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

func children() []int { return nil }

// ReservePort returns a loopback port that was free a moment ago.
func ReservePort() (port int, release func(), err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, nil, err
	}
	return listener.Addr().(*net.TCPAddr).Port, func() {}, listener.Close()
}
