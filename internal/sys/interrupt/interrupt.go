// Package interrupt lets a command end promptly on a signal, and without damage.
//
// Until a command has made something, a signal simply ends it, whatever it is reading or computing. From then on the
// first signal only cancels its context, so that it cleans up and writes its report, and a second one aborts it.
package interrupt

import (
	"context"
	"sync"
	"time"
)

// abortTimeout bounds how long Abort waits for a disk or a process.
const abortTimeout = 3 * time.Second

var (
	// exiting is locked for good once the process is about to exit, which stops whoever would make something.
	exiting sync.RWMutex

	mu              sync.Mutex
	cleanupRequired bool
	hooks           []func()
)

// Commit says that the command is about to make something that it has to finish or remove.
func Commit() {
	mu.Lock()
	defer mu.Unlock()
	cleanupRequired = true
}

// Shield commits, and keeps Abort from cutting a short piece of work in two, until its result is called.
// Calls must not be nested.
func Shield() (done func()) {
	Commit()
	exiting.RLock()
	return exiting.RUnlock
}

// UnlessCommitted calls exit, which must not return, if the command has made nothing so far.
func UnlessCommitted(exit func()) {
	mu.Lock()
	defer mu.Unlock()
	if !cleanupRequired {
		exit()
	}
}

// OnAbort registers what must happen even when the user won't wait.
func OnAbort(hook func()) {
	mu.Lock()
	defer mu.Unlock()
	hooks = append(hooks, hook)
}

// Abort lets shielded work finish and runs the hooks. The caller must then exit.
func Abort() {
	done := make(chan struct{})
	go func() {
		defer close(done)
		exiting.Lock()
		mu.Lock()
		for _, hook := range hooks {
			hook()
		}
	}()
	select {
	case <-done:
	case <-time.After(abortTimeout):
	}
}

// Read runs a function that reads or parses input and can't be cancelled. If ctx ends first, Read returns its cause
// and leaves the function to run on, so the function must change nothing that the caller uses.
func Read[Result any](ctx context.Context, read func() (Result, error)) (Result, error) {
	type outcome struct {
		result Result
		err    error
	}
	done := make(chan outcome, 1)
	go func() {
		result, err := read()
		done <- outcome{result, err}
	}()
	select {
	case o := <-done:
		return o.result, o.err
	case <-ctx.Done():
		var none Result
		return none, context.Cause(ctx)
	}
}
