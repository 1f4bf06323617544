//go:build !linux

package proc

import (
	"net"
	"os"
	"syscall"
)

func executable() (string, error) { return os.Executable() }

// becomeSubreaper does nothing, since only Linux has subreapers. Here descendants are found by process group and by marker.
func becomeSubreaper() error { return nil }

func runInBackground() {}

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
