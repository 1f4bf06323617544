package coordinator

import (
	"fmt"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// A wait in a quiet period can't measure the reaction time as it goes, since a probe would wake the subject. If the machine turns out to have
// slowed down meanwhile, the wait was too short to show a missed wake-up. The spec then starts over, with a wait that fits the new reaction time.

// maxLongerWaits is how often that may happen in one run. From then on, such a spec ends in an error.
const maxLongerWaits = 20

// quietWaits holds the least wait of each spec that has had too short a one.
type quietWaits struct {
	mu     sync.Mutex
	bySpec map[string]time.Duration
	given  int
}

func (q *quietWaits) of(id string) time.Duration {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.bySpec[id]
}

// lengthen reports whether the spec is to start over with the longer wait that its outcome asks for.
func (q *quietWaits) lengthen(spec planned, o outcome, tracker *tracker) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	asked := o.Outcome == results.Error && o.NeedsQuietWait > 0 && o.loop == nil
	if !asked || o.NeedsQuietWait > harness.ResponseTimeout || q.given == maxLongerWaits || spec.withGate != nil {
		return false
	}
	q.bySpec[spec.ID] = o.NeedsQuietWait
	q.given++
	tracker.task.Println(terminal.Sanitize(fmt.Sprintf("note: %s starts over with a longer wait: %s", spec.ID, o.Reason)))
	return true
}
