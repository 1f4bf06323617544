package link

import (
	"errors"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/secret"
)

// Serve answers one worker's calls in the background, until the worker closes its pipes. It returns the worker's ends
// of the pipes. The caller passes them on as file descriptors 3 and 4, and then closes them.
func Serve(c Coordinator) ([]*os.File, error) {
	server := rpc.NewServer()
	if err := server.RegisterName("Coordinator", service{c}); err != nil {
		return nil, err
	}
	callsIn, callsOut, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	repliesIn, repliesOut, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, pipes{callsIn, callsOut}.Close())
	}
	go server.ServeCodec(jsonrpc.NewServerCodec(pipes{callsIn, repliesOut}))
	return []*os.File{repliesIn, callsOut}, nil
}

// Dial connects a worker to the coordinator, through the file descriptors that it has inherited.
func Dial() Coordinator {
	return client{jsonrpc.NewClient(pipes{os.NewFile(3, "replies"), os.NewFile(4, "calls")})}
}

type pipes struct{ in, out *os.File }

func (p pipes) Read(b []byte) (int, error)  { return p.in.Read(b) }
func (p pipes) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.in.Close(), p.out.Close()) }

// These are aliases, because net/rpc accepts only exported and unnamed types.
type (
	none     = struct{}
	idleArgs = struct{ Idle, Timeout time.Duration }
	hitsArgs = struct {
		Hits    int
		Timeout time.Duration
	}
)

// service adapts a Coordinator to the method signatures that net/rpc requires.
type service struct{ c Coordinator }

func (s service) Finish(result Result, _ *none) error { return s.c.Finish(result) }
func (s service) AwaitCancel(none, *none) error       { return s.c.AwaitCancel() }
func (s service) AwaitIdle(args idleArgs, _ *none) error {
	return s.c.AwaitIdle(args.Idle, args.Timeout)
}
func (s service) BeginQuietPeriod(none, *none) error               { return s.c.BeginQuietPeriod() }
func (s service) EndQuietPeriod(none, *none) error                 { return s.c.EndQuietPeriod() }
func (s service) InjectWriteFault(f tap.WriteFault, _ *none) error { return s.c.InjectWriteFault(f) }
func (s service) ClearWriteFaults(none, *none) error               { return s.c.ClearWriteFaults() }
func (s service) KillSubject(none, *none) error                    { return s.c.KillSubject() }
func (s service) StartSubject(r launch.Replica, _ *none) error     { return s.c.StartSubject(r) }
func (s service) RestartAPIServer(none, *none) error               { return s.c.RestartAPIServer() }
func (s service) ResumeTraffic(none, *none) error                  { return s.c.ResumeTraffic() }

func (s service) Assignment(_ none, reply *Assignment) (err error) {
	*reply, err = s.c.Assignment()
	reply.Secrets = secret.Export()
	return err
}

func (s service) TakeRequests(_ none, reply *[]history.Event) error {
	events, err := s.c.TakeRequests()
	*reply = append([]history.Event{}, events...) // jsonrpc treats a null reply as an error.
	return err
}

func (s service) AwaitFaultHits(args hitsArgs, reply *int) (err error) {
	*reply, err = s.c.AwaitFaultHits(args.Hits, args.Timeout)
	return err
}

func (s service) InjectWatchFault(fault tap.WatchFault, reply *int) (err error) {
	*reply, err = s.c.InjectWatchFault(fault)
	return err
}

// client implements Coordinator by calling the methods of service.
type client struct{ rpc *rpc.Client }

func call[Reply any](c client, method string, args any) (reply Reply, err error) {
	err = c.rpc.Call("Coordinator."+method, args, &reply)
	return reply, err
}

// send calls a method that has no reply.
func (c client) send(method string, args any) error {
	return c.rpc.Call("Coordinator."+method, args, &none{})
}

func (c client) Finish(result Result) error              { return c.send("Finish", result) }
func (c client) AwaitCancel() error                      { return c.send("AwaitCancel", none{}) }
func (c client) BeginQuietPeriod() error                 { return c.send("BeginQuietPeriod", none{}) }
func (c client) EndQuietPeriod() error                   { return c.send("EndQuietPeriod", none{}) }
func (c client) InjectWriteFault(f tap.WriteFault) error { return c.send("InjectWriteFault", f) }
func (c client) ClearWriteFaults() error                 { return c.send("ClearWriteFaults", none{}) }
func (c client) KillSubject() error                      { return c.send("KillSubject", none{}) }
func (c client) StartSubject(r launch.Replica) error     { return c.send("StartSubject", r) }
func (c client) RestartAPIServer() error                 { return c.send("RestartAPIServer", none{}) }
func (c client) ResumeTraffic() error                    { return c.send("ResumeTraffic", none{}) }

func (c client) Assignment() (Assignment, error) {
	assignment, err := call[Assignment](c, "Assignment", none{})
	secret.Import(assignment.Secrets)
	return assignment, err
}

func (c client) TakeRequests() ([]history.Event, error) {
	return call[[]history.Event](c, "TakeRequests", none{})
}

func (c client) AwaitIdle(idle, timeout time.Duration) error {
	return c.send("AwaitIdle", idleArgs{idle, timeout})
}

func (c client) AwaitFaultHits(n int, timeout time.Duration) (int, error) {
	return call[int](c, "AwaitFaultHits", hitsArgs{n, timeout})
}

func (c client) InjectWatchFault(fault tap.WatchFault) (int, error) {
	return call[int](c, "InjectWatchFault", fault)
}
