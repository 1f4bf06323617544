package proc

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"time"
)

const guardRole Role = "rollcall-guard"

// The guard's file descriptors, which the child's follow, and then one for sendListener. The lifeline reads EOF when the child is to be stopped.
const (
	lifelineFD = 3
	statusFD   = 4
)

// skipGraceSignal makes a guard kill its child without waiting for the rest of the grace period.
const skipGraceSignal = syscall.SIGUSR1

// startMessage is the first JSON value that a guard writes to statusFD. The second is the child's syscall.WaitStatus.
type startMessage struct {
	PID   int
	Error string
}

func init() { guardRole.Serve(guard) }

// guard is the main function of a guard process. It starts the child, reports its start and its exit, and kills its descendants.
func guard(args []string) error {
	inherited, err := strconv.Atoi(args[0])
	if err != nil {
		return err
	}
	grace, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	spareDaemons, background, marker, address, path, argv := args[2] == "true", args[3] == "true", args[4], args[5], args[6], args[7:]
	files := []uintptr{0, 1, 2}
	for fd := lifelineFD; fd <= statusFD+inherited; fd++ {
		syscall.CloseOnExec(fd)
		if fd > statusFD {
			files = append(files, uintptr(fd))
		}
	}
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
	messages := json.NewEncoder(os.NewFile(statusFD, "status"))
	if address != "" {
		if err := sendListener(address, statusFD+inherited+1); err != nil {
			return messages.Encode(startMessage{Error: err.Error()})
		}
	}
	if background {
		runInBackground()
	}
	pid, err := syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: os.Environ(), Files: files, Sys: childAttributes()})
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
	if runtime.GOOS != "linux" { // Without a subreaper, a process that left the group can be found only by its marker.
		killByMarker(marker)
	}
	_ = messages.Encode(status)
	return nil
}

// reap waits for every child, adopted ones included, until there is none.
func reap(pid int, exited chan<- syscall.WaitStatus, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status syscall.WaitStatus
		got, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return
		case got == pid:
			exited <- status
		}
	}
}

func terminate(pid int, spareDaemons bool, grace time.Duration, skip <-chan os.Signal, exited <-chan syscall.WaitStatus) syscall.WaitStatus {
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
		case <-skip:
		}
	}
	_ = syscall.Kill(pid, syscall.SIGKILL)
	return <-exited
}

// killDescendants kills the process group, and then the guard's children until there are none. The children of each process that
// dies are reparented to the guard, so this also reaches descendants that left the group.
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
