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
	statusFD   = 4
)

// skipGraceSignal tells a guard to cut its child's grace short.
const skipGraceSignal = syscall.SIGUSR1

// startMessage and ended are the two messages that a guard sends.
type startMessage struct {
	PID   int
	Error string
}

type exitMessage struct {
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
	for fd := lifelineFD; fd <= statusFD+inherited; fd++ {
		syscall.CloseOnExec(fd)
		if fd > statusFD {
			files = append(files, uintptr(fd))
		}
	}
	spareDaemons := args[2] == "true"
	if !spareDaemons {
		if err := becomeSubreaper(); err != nil {
			return err
		}
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	skipGrace := make(chan os.Signal, 1)
	signal.Notify(skipGrace, skipGraceSignal)

	// Errors in sending are dropped: they mean that rollcall is dead, which the lifeline shows too.
	messages := json.NewEncoder(os.NewFile(statusFD, "news"))
	pid, err := syscall.ForkExec(args[4], args[5:], &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: childAttributes()})
	if err != nil {
		return messages.Encode(startMessage{Error: err.Error()})
	}
	for _, fd := range files[3:] {
		_ = syscall.Close(int(fd))
	}
	_ = messages.Encode(startMessage{PID: pid})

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
		status = terminate(pid, spareDaemons, grace, skipGrace, exited)
	}
	killDescendants(pid, childless)
	if marker := args[3]; marker != "" && runtime.GOOS != "linux" { // There a process that leaves the group isn't adopted.
		_, _ = killMarked(func(found string) bool { return found == marker }) // There is no more to try.
	}
	_ = messages.Encode(exitMessageFor(status))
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

func terminate(pid int, spareDaemons bool, grace time.Duration, skipGrace <-chan os.Signal, exited <-chan syscall.WaitStatus) syscall.WaitStatus {
	if grace > 0 {
		target := -pid
		if spareDaemons {
			target = pid
		}
		_ = syscall.Kill(target, syscall.SIGTERM)
		select {
		case status := <-exited:
			return status
		case <-time.After(grace):
		case <-skipGrace:
		}
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	return <-exited
}

// killDescendants works down the generations: each process that dies hands its children to the guard, also those
// that left the process group.
func killDescendants(group int, childless <-chan struct{}) {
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

func exitMessageFor(status syscall.WaitStatus) exitMessage {
	if status.Signaled() {
		return exitMessage{How: fmt.Sprintf("was ended by signal %d (%v)", int(status.Signal()), status.Signal())}
	}
	return exitMessage{How: fmt.Sprintf("exited with status %d", status.ExitStatus()), Success: status.ExitStatus() == 0}
}
