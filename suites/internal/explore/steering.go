package explore

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/artifacts/kubebuild"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// steering remembers the scenarios that were running when the subject first reached some of its code, so that more like them are
// played. Scenarios share the subject, so which of them did it is not known. Its zero value has no parents to offer.
type steering struct {
	mu sync.Mutex
	// running holds the scenarios that have been running since the counters were last read, and before holds those of the read before.
	running, before []*played
	reached         int
	// discoveries has the scenarios for each time that more code was reached, oldest first.
	discoveries [][]*played
	steered     int
}

type played struct {
	scenario *scenario.Scenario
	ended    bool
}

// begin notes that a scenario runs until end is called.
func (s *steering) begin(playing *scenario.Scenario) (end func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &played{scenario: playing}
	s.running = append(s.running, p)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		p.ended = true
	}
}

// observe takes the number of statements that the subject has reached. That lags by up to one interval, so two intervals get the credit.
func (s *steering) observe(reached int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if candidates := slices.Concat(s.before, s.running); reached > s.reached && len(candidates) > 0 {
		s.discoveries = append(s.discoveries, candidates)
	}
	s.reached, s.before = max(s.reached, reached), s.running
	s.running = slices.DeleteFunc(slices.Clone(s.running), func(p *played) bool { return p.ended })
}

// parent returns a scenario to vary, or nil. It prefers late discoveries, since the early ones are of code that any scenario reaches.
func (s *steering) parent(random *rand.Rand, ownSubject bool) *scenario.Scenario {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.discoveries) == 0 {
		return nil
	}
	n := len(s.discoveries)
	candidates := s.discoveries[max(random.IntN(n), random.IntN(n), random.IntN(n))]
	candidates = slices.DeleteFunc(slices.Clone(candidates), func(p *played) bool { return p.scenario.NeedsOwnSubject() != ownSubject })
	if len(candidates) == 0 {
		return nil
	}
	s.steered++
	return candidates[random.IntN(len(candidates))].scenario
}

func (s *steering) steeredCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.steered
}

// followCoverage reads the subject's counters as often as it writes them, until ctx ends.
func (e *explorer) followCoverage(ctx context.Context) {
	ticker := time.NewTicker(kubebuild.CoverageInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if reached, err := e.StatementsReached(ctx); err == nil { // The subject may be replacing a file, so the next read will do.
			e.steering.observe(reached)
		}
	}
}

// playNext plays the scenario with the given number. With coverage, every other one is a variation on one that has reached new code.
func (e *explorer) playNext(ctx context.Context, number uint64, ownSubject bool) *attempt {
	generator := scenario.Generator{Seed: e.Seed, Can: e.Profile.Mapping.HasCapability}
	next := generator.Generate(number, ownSubject)
	if !e.Covered {
		return e.play(ctx, playRequest{Scenario: next})
	}
	if number%2 == 0 {
		if parent := e.steering.parent(rand.New(rand.NewPCG(e.Seed, number)), ownSubject); parent != nil {
			next = generator.Vary(parent, number)
		}
	}
	defer e.steering.begin(next)()
	return e.play(ctx, playRequest{Scenario: next})
}
