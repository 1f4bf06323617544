package coordinator

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func (s *service) Aim(fault tap.WriteFault) error {
	s.Tap.Aim(s.assignment.Namespace, fault)
	return nil
}

func (s *service) Lift() error {
	s.Tap.Lift(s.assignment.Namespace)
	return nil
}

func (s *service) AwaitHits(n int, timeout time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return s.Tap.AwaitHits(ctx, s.assignment.Namespace, n), context.Cause(s.ctx)
}

func (s *service) Disturb(fault tap.StreamFault) (int, error) { return s.Tap.Disturb(fault), nil }

func (s *service) KillSubject() error {
	if !s.Replicas.KillOldest() {
		return errors.New("no replica of the subject is running")
	}
	return nil
}

func (s *service) StartSubject(replica launch.Replica) error {
	known := s.Tap.Connections()
	if err := s.Replicas.Start(s.ctx, replica); err != nil {
		return err
	}
	if replica.Second {
		ctx, cancel := context.WithTimeout(s.ctx, harness.ResponseLimit)
		defer cancel()
		s.Tap.AwaitConnections(ctx, known+1) // A replica that never connects won't take over, either.
	}
	return s.awaitAdmissionAgain()
}

func (s *service) awaitAdmissionAgain() error {
	err := s.AwaitAdmission(s.ctx, progress.Silent())
	if errors.As(err, new(testenv.SubjectFault)) {
		s.Attempt.Abort(err)
	}
	return err
}

func (s *service) RestartAPIServer() error {
	s.Replicas.AllowRestarts()
	s.Tap.Suspend()
	err := s.restartControlPlane(s.ctx)
	if err != nil {
		s.Attempt.Abort(fmt.Errorf("restarting the API server: %w", err))
	}
	return err
}

func (s *service) Heal() error {
	s.Tap.Heal()
	return s.awaitAdmissionAgain()
}
