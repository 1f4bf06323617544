// Package proc starts child processes that cannot outlive rollcall.
//
// Every child runs under a guard: a copy of this executable that holds the read end of a pipe. When the pipe
// closes, because Stop was called or because rollcall died, the guard ends the child and all its descendants.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/secret"
)

// Command describes a child process. It runs without a shell.
type Command struct {
	// Name is what error messages call the process.
	Name string
	// Path is the executable. Role takes its place for a copy of this one.
	Path string
	Role Role
	Args []string
	// Env is added to rollcall's own environment.
	Env []string
	Dir string
	// Log is the file that the process's output is appended to, with its secrets masked and within logfile.Cap.
	Log string
	// Tee, if set, gets all of that output as it is. It is closed before Done.
	Tee io.WriteCloser
	// OwnerDir, if set, is a scratch folder. The process and its descendants are marked with it, for EndStrays.
	OwnerDir string
	// Files become the descriptors from 3 on.
	Files []*os.File
	// Grace is the time between SIGTERM and SIGKILL. With none, SIGKILL comes at once.
	Grace time.Duration
	// Sparing is for a child that drives a container runtime, whose daemons must outlive it. Only its process
	// group is ended, and only the child itself gets the SIGTERM.
	Sparing bool
	// Stdout, if set, gets the standard output in place of Log.
	Stdout io.Writer
}

// Process is a running child.
type Process struct {
	lifeline     *os.File
	spareDaemons bool
	guard        *os.Process
	done         chan struct{}
	exit         *ExitError
	success      bool
}

// ExitError says how a process ended and what it last wrote.
type ExitError struct {
	Name string
	// How is a phrase such as "exited with status 1".
	How  string
	Tail []string
}

// Summary is the error without the log lines.
func (e *ExitError) Summary() string { return e.Name + " " + e.How }

func (e *ExitError) Error() string {
	if len(e.Tail) == 0 {
		return e.Summary()
	}
	return e.Summary() + "; its last log lines:\n  " + strings.Join(e.Tail, "\n  ")
}

// ErrCannotRun is the cause when the system refuses to execute a command's file.
var ErrCannotRun = errors.New("cannot be run")

// Start runs c in the background, with its output going to c.Log.
func Start(c Command) (*Process, error) {
	out, finish, err := openOutput(c)
	if err != nil {
		return nil, fmt.Errorf("opening the log of %s: %w", c.Name, err)
	}
	defer out.Close()
	finish = sync.OnceFunc(finish)
	p, err := start(c, cmp.Or(c.Stdout, io.Writer(out)), out, func() []string {
		finish()
		return Tail(c.Log)
	})
	if err != nil {
		finish()
	}
	return p, err
}

// Output runs c to its end and returns its standard output, also when it fails.
func Output(ctx context.Context, c Command) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	p, err := start(c, &stdout, &stderr, func() []string { return lastLines([]byte(secret.MaskOutput(stderr.String()))) })
	if err != nil {
		return nil, err
	}
	defer p.Stop()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-p.done:
	}
	if !p.success {
		return stdout.Bytes(), p.exit
	}
	return stdout.Bytes(), nil
}

// start calls tail once the process and its descendants are gone.
func start(c Command, stdout, stderr io.Writer, tail func() []string) (*Process, error) {
	defer interrupt.Shield()()
	secret.AddEnvironment()
	self, err := executable()
	if err != nil {
		return nil, fmt.Errorf("finding rollcall's own executable: %w", err)
	}
	path, argv0 := c.Path, c.Path
	if c.Role != "" {
		path, argv0 = self, string(c.Role)
	}
	marker := ""
	if c.OwnerDir != "" {
		file, err := newMarker(c.OwnerDir)
		if err != nil {
			return nil, fmt.Errorf("starting %s: %w", c.Name, err)
		}
		defer file.Close()
		marker = file.Name()
		c.Env, c.Files = append(slices.Clip(c.Env), markerVariable+"="+marker), append(slices.Clip(c.Files), file)
	}
	lifeR, lifeW, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	newsR, newsW, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, lifeR.Close(), lifeW.Close())
	}
	guard := &exec.Cmd{
		Path:       self,
		Args:       append([]string{string(guardRole), strconv.Itoa(len(c.Files)), c.Grace.String(), strconv.FormatBool(c.Sparing), marker, path, argv0}, c.Args...),
		Env:        append(os.Environ(), c.Env...),
		Dir:        c.Dir,
		Stdout:     stdout,
		Stderr:     stderr,
		ExtraFiles: append([]*os.File{lifeR, newsW}, c.Files...),
		// A session of its own keeps the terminal's Ctrl-C away, so rollcall decides the order of shutdown.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   time.Second,
	}
	err = guard.Start()
	lifeR.Close()
	newsW.Close()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting %s: %w", c.Name, err), lifeW.Close(), newsR.Close())
	}

	p := &Process{lifeline: lifeW, spareDaemons: c.Sparing, guard: guard.Process, done: make(chan struct{})}
	running.Store(p, true)
	messages := json.NewDecoder(newsR)
	var began startMessage
	err = messages.Decode(&began)
	go func() {
		defer close(p.done)
		defer running.Delete(p)
		defer newsR.Close()
		end := exitMessage{How: "lost its guard process"}
		if messages.Decode(&end) != nil && began.PID > 0 {
			_ = syscall.Kill(-began.PID, syscall.SIGKILL) // Someone killed the guard; the group may be gone already.
			if marker != "" {
				_, _ = killMarked(func(found string) bool { return found == marker }) // There is no more to try.
			}
		}
		_ = guard.Wait() // The child's fate is in end; the guard's own status adds nothing.
		p.exit, p.success = &ExitError{Name: c.Name, How: end.How, Tail: tail()}, end.Success
	}()
	switch {
	case err != nil:
		p.Stop()
		return nil, p.exit
	case began.Error != "":
		p.Stop()
		return nil, fmt.Errorf("%s %w: %s", path, ErrCannotRun, began.Error)
	}
	return p, nil
}

// Head is the ID of the guard, which all the process's family descends from.
func (p *Process) Head() int { return p.guard.Pid }

// Done is closed once the process and all its descendants are gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for the end of the process and describes it. A status of 0 is described too, since a server
// has no business exiting.
func (p *Process) Exit() *ExitError {
	<-p.done
	return p.exit
}

// Succeeded waits for the end of the process and reports whether its status was 0.
func (p *Process) Succeeded() bool {
	<-p.done
	return p.success
}

// Stop ends the process and its descendants, and waits for that. It may be called many times.
func (p *Process) Stop() {
	p.lifeline.Close()
	<-p.done
}

// running has each *Process that isn't done.
var running sync.Map

func init() { interrupt.OnAbort(killAll) }

// killAll ends every process with no grace, and waits for that. A sparing one keeps its grace, since a container
// runtime that is cut off leaves what rollcall clean can't find.
func killAll() {
	for p := range running.Range {
		if p := p.(*Process); !p.spareDaemons {
			_ = p.guard.Signal(skipGraceSignal) // It may have ended just now.
		}
	}
	for p := range running.Range {
		if p := p.(*Process); !p.spareDaemons {
			p.Stop()
		}
	}
}
