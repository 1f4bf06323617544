package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// service is the coordinator as one worker sees it, through the link.
type service struct {
	*testbed
	ctx        context.Context
	assignment link.Assignment
	slot       *slot
	canceled   <-chan struct{}

	mu     sync.Mutex
	result link.Result
	// waited is the time spent waiting for other specs.
	waited time.Duration
}

func (s *service) Assignment() (link.Assignment, error) { return s.assignment, nil }

func (s *service) TakeRequests() ([]history.Event, error) {
	if s.Tap == nil {
		return nil, nil
	}
	requests, err := s.Tap.Drain(s.ctx, s.assignment.Namespace)
	if s.assignment.SpecID == harness.Canary().ID { // The canary's own history isn't judged.
		s.AddUnclaimedRequests(requests)
	}
	return requests, err
}

func (s *service) AwaitIdle(idle, timeout time.Duration) error {
	if s.Tap != nil {
		return s.Tap.AwaitIdle(s.ctx, idle, timeout)
	}
	select { // The subject's requests can't be seen, so the time that it would need has to do.
	case <-time.After(min(idle, timeout)):
	case <-s.ctx.Done():
	}
	return nil
}

func (s *service) BeginQuietPeriod() error { return s.waitForOthers(s.slot.beginQuiet) }

func (s *service) EndQuietPeriod() error { return s.waitForOthers(s.slot.endQuiet) }

// waitForOthers calls wait, and keeps the time that it takes out of the spec's duration.
func (s *service) waitForOthers(wait func(context.Context) error) error {
	began := time.Now()
	err := wait(s.ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.waited += time.Since(began)
	return err
}

func (s *service) Finish(result link.Result) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.result = result
	return nil
}

func (s *service) AwaitCancel() error {
	select {
	case <-s.canceled:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}
