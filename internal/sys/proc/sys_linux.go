package proc

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// executable returns a path to this executable that stays valid if the file is rebuilt or deleted during a run.
func executable() (string, error) { return "/proc/self/exe", nil }

func becomeSubreaper() error { return unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// runInBackground applies Command.Background to this thread, and so to what it forks. It is only an optimization, so it ignores a refusal.
func runInBackground() {
	_ = unix.Prctl(unix.PR_SET_TIMERSLACK, uintptr(time.Millisecond), 0, 0, 0)
	if policy, err := unix.SchedGetAttr(0, 0); err == nil && policy.Policy == unix.SCHED_NORMAL {
		policy.Policy = unix.SCHED_BATCH
		_ = unix.SchedSetAttr(0, policy, 0)
	}
}

// childAttributes adds Pdeathsig for the case that the guard is killed together with rollcall. The signal is
// tied to the forking thread, which is the main one because the guard runs during init.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func children() (pids []int) {
	self := strconv.Itoa(os.Getpid())
	for _, pid := range processIDs() {
		stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)) // A process that has exited has no fields.
		// The state and the parent follow the command's name, which is in parentheses and may contain anything.
		if fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:]); len(fields) > 1 && string(fields[1]) == self {
			pids = append(pids, int(pid))
		}
	}
	return pids
}

// ReservePort returns a free loopback port for a child to listen on. Until release, a socket stays bound to it
// without listening: the kernel then hands the port to nobody else, while a server that sets SO_REUSEADDR, as
// every Go server does, can still take it.
func ReservePort() (port int, release func(), err error) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, nil, err
	}
	socket := os.NewFile(uintptr(fd), "reserved port")
	if err := unix.Bind(fd, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return 0, nil, errors.Join(err, socket.Close())
	}
	// Set after bind, so that the kernel chose a port that no other reservation shares.
	if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
		return 0, nil, errors.Join(err, socket.Close())
	}
	address, err := unix.Getsockname(fd)
	if err != nil {
		return 0, nil, errors.Join(err, socket.Close())
	}
	return address.(*unix.SockaddrInet4).Port, func() { socket.Close() }, nil
}
