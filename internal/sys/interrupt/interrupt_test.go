package interrupt

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// reset undoes what a real process never has to, since it exits after Abort.
func reset() {
	exiting = sync.RWMutex{}
	mu = sync.Mutex{}
	cleanupRequired = false
	hooks = nil
}

func TestASignalExitsAtOnceOnlyUntilSomethingIsCreated(t *testing.T) {
	t.Cleanup(reset)
	exits := 0
	ExitIfNothingToCleanUp(func() { exits++ })
	NewWithT(t).Expect(exits).To(Equal(1))
	RequireCleanup()
	ExitIfNothingToCleanUp(func() { exits++ })
	NewWithT(t).Expect(exits).To(Equal(1))
}

func TestAbortRunsTheHooksAfterCriticalWorkHasEnded(t *testing.T) {
	t.Cleanup(reset)
	g, events := NewWithT(t), make(chan string, 2)
	OnAbort(func() { events <- "hook" })
	done := DelayAbort()
	go func() {
		Abort()
		events <- "aborted"
	}()
	g.Consistently(events, 20*time.Millisecond).ShouldNot(Receive())
	done()
	g.Expect([]string{<-events, <-events}).To(HaveExactElements("hook", "aborted"))
}

func TestReadReturnsTheResultOrTheCauseOfCancellation(t *testing.T) {
	g, cause := NewWithT(t), errors.New("interrupted")
	g.Expect(Read(t.Context(), func() (int, error) { return 7, nil })).To(Equal(7))

	ctx, cancel := context.WithCancelCause(t.Context())
	_, err := Read(ctx, func() (int, error) {
		cancel(cause)
		<-t.Context().Done()
		return 7, nil
	})
	g.Expect(err).To(MatchError(cause))
}
