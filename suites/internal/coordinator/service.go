package coordinator

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// service answers one worker's calls. link.Coordinator documents its exported methods, which net/rpc serves.
type service struct {
	testbed *testbed
	// ctx ends with the job. waitCtx also ends when the spec is cancelled, after which it still needs the rest to clean up.
	ctx, waitCtx context.Context
	assignment   link.Assignment
	job

	// result is nil until the worker has reported. finished is closed then.
	result   atomic.Pointer[link.Result]
	finished chan struct{}
	// waited is the time, in nanoseconds, that was spent waiting for other specs.
	waited atomic.Int64
}

func (s *service) Assignment(_ link.None, reply *link.Assignment) error {
	*reply = s.assignment
	reply.Secrets = secret.Export()
	return nil
}

func (s *service) TakeRequests(_ link.None, reply *[]history.Event) error {
	if s.subject.Tap == nil {
		return nil
	}
	for _, namespace := range s.assignment.Namespaces() {
		requests, err := s.subject.Tap.Drain(s.ctx, namespace)
		if s.assignment.SpecID == harness.Canary().ID { // The canary's own history isn't judged.
			s.testbed.AddUnclaimedRequests(requests)
		}
		*reply = append(*reply, requests...) // The reply must not become nil, since jsonrpc treats null as an error.
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *service) AwaitIdle(args link.IdleArgs, _ *link.None) error {
	if s.subject.Tap != nil {
		return s.subject.Tap.AwaitIdle(s.waitCtx, args.Idle, args.Timeout)
	}
	select { // Without a tap the subject's requests can't be seen, so just give it the time.
	case <-time.After(min(args.Idle, args.Timeout)):
	case <-s.waitCtx.Done():
	}
	return nil
}

func (s *service) Silence(_ link.None, silence *time.Duration) error {
	if s.subject.Tap != nil {
		*silence = s.subject.Tap.Silence(s.subject.Replicas.LastStart())
	}
	return nil
}

func (s *service) Watches(resource history.Resource, watches *bool) error {
	*watches = s.subject.Tap.Watches(resource)
	return nil
}

func (s *service) MeasurePolling(link.None, *link.None) error {
	if s.subject.Tap != nil && s.testbed.pollingPeriod.Load() == nil && !s.assignment.Debug {
		ctx, cancel := context.WithTimeout(s.ctx, harness.ResponseTimeout)
		defer cancel()
		s.testbed.setPollingPeriod(s.subject.Tap.MeasurePolling(ctx))
	}
	return context.Cause(s.ctx)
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
	err := wait(s.waitCtx)
	s.waited.Add(int64(time.Since(began)))
	return err
}

func (s *service) CopyWorks(link.None, *link.None) error {
	s.copyWorks.Store(true)
	return nil
}

func (s *service) Finish(result link.Result, _ *link.None) error {
	s.result.Store(&result)
	close(s.finished)
	return nil
}

func (s *service) AwaitCancel(link.None, *link.None) error {
	<-s.waitCtx.Done()
	return errors.New("the spec was cancelled")
}

func (s *service) InjectWriteFault(fault tap.WriteFault, _ *link.None) error {
	s.subject.Tap.InjectWriteFault(s.assignment.Namespace, fault)
	return nil
}

func (s *service) ClearWriteFaults(link.None, *link.None) error {
	s.subject.Tap.ClearWriteFaults(s.assignment.Namespace)
	return nil
}

func (s *service) AwaitFaultHits(args link.FaultHitsArgs, hits *int) error {
	ctx, cancel := context.WithTimeout(s.waitCtx, args.Timeout)
	defer cancel()
	*hits = s.subject.Tap.AwaitFaultedWrites(ctx, s.assignment.Namespace, args.Hits)
	return context.Cause(s.waitCtx)
}

func (s *service) AwaitDelivery(args link.DeliveryArgs, delivered *bool) error {
	ctx, cancel := context.WithTimeout(s.waitCtx, args.Timeout)
	defer cancel()
	*delivered = s.subject.Tap.AwaitDelivery(ctx, args.Resource, args.Version)
	return context.Cause(s.waitCtx)
}

func (s *service) InjectWatchFault(fault tap.WatchFault, watches *int) error {
	*watches = s.subject.Tap.InjectWatchFault(fault)
	return nil
}

func (s *service) KillSubject(link.None, *link.None) error {
	if !s.subject.Replicas.KillOldest() {
		return errors.New("no replica of the subject is running")
	}
	return nil
}

func (s *service) StartSubject(replica launch.Replica, _ *link.None) error {
	known := s.subject.Tap.Connections()
	if err := s.subject.Replicas.Start(s.ctx, replica); err != nil {
		return err
	}
	if replica.Second {
		ctx, cancel := context.WithTimeout(s.ctx, harness.ResponseTimeout)
		defer cancel()
		s.subject.Tap.AwaitConnections(ctx, known+1) // A replica that never connects won't take over, either.
	}
	return s.awaitAdmissionAgain()
}

func (s *service) awaitAdmissionAgain() error {
	err := s.testbed.AwaitAdmission(s.ctx, progress.Silent())
	if errors.As(err, new(testenv.SubjectFault)) {
		s.testbed.Attempt.Abort(err)
	}
	return err
}

func (s *service) RestartAPIServer(link.None, *link.None) error {
	s.subject.Replicas.AllowRestarts()
	s.subject.Tap.HoldRequests()
	err := s.testbed.restartControlPlane(s.ctx)
	if err != nil {
		s.testbed.Attempt.Abort(fmt.Errorf("restarting the API server: %w", err))
	}
	return err
}

func (s *service) ResumeTraffic(link.None, *link.None) error {
	s.subject.Tap.ResumeAll()
	return s.awaitAdmissionAgain()
}
