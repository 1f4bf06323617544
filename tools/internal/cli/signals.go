package cli

import (
	"context"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/rollcall/rollcall/internal/sys/interrupt"
)

// duplicateWindow is the time within which a second signal counts as a duplicate of the first: make and timeout forward
// a signal that their child has already received as a member of their process group.
const duplicateWindow = 200 * time.Millisecond

// exitMu is locked by whichever goroutine decides the exit code, and is never unlocked.
var exitMu sync.Mutex

func exit(code Exit) {
	exitMu.Lock()
	os.Exit(int(code))
}

// watchSignals returns a context that the first SIGINT, SIGTERM or SIGHUP cancels. Package interrupt says when a signal exits instead.
func watchSignals() context.Context {
	// With SIGPIPE handled, a closed pipe only makes writes fail, so the run still cleans up and writes its report.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // It is ignored under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		first := time.Now()
		interrupt.ExitIfNothingToCleanUp(func() { exit(Interrupted) })
		cancel()
		for next := range signals {
			if next != syscall.SIGHUP && time.Since(first) > duplicateWindow {
				break
			}
		}
		exitMu.Lock()
		interrupt.Abort()
		os.Exit(int(Interrupted))
	}()
	return ctx
}
