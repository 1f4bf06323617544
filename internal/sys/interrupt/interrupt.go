// Package interrupt lets a command exit promptly and cleanly on a signal.
//
// Until a command has created something, a signal makes it exit at once. From then on, the first signal only cancels its context,
// so that it cleans up and writes its report, and a second signal aborts it.
package interrupt

import (
	"context"
	"errors"
	"sync"
	"time"
)

const abortTimeout = 3 * time.Second

var (
	// exiting is locked permanently once the process is about to exit, which blocks every goroutine that would create something.
	exiting sync.RWMutex

	mu              sync.Mutex
	cleanupRequired bool
	hooks           []func()
)

// ErrTimeout is wrapped by the cause with which --timeout ends a command's context. The command then cleans up as after a signal.
var ErrTimeout = errors.New("the time of --timeout has run out")

// RequireCleanup declares that the command is about to create something that it must finish or remove before it exits.
func RequireCleanup() {
	mu.Lock()
	defer mu.Unlock()
	cleanupRequired = true
}

// DelayAbort calls RequireCleanup, and makes Abort wait until done is called. It is for short work, and must not be nested.
func DelayAbort() (done func()) {
	RequireCleanup()
	exiting.RLock()
	return exiting.RUnlock
}

// ExitIfNothingToCleanUp calls exit, which must not return, if the command has created nothing so far.
func ExitIfNothingToCleanUp(exit func()) {
	mu.Lock()
	defer mu.Unlock()
	if !cleanupRequired {
		exit()
	}
}

// OnAbort registers a hook that Abort runs, for cleanup that must happen even if the user won't wait.
func OnAbort(hook func()) {
	mu.Lock()
	defer mu.Unlock()
	hooks = append(hooks, hook)
}

// Abort waits for critical sections to end and runs the hooks, for at most 3 seconds. The caller must then exit.
func Abort() {
	ctx, done := context.WithTimeout(context.Background(), abortTimeout)
	go func() {
		defer done()
		exiting.Lock()
		mu.Lock()
		for _, hook := range hooks {
			hook()
		}
	}()
	<-ctx.Done()
}

// Read runs a function that reads or parses input and can't be cancelled. If ctx is done first, Read returns its cause and leaves
// the function running, so the function must modify nothing that the caller uses.
func Read[Result any](ctx context.Context, read func() (Result, error)) (Result, error) {
	var result, none Result
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}
