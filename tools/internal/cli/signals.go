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

// echo is the time within which a second signal counts as the first again: make and timeout pass on a signal that
// their child has already got as a member of their process group.
const echo = 200 * time.Millisecond

// deciding is locked for good by whoever decides the exit code.
var deciding sync.Mutex

func exit(code Exit) {
	deciding.Lock()
	os.Exit(int(code))
}

// watchSignals returns a context that the first SIGINT, SIGTERM or SIGHUP ends. The package interrupt says when a signal
// ends the process instead.
func watchSignals() context.Context {
	// With this, a reader that goes away makes writes fail, and the run still cleans up and writes its report.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // As under nohup.
		signal.Notify(signals, syscall.SIGHUP)
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		<-signals
		first := time.Now()
		interrupt.UnlessCommitted(func() { exit(Interrupted) })
		cancel()
		for next := range signals {
			if next != syscall.SIGHUP && time.Since(first) > echo {
				break
			}
		}
		deciding.Lock()
		interrupt.Abort()
		os.Exit(int(Interrupted))
	}()
	return ctx
}
