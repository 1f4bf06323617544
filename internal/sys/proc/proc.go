// Package proc starts child processes that cannot outlive rollcall.
//
// Every child runs under a guard: a copy of this executable that holds the read end of a pipe. When the pipe
// closes, because Stop was called or because rollcall died, the guard kills the child and all its descendants.
package proc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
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
	// Path is the executable. If Role is set, rollcall's own executable runs in that role instead.
	Path string
	Role Role
	Args []string
	// Env is added to rollcall's own environment.
	Env []string
	Dir string
	// Log is the file that the process's output is appended to, with its secrets masked and up to logfile.MaxBytes.
	Log string
	// Tee, if set, also receives all output, unmasked. It is closed before Process.Done is.
	Tee io.WriteCloser
	// OwnerDir, if set, is a temporary directory by which KillOrphans can find the process and its descendants.
	OwnerDir string
	// Files become the descriptors from 3 on.
	Files []*os.File
	// GracePeriod is the time between SIGTERM and SIGKILL. With none, SIGKILL comes at once.
	GracePeriod time.Duration
	// SpareDaemons is for a child that drives a container runtime, whose daemons must outlive it. Only the child's process group is
	// killed, and only the child itself gets the SIGTERM.
	SpareDaemons bool
	// Background has the process wake less often, which saves CPU time: its timers may be a millisecond late, and on a busy machine it
	// waits for its turn instead of interrupting others. Only Linux does so.
	Background bool
	// Stdout, if set, gets the standard output in place of Log.
	Stdout io.Writer
	// Network, if set, is all the network that the process has.
	Network *PrivateNetwork
}

// PrivateNetwork is a loopback interface that only one child and its descendants have, so that any port is free there. Not every system allows it.
type PrivateNetwork struct {
	// Address is the one at which the child reaches rollcall. Serve is given the listener for it, and must not block.
	Address string
	Serve   func(net.Listener)
}

// Process is a running child.
type Process struct {
	lifeline *os.File
	guard    *os.Process
	done     chan struct{}
	exit     *ExitError
	success  bool
}

// ExitError describes how a process exited, with the last lines of its log.
type ExitError struct {
	Name string
	// Reason is a phrase that follows Name, such as "exited with status 1".
	Reason string
	Tail   []string
}

// Summary returns the error message without the log lines.
func (e *ExitError) Summary() string { return e.Name + " " + e.Reason }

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

// Output runs c to completion and returns its standard output, also when it fails.
func Output(ctx context.Context, c Command) ([]byte, error) {
	var stdout, stderr bytes.Buffer
	p, err := start(c, &stdout, &stderr, func() []string { return lastLines([]byte(secret.MaskOutput(stderr.String()))) })
	if err != nil {
		return nil, err
	}
	return p.await(ctx, &stdout)
}

// CombinedOutput is like Output, for the standard output and error together.
func CombinedOutput(ctx context.Context, c Command) ([]byte, error) {
	var out bytes.Buffer
	p, err := start(c, &out, &out, func() []string { return nil })
	if err != nil {
		return nil, err
	}
	return p.await(ctx, &out)
}

// await returns what the process has written to out once it has exited, and an error unless its status was 0.
func (p *Process) await(ctx context.Context, out *bytes.Buffer) ([]byte, error) {
	defer p.Stop()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case <-p.done:
	}
	if !p.success {
		return out.Bytes(), p.exit
	}
	return out.Bytes(), nil
}

// start calls tail once the process and its descendants have exited.
func start(c Command, stdout, stderr io.Writer, tail func() []string) (*Process, error) {
	defer interrupt.DelayAbort()()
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
		c.Env = append(slices.Clip(c.Env), markerVariable+"="+marker)
		c.Files = append(slices.Clip(c.Files), file)
	}
	address := cmp.Or(c.Network, &PrivateNetwork{}).Address
	args := []string{
		strconv.Itoa(len(c.Files)), c.GracePeriod.String(), strconv.FormatBool(c.SpareDaemons), strconv.FormatBool(c.Background), marker, address, path, argv0,
	}
	guard := &exec.Cmd{
		Path:   self,
		Args:   slices.Concat([]string{string(guardRole)}, args, c.Args),
		Env:    append(os.Environ(), c.Env...),
		Dir:    c.Dir,
		Stdout: stdout,
		Stderr: stderr,
		// A separate session doesn't receive the terminal's Ctrl-C, so rollcall decides the order of shutdown.
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
		WaitDelay:   time.Second,
	}
	if c.Network != nil {
		return startInPrivateNetwork(c, guard, marker, tail)
	}
	return startGuard(c, guard, marker, tail)
}

