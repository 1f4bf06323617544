package coordinator

import (
	"context"
	"errors"
	"fmt"

	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/link"
)

func (s *service) InjectWriteFault(fault tap.WriteFault, _ *link.None) error {
	s.testbed.Tap.InjectWriteFault(s.assignment.Namespace, fault)
	return nil
}

func (s *service) ClearWriteFaults(link.None, *link.None) error {
	s.testbed.Tap.ClearWriteFaults(s.assignment.Namespace)
	return nil
}

func (s *service) AwaitFaultHits(args link.FaultHitsArgs, hits *int) error {
	ctx, cancel := context.WithTimeout(s.ctx, args.Timeout)
	defer cancel()
	*hits = s.testbed.Tap.AwaitFaultedWrites(ctx, s.assignment.Namespace, args.Hits)
	return context.Cause(s.ctx)
}

func (s *service) InjectWatchFault(fault tap.WatchFault, watches *int) error {
	*watches = s.testbed.Tap.InjectWatchFault(fault)
	return nil
}

func (s *service) KillSubject(link.None, *link.None) error {
	if !s.testbed.Replicas.KillOldest() {
		return errors.New("no replica of the subject is running")
	}
	return nil
}

func (s *service) StartSubject(replica launch.Replica, _ *link.None) error {
	known := s.testbed.Tap.Connections()
	if err := s.testbed.Replicas.Start(s.ctx, replica); err != nil {
		return err
	}
	if replica.Second {
		ctx, cancel := context.WithTimeout(s.ctx, harness.ResponseTimeout)
		defer cancel()
		s.testbed.Tap.AwaitConnections(ctx, known+1) // A replica that never connects won't take over, either.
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
	s.testbed.Replicas.AllowRestarts()
	s.testbed.Tap.HoldRequests()
	err := s.testbed.restartControlPlane(s.ctx)
	if err != nil {
		s.testbed.Attempt.Abort(fmt.Errorf("restarting the API server: %w", err))
	}
	return err
}

func (s *service) ResumeTraffic(link.None, *link.None) error {
	s.testbed.Tap.ResumeAll()
	return s.awaitAdmissionAgain()
}
