package coordinator

import (
	"sync"
	"time"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// A spec that the machine was too slow for proves nothing, and starts over in the next round, when few others still run. There are two cases.
//
// A wait in a quiet period can't measure the reaction time as it goes, since a probe would wake the subject. If the machine turns out to have
// slowed down meanwhile, the wait was too short to show a missed wake-up. The spec then gets a wait that fits the new reaction time.
//
// Or the spec was late: it had to act before a timer or a retry of the subject's, or the cluster stalled while it waited for the subject.

// maxStartOvers is how often that may happen in one run, and maxTimesLate how often one spec may be late. From then on, it ends in an error.
const maxStartOvers, maxTimesLate = 20, 2

// startOvers records why specs have started over.
type startOvers struct {
	mu sync.Mutex
	// quietWaits and timesLate are by the spec's ID.
	quietWaits map[string]time.Duration
	timesLate  map[string]int
	total      int
}

func newStartOvers() *startOvers {
	return &startOvers{quietWaits: map[string]time.Duration{}, timesLate: map[string]int{}}
}

// quietWait returns the least wait of a spec that has had too short a one, and otherwise 0.
func (s *startOvers) quietWait(id string) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.quietWaits[id]
}

// grant reports whether the spec is to start over, as its outcome asks.
func (s *startOvers) grant(spec planned, o outcome) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case o.Outcome != results.Error || o.loop != nil || s.total == maxStartOvers:
		return false
	case o.NeedsQuietWait > 0 && o.NeedsQuietWait <= harness.ResponseTimeout:
		s.quietWaits[spec.ID] = o.NeedsQuietWait
	case o.TooLate && s.timesLate[spec.ID] < maxTimesLate:
		s.timesLate[spec.ID]++
	default:
		return false
	}
	s.total++
	return true
}