func startInPrivateNetwork(c Command, guard *exec.Cmd, marker string, tail func() []string) (*Process, error) {
	ours, guards, err := newHandOver()
	if err != nil {
		return nil, err
	}
	defer ours.Close()
	defer guards.Close()
	inPrivateNetwork(guard.SysProcAttr)
	c.Files = append(slices.Clip(c.Files), guards)
	p, err := startGuard(c, guard, marker, tail)
	if err != nil {
		return nil, err
	}
	listener, err := receiveListener(ours)
	if err != nil {
		p.Stop()
		return nil, fmt.Errorf("reaching the network of %s: %w", c.Name, err)
	}
	c.Network.Serve(listener)
	return p, nil
}

// startGuard starts a guard, and waits until that has started the child.
func startGuard(c Command, guard *exec.Cmd, marker string, tail func() []string) (*Process, error) {
	lifeline, status, err := startWithPipes(guard, c.Files)
	if err != nil {
		return nil, fmt.Errorf("starting %s: %w", c.Name, err)
	}

	p := &Process{lifeline: lifeline, guard: guard.Process, done: make(chan struct{})}
	if !c.SpareDaemons {
		abortable.Store(p, true)
	}
	messages := json.NewDecoder(status)
	var started startMessage
	err = messages.Decode(&started)
	go func() {
		defer close(p.done)
		defer abortable.Delete(p)
		defer status.Close()
		reason := "lost its guard process"
		var exit syscall.WaitStatus
		if err := messages.Decode(&exit); err == nil {
			reason = describeExit(exit)
			p.success = exit.ExitStatus() == 0
		} else if started.PID > 0 {
			_ = syscall.Kill(-started.PID, syscall.SIGKILL) // Someone killed the guard; the group may be gone already.
			killByMarker(marker)
		}
		_ = guard.Wait() // The guard's own status adds nothing to its message.
		p.exit = &ExitError{Name: c.Name, Reason: reason, Tail: tail()}
	}()
	if err != nil {
		p.Stop()
		return nil, p.exit
	} else if started.Error != "" {
		p.Stop()
		return nil, fmt.Errorf("%s %w: %s", cmp.Or(string(c.Role), c.Path), ErrCannotRun, started.Error)
	}
	return p, nil
}

func describeExit(status syscall.WaitStatus) string {
	if status.Signaled() {
		return fmt.Sprintf("was ended by signal %d (%v)", int(status.Signal()), status.Signal())
	}
	return fmt.Sprintf("exited with status %d", status.ExitStatus())
}

// startWithPipes starts a guard, and returns rollcall's ends of the pipes that are the guard's lifelineFD and statusFD.
func startWithPipes(guard *exec.Cmd, inherited []*os.File) (lifeline, status *os.File, err error) {
	guardLifeline, lifeline, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	defer guardLifeline.Close()
	status, guardStatus, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, lifeline.Close())
	}
	defer guardStatus.Close()
	guard.ExtraFiles = append([]*os.File{guardLifeline, guardStatus}, inherited...)
	if err := guard.Start(); err != nil {
		return nil, nil, errors.Join(err, lifeline.Close(), status.Close())
	}
	return lifeline, status, nil
}

// GuardPID returns the process ID of the guard, which is an ancestor of the child and of all its descendants.
func (p *Process) GuardPID() int { return p.guard.Pid }

// Done returns a channel that is closed when the process and its descendants have exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Exit waits for the process to exit. It returns an error for status 0 too, since a server is not expected to exit at all.
func (p *Process) Exit() *ExitError {
	<-p.done
	return p.exit
}

// Succeeded waits for the process to exit, and reports whether its status was 0.
func (p *Process) Succeeded() bool {
	<-p.done
	return p.success
}

// Stop terminates the process and its descendants, and waits for them to exit. It may be called more than once.
func (p *Process) Stop() {
	p.lifeline.Close()
	<-p.done
}

// abortable has a key for each *Process that isn't done, except those with SpareDaemons. They keep their grace period, since a
// container runtime that is interrupted leaves resources that `rollcall clean` can't find.
var abortable sync.Map

func init() { interrupt.OnAbort(killAll) }

// killAll kills the abortable processes without a grace period, and waits for them to exit.
func killAll() {
	for p := range abortable.Range {
		_ = p.(*Process).guard.Signal(skipGraceSignal) // It may have exited just now.
	}
	for p := range abortable.Range {
		p.(*Process).Stop()
	}
}

// Role names a job that rollcall's own executable can be started for. It is passed as argv[0]: unlike an environment variable,
// that is not inherited, and it identifies the process in ps.
type Role string

// Serve runs main and exits if this process was started for the role, and returns at once otherwise.
// Call it from init, so that the role works in any executable that links the package, a user's test included.
func (r Role) Serve(main func(args []string) error) {
	if len(os.Args) == 0 || os.Args[0] != string(r) {
		return
	}
	// The output is a pipe to rollcall. If rollcall is killed, SIGPIPE must not cut the grace period short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", r, err)
		os.Exit(1)
	}
	os.Exit(0)
}
