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

func (s *service) InjectWriteFault(fault tap.WriteFault) error {
	s.Tap.InjectWriteFault(s.assignment.Namespace, fault)
	return nil
}

func (s *service) ClearWriteFaults() error {
	s.Tap.ClearWriteFaults(s.assignment.Namespace)
	return nil
}

func (s *service) AwaitFaultHits(n int, timeout time.Duration) (int, error) {
	ctx, cancel := context.WithTimeout(s.ctx, timeout)
	defer cancel()
	return s.Tap.AwaitFaultedWrites(ctx, s.assignment.Namespace, n), context.Cause(s.ctx)
}

func (s *service) InjectWatchFault(fault tap.WatchFault) (int, error) {
	return s.Tap.InjectWatchFault(fault), nil
}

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
		ctx, cancel := context.WithTimeout(s.ctx, harness.ResponseTimeout)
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
	s.Tap.HoldRequests()
	err := s.restartControlPlane(s.ctx)
	if err != nil {
		s.Attempt.Abort(fmt.Errorf("restarting the API server: %w", err))
	}
	return err
}

func (s *service) ResumeTraffic() error {
	s.Tap.ResumeAll()
	return s.awaitAdmissionAgain()
}
