package link

import (
	"net/rpc"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/secret"
)

// None is the argument or reply of a call that has none.
type None struct{}

// Idle is the arguments of AwaitIdle.
type Idle struct{ For, Limit time.Duration }

// Hits is the arguments of AwaitHits.
type Hits struct {
	N     int
	Limit time.Duration
}

// Service gives a Coordinator the method shapes that net/rpc wants.
type Service struct{ c Coordinator }

// Assignment serves Coordinator.Assignment.
func (s *Service) Assignment(_ None, reply *Assignment) (err error) {
	*reply, err = s.c.Assignment()
	reply.Secrets = secret.Export()
	return err
}

// Requests serves Coordinator.Requests.
func (s *Service) Requests(_ None, reply *[]history.Event) error {
	events, err := s.c.Requests()
	*reply = append([]history.Event{}, events...) // jsonrpc takes a null reply for an error.
	return err
}

// AwaitIdle serves Coordinator.AwaitIdle.
func (s *Service) AwaitIdle(idle Idle, _ *None) error { return s.c.AwaitIdle(idle.For, idle.Limit) }

// Silence serves Coordinator.Silence.
func (s *Service) Silence(None, *None) error { return s.c.Silence() }

// EndSilence serves Coordinator.EndSilence.
func (s *Service) EndSilence(None, *None) error { return s.c.EndSilence() }

// Finish serves Coordinator.Finish.
func (s *Service) Finish(result Result, _ *None) error { return s.c.Finish(result) }

// AwaitCallOff serves Coordinator.AwaitCallOff.
func (s *Service) AwaitCallOff(None, *None) error { return s.c.AwaitCallOff() }

// Aim serves Coordinator.Aim.
func (s *Service) Aim(args tap.WriteFault, _ *None) error { return s.c.Aim(args) }

// Lift serves Coordinator.Lift.
func (s *Service) Lift(None, *None) error { return s.c.Lift() }

// KillSubject serves Coordinator.KillSubject.
func (s *Service) KillSubject(None, *None) error { return s.c.KillSubject() }

// StartSubject serves Coordinator.StartSubject.
func (s *Service) StartSubject(args launch.Replica, _ *None) error { return s.c.StartSubject(args) }

// RestartAPIServer serves Coordinator.RestartAPIServer.
func (s *Service) RestartAPIServer(None, *None) error { return s.c.RestartAPIServer() }

// Heal serves Coordinator.Heal.
func (s *Service) Heal(None, *None) error { return s.c.Heal() }

// AwaitHits serves Coordinator.AwaitHits.
func (s *Service) AwaitHits(args Hits, reply *int) (err error) {
	*reply, err = s.c.AwaitHits(args.N, args.Limit)
	return err
}

// Disturb serves Coordinator.Disturb.
func (s *Service) Disturb(args tap.StreamFault, reply *int) (err error) {
	*reply, err = s.c.Disturb(args)
	return err
}

type client struct{ rpc *rpc.Client }

func call[Reply, Args any](c client, method string, args Args) (reply Reply, err error) {
	err = c.rpc.Call("Service."+method, args, &reply)
	return reply, err
}

func (c client) Assignment() (Assignment, error) {
	job, err := call[Assignment](c, "Assignment", None{})
	secret.Import(job.Secrets)
	return job, err
}

func (c client) Requests() ([]history.Event, error) {
	return call[[]history.Event](c, "Requests", None{})
}

func tell[Args any](c client, method string, args Args) error {
	_, err := call[None](c, method, args)
	return err
}

func (c client) AwaitIdle(idle, limit time.Duration) error {
	return tell(c, "AwaitIdle", Idle{idle, limit})
}

func (c client) Silence() error { return tell(c, "Silence", None{}) }

func (c client) EndSilence() error { return tell(c, "EndSilence", None{}) }

func (c client) Finish(result Result) error { return tell(c, "Finish", result) }

func (c client) AwaitCallOff() error { return tell(c, "AwaitCallOff", None{}) }

func (c client) Aim(args tap.WriteFault) error { return tell(c, "Aim", args) }

func (c client) Lift() error { return tell(c, "Lift", None{}) }

func (c client) KillSubject() error { return tell(c, "KillSubject", None{}) }

func (c client) StartSubject(args launch.Replica) error { return tell(c, "StartSubject", args) }

func (c client) RestartAPIServer() error { return tell(c, "RestartAPIServer", None{}) }

func (c client) Heal() error { return tell(c, "Heal", None{}) }

func (c client) AwaitHits(n int, limit time.Duration) (int, error) {
	return call[int](c, "AwaitHits", Hits{n, limit})
}

func (c client) Disturb(args tap.StreamFault) (int, error) { return call[int](c, "Disturb", args) }
