package runner

import (
	"fmt"
	"sync"
	"time"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/output/telemetry"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// casesToCalibrate is how many different cases must have run before their pace is trusted for the others.
const casesToCalibrate = 3

// status tracks the progress of a job. A case is expected to take as long as it has so far. One that has not run has only
// a rough estimate, which is scaled by how wrong the others' have been.
type status struct {
	// openEnded is true if the trials so far decide how many more there are, so that the time left is unknown.
	openEnded bool

	mu sync.Mutex
	// planned counts each case's trials, the finished ones included.
	planned  map[Case]int
	finished map[Case]tally
	current  Case
	began    time.Time
	now      telemetry.Status
	trial    *trial.T
}

// tally is a number of trials, and how long they took together.
type tally struct {
	trials int
	took   time.Duration
}

// expect adds that many trials of each case to what is still to come.
func (s *status) expect(cases []Case, trials int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.planned == nil {
		s.planned, s.finished = map[Case]int{}, map[Case]tally{}
	}
	for _, c := range cases {
		s.planned[c] += trials
	}
}

func (s *status) beginTrial(c Case) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = telemetry.Status{Scenario: c.Scenario, Variant: c.Variant, Nodes: c.Nodes, Phase: "preparing the cluster"}
	s.current, s.began, s.trial = c, time.Now(), nil
}

func (s *status) follow(t *trial.T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trial = t
}

func (s *status) endTrial() {
	s.mu.Lock()
	defer s.mu.Unlock()
	before := s.finished[s.current]
	s.finished[s.current] = tally{before.trials + 1, before.took + time.Since(s.began)}
	s.current, s.trial = Case{}, nil
}

func (s *status) snapshot() telemetry.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, running, current := s.now, time.Since(s.began), s.expected(s.current)
	now.Left = -min(running, current*9/10) // The sum below counts all of the current trial.
	for c, trials := range s.planned {
		now.Left += s.expected(c) * time.Duration(trials-s.finished[c].trials)
	}
	_, took := s.spent()
	now.Share = float64(took+running) / float64(took+running+now.Left)
	if s.trial != nil {
		now.Phase = s.trial.Phase()
		s.trial.WithCensus(func(c *census.Census) {
			for _, ds := range c.DaemonSets {
				if !ds.Gone {
					now.Wanted += ds.Desired
					now.Ready += ds.Done
				}
			}
		})
	}
	return now
}

// knowsTimeLeft reports whether finished trials back the estimate of all that is to come, and the current one is not far past its own.
func (s *status) knowsTimeLeft() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	calibrated := len(s.finished) >= min(casesToCalibrate, len(s.planned))
	return !s.openEnded && calibrated && time.Since(s.began) < s.expected(s.current)*3/2
}

// expected returns how long a trial of a case should take.
func (s *status) expected(c Case) time.Duration {
	if done := s.finished[c]; done.trials > 0 {
		return done.took / time.Duration(done.trials)
	}
	const prior = 10 * time.Second // It keeps one odd trial from scaling all the rest.
	estimated, took := s.spent()
	return time.Duration(float64(c.Estimate) * float64(took+prior) / float64(estimated+prior))
}

// spent returns how long the finished trials were estimated to take, and how long they took.
func (s *status) spent() (estimated, took time.Duration) {
	for c, done := range s.finished {
		estimated += c.Estimate * time.Duration(done.trials)
		took += done.took
	}
	return estimated, took
}

func (s *status) reading() progress.Status {
	now := s.snapshot()
	phase := fmt.Sprintf("%s/%s, %s", now.Scenario, now.Variant, now.Phase)
	if now.Ready < now.Wanted {
		phase += fmt.Sprintf(", %d of %d pods", now.Ready, now.Wanted)
	}
	if !s.knowsTimeLeft() {
		return progress.Status{Phase: phase}
	}
	return progress.Status{Fraction: now.Share, Remaining: now.Left, Phase: phase}
}
