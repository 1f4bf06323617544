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

// status tracks the progress of a job. The time left is the sum of rough estimates, scaled by how wrong they have been so far.
type status struct {
	// openEnded is true if the trials so far decide how many more there are, so that the time left is unknown.
	openEnded bool

	mu sync.Mutex
	// total, done and current are estimates, and took is how long the finished trials really took.
	total, done, current, took time.Duration
	began                      time.Time
	now                        telemetry.Status
	trial                      *trial.T
}

// expect adds that many trials of each case to what is still to come.
func (s *status) expect(cases []Case, trials int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range cases {
		s.total += c.Estimate * time.Duration(trials)
	}
}

func (s *status) beginTrial(c Case) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = telemetry.Status{Scenario: c.Scenario, Variant: c.Variant, Nodes: c.Nodes, Phase: "preparing the cluster"}
	s.current = c.Estimate
	s.began = time.Now()
	s.trial = nil
}

func (s *status) follow(t *trial.T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trial = t
}

func (s *status) endTrial() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.done += s.current
	s.took += time.Since(s.began)
	s.current = 0
	s.trial = nil
}

func (s *status) snapshot() telemetry.Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	now, running := s.now, time.Since(s.began)
	pace := s.pace()
	now.Left = time.Duration(pace*float64(s.total-s.done-s.current)) + max(time.Duration(pace*float64(s.current))-running, s.current/10)
	now.Share = float64(s.took+running) / float64(s.took+running+now.Left)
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

// knowsTimeLeft reports whether a finished trial has calibrated the estimates, and the current one is within its own.
func (s *status) knowsTimeLeft() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.openEnded && s.done > 0 && time.Since(s.began) < time.Duration(s.pace()*float64(s.current))
}

// pace is how many times longer than their estimates the trials take. The prior keeps one odd trial from scaling all the rest.
func (s *status) pace() float64 {
	const prior = 10 * time.Second
	return float64(s.took+prior) / float64(s.done+prior)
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
