package link

import (
	"net/rpc"
	"time"

	"github.com/rollcall/rollcall/internal/history"
)

// None is the argument or reply of a call that has none.
type None struct{}

// Idle is the arguments of AwaitIdle.
type Idle struct{ For, Limit time.Duration }

// Service gives a Coordinator the method shapes that net/rpc wants.
type Service struct{ c Coordinator }

// Assignment serves Coordinator.Assignment.
func (s *Service) Assignment(_ None, reply *Assignment) (err error) {
	*reply, err = s.c.Assignment()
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

type client struct{ rpc *rpc.Client }

func call[Reply, Args any](c client, method string, args Args) (reply Reply, err error) {
	err = c.rpc.Call("Service."+method, args, &reply)
	return reply, err
}

func (c client) Assignment() (Assignment, error) { return call[Assignment](c, "Assignment", None{}) }

func (c client) Requests() ([]history.Event, error) {
	return call[[]history.Event](c, "Requests", None{})
}

func (c client) AwaitIdle(idle, limit time.Duration) error {
	_, err := call[None](c, "AwaitIdle", Idle{idle, limit})
	return err
}

func (c client) Silence() error {
	_, err := call[None](c, "Silence", None{})
	return err
}

func (c client) EndSilence() error {
	_, err := call[None](c, "EndSilence", None{})
	return err
}

func (c client) Finish(result Result) error {
	_, err := call[None](c, "Finish", result)
	return err
}
