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
	mu sync.Mutex
	// total, done and current are estimates, and took is how long the finished trials really took.
	total, done, current, took time.Duration
	began                      time.Time
	now                        telemetry.Status
	trial                      *trial.T
}

func estimate(v trial.Variant, nodes int) time.Duration {
	return 4*time.Second + v.Estimate + time.Duration(nodes)*6*time.Millisecond
}

// expect adds that many runs of each round to what is still to come.
func (s *status) expect(rounds []round, runs int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range rounds {
		for _, v := range r.scenario.Variants {
			s.total += estimate(v, r.nodes) * time.Duration(runs)
		}
	}
}

func (s *status) beginTrial(scenario string, v trial.Variant, nodes int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = telemetry.Status{Scenario: scenario, Variant: v.Name, Nodes: nodes, Phase: "preparing the cluster"}
	s.current = estimate(v, nodes)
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
	// The prior keeps one odd trial from scaling all the rest.
	const prior = 30 * time.Second
	pace := float64(s.took+prior) / float64(s.done+prior)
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

func (s *status) reading() progress.Status {
	now := s.snapshot()
	phase := fmt.Sprintf("%s/%s, %s", now.Scenario, now.Variant, now.Phase)
	if now.Ready < now.Wanted {
		phase += fmt.Sprintf(", %d of %d pods", now.Ready, now.Wanted)
	}
	return progress.Status{Fraction: now.Share, Remaining: now.Left, Phase: phase}
}
