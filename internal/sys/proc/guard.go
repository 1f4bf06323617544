package proc

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const guardRole Role = "rollcall-guard"

// The guard's descriptors. The child's follow them.
const (
	lifelineFD = 3
	newsFD     = 4
)

// hurry tells a guard to cut its child's grace short.
const hurry = syscall.SIGUSR1

// started and ended are the two messages that a guard sends.
type started struct {
	PID   int
	Error string
}

type ended struct {
	How     string
	Success bool
}

func init() { guardRole.Serve(guard) }

// guard takes the number of inherited files, the grace period, whether it is sparing, the child's mark or "", the executable and the child's argv.
func guard(args []string) error {
	inherited, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	grace, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	files := []uintptr{0, 1, 2}
	for fd := lifelineFD; fd <= newsFD+inherited; fd++ {
		syscall.CloseOnExec(fd)
		if fd > newsFD {
			files = append(files, uintptr(fd))
		}
	}
	sparing := args[2] == "true"
	if !sparing {
		if err := adoptOrphans(); err != nil {
			return err
		}
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	hurried := make(chan os.Signal, 1)
	signal.Notify(hurried, hurry)

	// Errors in sending are dropped: they mean that rollcall is dead, which the lifeline shows too.
	news := json.NewEncoder(os.NewFile(newsFD, "news"))
	pid, err := syscall.ForkExec(args[4], args[5:], &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: childAttributes()})
	if err != nil {
		return news.Encode(started{Error: err.Error()})
	}
	for _, fd := range files[3:] {
		_ = syscall.Close(int(fd))
	}
	_ = news.Encode(started{PID: pid})

	go func() {
		_, _ = io.Copy(io.Discard, os.NewFile(lifelineFD, "lifeline"))
		stop <- syscall.SIGTERM
	}()
	exited, childless := make(chan syscall.WaitStatus, 1), make(chan struct{})
	go reap(pid, exited, childless)

	var status syscall.WaitStatus
	select {
	case status = <-exited:
	case <-stop:
		status = terminate(pid, sparing, grace, hurried, exited)
	}
	killFamily(pid, childless)
	if mark := args[3]; mark != "" && runtime.GOOS != "linux" { // There a process that leaves the group isn't adopted.
		_, _ = endMarked(func(found string) bool { return found == mark }) // There is no more to try.
	}
	_ = news.Encode(describe(status))
	return nil
}

// reap collects every child, adopted ones included, until there is none.
func reap(pid int, exited chan<- syscall.WaitStatus, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		switch got, err := syscall.Wait4(-1, &status, 0, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case got == pid:
			exited <- status
		}
	}
}

func terminate(pid int, sparing bool, grace time.Duration, hurried <-chan os.Signal, exited <-chan syscall.WaitStatus) syscall.WaitStatus {
	if grace > 0 {
		target := -pid
		if sparing {
			target = pid
		}
		_ = syscall.Kill(target, syscall.SIGTERM)
		select {
		case status := <-exited:
			return status
		case <-time.After(grace):
		case <-hurried:
		}
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	return <-exited
}

// killFamily works down the generations: each process that dies hands its children to the guard, also those
// that left the process group.
func killFamily(group int, childless <-chan struct{}) {
	_ = syscall.Kill(-group, syscall.SIGKILL)
	for {
		select {
		case <-childless:
			return
		case <-time.After(5 * time.Millisecond):
		}
		for _, pid := range children() {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
	}
}

func describe(status syscall.WaitStatus) ended {
	if status.Signaled() {
		return ended{How: fmt.Sprintf("was ended by signal %d (%v)", int(status.Signal()), status.Signal())}
	}
	return ended{How: fmt.Sprintf("exited with status %d", status.ExitStatus()), Success: status.ExitStatus() == 0}
}
