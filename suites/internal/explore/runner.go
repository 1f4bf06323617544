package explore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/link"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// How often a scenario is played before it is reported. Scenarios that need a subject of their own can't run in parallel.
const (
	tries           = 5
	triesOwnSubject = 3
)

// attempt is one run of a scenario, on a new node pool. The report counts attempts as "trials".
type attempt struct {
	link.Result
	id       string
	scenario *scenario.Scenario
}

func attemptID(number int64) string { return fmt.Sprintf("trials/%d", number) }

// occurrence is one symptom that an attempt showed.
type occurrence struct {
	symptom
	attempt  *attempt
	evidence results.Evidence
	// cause is the attempt's scenario, without the steps that began after the symptom.
	cause *scenario.Scenario
}

// occurrences returns the first occurrence of each symptom. A nil attempt has none.
func (a *attempt) occurrences() (all []*occurrence) {
	if a == nil {
		return nil
	}
	for _, s := range a.Symptoms {
		seen := symptom{cmp.Or(s.Guarantee, model.KeepsWorking), s.MissedWakeUp}
		if find(all, seen) == nil {
			cause := a.scenario.Clone()
			cause.Steps = cause.Steps[:s.Steps]
			all = append(all, &occurrence{seen, a, s.Evidence, cause})
		}
	}
	return all
}

// find returns the occurrence of a symptom, or nil.
func find(occurrences []*occurrence, want symptom) *occurrence {
	for _, o := range occurrences {
		if o.symptom == want {
			return o
		}
	}
	return nil
}

// proven reports whether the history alone proves the symptom. Any other symptom rests on a timeout, and must be reproduced.
func (o *occurrence) proven() bool { return o.evidence.Invariant != "" }

// runner plays scenarios in the workers of a session.
type runner struct {
	*coordinator.Session
	attempts atomic.Int64
	// keepsPasses keeps the history and the log of a scenario that has passed.
	keepsPasses bool

	mu sync.Mutex
	// interrupted holds the scenarios that were running when the run had to stop.
	interrupted []*scenario.Scenario
}

// play runs a scenario once. It returns nil if there is no usable result, because ctx was cancelled or the run is ending.
func (r *runner) play(ctx context.Context, request playRequest) *attempt {
	id := attemptID(r.attempts.Add(1))
	result, err := r.Play(ctx, request.spec(id))
	switch {
	case err != nil && result.Outcome != "":
		r.mu.Lock()
		defer r.mu.Unlock()
		r.interrupted = append(r.interrupted, request.Scenario)
		return nil
	case err != nil, result.Outcome != results.Pass && ctx.Err() != nil:
		return nil
	case result.Outcome == results.Pass && !r.keepsPasses:
		_ = r.RemoveFiles(id) // A file that stays only takes disk space.
	}
	return &attempt{result, id, request.Scenario}
}

// repeat plays a scenario several times, in parallel as far as the session has free slots.
func (r *runner) repeat(ctx context.Context, request playRequest, times int) []*attempt {
	attempts := make([]*attempt, times)
	var playing sync.WaitGroup
	for i := range attempts {
		playing.Go(func() { attempts[i] = r.play(ctx, request) })
	}
	playing.Wait()
	return attempts
}

// confirm tries to reproduce an occurrence, with longer timeouts unless it is proven.
func (r *runner) confirm(ctx context.Context, o *occurrence) reproduction {
	times := tries
	if o.cause.NeedsOwnSubject() {
		times = triesOwnSubject
	}
	return reproductionOf(o.symptom, r.repeat(ctx, playRequest{Scenario: o.cause, LongTimeouts: !o.proven()}, times))
}

// reproduction is an occurrence, and how reliably its scenario shows the symptom.
type reproduction struct {
	*occurrence
	// tried counts the attempts that gave a verdict, and reproduced those of them that showed the symptom.
	reproduced, tried int
}

// reproductionOf counts the attempts that show a symptom. The result has the last occurrence, or nil if there was none.
func reproductionOf(want symptom, attempts []*attempt) (r reproduction) {
	for _, a := range attempts {
		if o := find(a.occurrences(), want); o != nil {
			r = reproduction{o, r.reproduced + 1, r.tried + 1}
		} else if a != nil && a.Outcome != results.Error {
			r.tried++
		}
	}
	return r
}

// removeAttemptFiles removes the history and log of every attempt but the given ones. Findings have their own copies.
func (r *runner) removeAttemptFiles(keep ...*attempt) (err error) {
	for n := range r.attempts.Load() {
		if id := attemptID(n + 1); !slices.ContainsFunc(keep, func(a *attempt) bool { return a.id == id }) {
			err = errors.Join(err, r.RemoveFiles(id))
		}
	}
	return err
}
