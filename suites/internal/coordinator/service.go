package coordinator

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// service answers one worker's calls. link.Coordinator documents its exported methods, which net/rpc serves.
type service struct {
	testbed    *testbed
	ctx        context.Context
	assignment link.Assignment
	slot       *slot
	canceled   <-chan struct{}

	// result is nil until the worker has reported.
	result atomic.Pointer[link.Result]
	// waited is the time, in nanoseconds, that was spent waiting for other specs.
	waited atomic.Int64
}

func (s *service) Assignment(_ link.None, reply *link.Assignment) error {
	*reply = s.assignment
	reply.Secrets = secret.Export()
	return nil
}

func (s *service) TakeRequests(_ link.None, reply *[]history.Event) error {
	if s.testbed.Tap == nil {
		return nil
	}
	requests, err := s.testbed.Tap.Drain(s.ctx, s.assignment.Namespace)
	if s.assignment.SpecID == harness.Canary().ID { // The canary's own history isn't judged.
		s.testbed.AddUnclaimedRequests(requests)
	}
	*reply = append(*reply, requests...) // The reply must not become nil, since jsonrpc treats null as an error.
	return err
}

func (s *service) AwaitIdle(args link.IdleArgs, _ *link.None) error {
	if s.testbed.Tap != nil {
		return s.testbed.Tap.AwaitIdle(s.ctx, args.Idle, args.Timeout)
	}
	select { // Without a tap the subject's requests can't be seen, so just give it the time.
	case <-time.After(min(args.Idle, args.Timeout)):
	case <-s.ctx.Done():
	}
	return nil
}

func (s *service) BeginQuietPeriod(link.None, *link.None) error {
	return s.waitForOthers(s.slot.beginQuiet)
}

func (s *service) EndQuietPeriod(link.None, *link.None) error {
	return s.waitForOthers(s.slot.endQuiet)
}

// waitForOthers calls wait, and keeps the time that it takes out of the spec's duration.
func (s *service) waitForOthers(wait func(context.Context) error) error {
	began := time.Now()
	err := wait(s.ctx)
	s.waited.Add(int64(time.Since(began)))
	return err
}

func (s *service) Finish(result link.Result, _ *link.None) error {
	s.result.Store(&result)
	return nil
}

func (s *service) AwaitCancel(link.None, *link.None) error {
	select {
	case <-s.canceled:
		return errors.New("the spec was cancelled")
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	}
}
