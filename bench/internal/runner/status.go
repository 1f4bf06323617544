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

// gauge knows where a run stands. The time left is the sum of rough guesses, scaled by how wrong they have been so far.
type gauge struct {
	mu sync.Mutex
	// total, done and current are guesses, and took is how long those that are done really took.
	total, done, current, took time.Duration
	began                      time.Time
	now                        telemetry.Status
	trial                      *trial.T
}

func guess(v trial.Variant, nodes int) time.Duration {
	return 4*time.Second + v.Lasts + time.Duration(nodes)*6*time.Millisecond
}

// expect adds that many turns at each round to what is still to come.
func (g *gauge) expect(rounds []round, turns int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, r := range rounds {
		for _, v := range r.scenario.Variants {
			g.total += guess(v, r.nodes) * time.Duration(turns)
		}
	}
}

func (g *gauge) begin(scenario string, v trial.Variant, nodes int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.now = telemetry.Status{Scenario: scenario, Variant: v.Name, Nodes: nodes, Phase: "preparing the cluster"}
	g.current, g.began, g.trial = guess(v, nodes), time.Now(), nil
}

func (g *gauge) follow(t *trial.T) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.trial = t
}

func (g *gauge) end() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.done, g.took, g.current, g.trial = g.done+g.current, g.took+time.Since(g.began), 0, nil
}

func (g *gauge) status() telemetry.Status {
	g.mu.Lock()
	defer g.mu.Unlock()
	status, running := g.now, time.Since(g.began)
	// The prior keeps one odd trial from scaling all the rest.
	const prior = 30 * time.Second
	pace := float64(g.took+prior) / float64(g.done+prior)
	status.Left = time.Duration(pace*float64(g.total-g.done-g.current)) + max(time.Duration(pace*float64(g.current))-running, g.current/10)
	status.Share = float64(g.took+running) / float64(g.took+running+status.Left)
	if g.trial != nil {
		status.Phase = g.trial.Phase()
		g.trial.Look(func(c *census.Census) {
			for _, set := range c.Sets {
				if !set.Gone {
					status.Wanted, status.Ready = status.Wanted+set.Wanted, status.Ready+set.Done
				}
			}
		})
	}
	return status
}

func (g *gauge) reading() progress.Reading {
	s := g.status()
	phase := fmt.Sprintf("%s/%s, %s", s.Scenario, s.Variant, s.Phase)
	if s.Ready < s.Wanted {
		phase += fmt.Sprintf(", %d of %d pods", s.Ready, s.Wanted)
	}
	return progress.Reading{Share: s.Share, Left: s.Left, Phase: phase}
}
