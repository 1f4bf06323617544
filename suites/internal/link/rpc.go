package link

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/secret"
)

// Server answers the calls of one worker, which runs one spec after the other.
type Server struct {
	rpc *rpc.Server
	// assigned has the name of the service for the worker's next spec. It is closed if there is none.
	assigned chan string
	specs    int
}

// Serve answers one worker's calls in the background, until the worker closes its pipes. It returns the worker's ends of the
// pipes. The caller passes them on as file descriptors 3 and 4, and then closes them.
func Serve() (*Server, []*os.File, error) {
	s := &Server{rpc: rpc.NewServer(), assigned: make(chan string, 1)}
	if err := s.rpc.RegisterName("Queue", queue(s.assigned)); err != nil {
		return nil, nil, err
	}
	callsIn, callsOut, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	repliesIn, repliesOut, err := os.Pipe()
	if err != nil {
		return nil, nil, errors.Join(err, pipes{callsIn, callsOut}.Close())
	}
	go s.rpc.ServeCodec(jsonrpc.NewServerCodec(pipes{callsIn, repliesOut}))
	return s, []*os.File{repliesIn, callsOut}, nil
}

// Assign gives the worker its next spec, once it has finished the last. For each method of Coordinator, service must have a method of
// the same name in the form that net/rpc requires.
func (s *Server) Assign(service any) error {
	s.specs++
	name := fmt.Sprint("Spec", s.specs)
	if err := s.rpc.RegisterName(name, service); err != nil {
		return err
	}
	s.assigned <- name
	return nil
}

// Dismiss tells the worker that it gets no more specs.
func (s *Server) Dismiss() { close(s.assigned) }

type queue <-chan string

func (q queue) Next(_ None, service *string) error {
	*service = <-q
	return nil
}

type pipes struct {
	io.ReadCloser
	io.WriteCloser
}

func (p pipes) Close() error { return errors.Join(p.ReadCloser.Close(), p.WriteCloser.Close()) }

// None stands for the argument or the reply of a call that has none.
type None struct{}

// IdleArgs holds the arguments of Coordinator.AwaitIdle.
type IdleArgs struct{ Idle, Timeout time.Duration }

// FaultHitsArgs holds the arguments of Coordinator.AwaitFaultHits.
type FaultHitsArgs struct {
	Hits    int
	Timeout time.Duration
}

// DeliveryArgs holds the arguments of Coordinator.AwaitDelivery.
type DeliveryArgs struct {
	Resource history.Resource
	Version  history.Version
	Timeout  time.Duration
}

// Coordinator is a worker's client for the coordinator. Only disruptive specs call the methods that act on the subject's
// watches, its process or the API server.
type Coordinator struct {
	rpc     *rpc.Client
	service string
}

// Specs connects a worker to the coordinator, through the file descriptors that it has inherited. It yields a client for each spec
// that the worker is given.
func Specs() iter.Seq[Coordinator] {
	return specsOver(pipes{os.NewFile(3, "replies"), os.NewFile(4, "calls")})
}

func specsOver(connection pipes) iter.Seq[Coordinator] {
	return func(yield func(Coordinator) bool) {
		client := jsonrpc.NewClient(connection)
		defer func() { _ = client.Close() }() // The worker is about to exit.
		for {
			next := Coordinator{rpc: client}
			// An error means that the coordinator is gone.
			if err := client.Call("Queue.Next", None{}, &next.service); err != nil || next.service == "" || !yield(next) {
				return
			}
		}
	}
}

func call[Reply any](c Coordinator, method string, args any) (reply Reply, err error) {
	err = c.rpc.Call(c.service+"."+method, args, &reply)
	return reply, err
}

// send calls a method that has no reply.
func (c Coordinator) send(method string, args any) error {
	return c.rpc.Call(c.service+"."+method, args, &None{})
}

// Assignment returns the worker's assignment, and makes this process mask the coordinator's secrets.
func (c Coordinator) Assignment() (Assignment, error) {
	assignment, err := call[Assignment](c, "Assignment", None{})
	secret.Import(assignment.Secrets)
	return assignment, err
}

// CopyWorks reports that the spec's own copy of the subject has given a DaemonSet a pod.
func (c Coordinator) CopyWorks() error { return c.send("CopyWorks", None{}) }

// Finish reports the spec's result.
func (c Coordinator) Finish(result Result) error { return c.send("Finish", result) }

// AwaitCancel blocks until the coordinator no longer needs the result, and returns the reason.
func (c Coordinator) AwaitCancel() error { return c.send("AwaitCancel", None{}) }

// TakeRequests removes the subject's requests in the spec's namespaces from the tap, and returns them.
func (c Coordinator) TakeRequests() ([]history.Event, error) {
	return call[[]history.Event](c, "TakeRequests", None{})
}

// AwaitIdle returns once the subject has written nothing for the time idle, or after the timeout.
func (c Coordinator) AwaitIdle(idle, timeout time.Duration) error {
	return c.send("AwaitIdle", IdleArgs{idle, timeout})
}

// Silence returns for how long the subject has sent no request, with no reason that the tap can see.
func (c Coordinator) Silence() (time.Duration, error) {
	return call[time.Duration](c, "Silence", None{})
}

// Watches reports whether the subject watches a resource, as opposed to listing it again and again.
func (c Coordinator) Watches(resource history.Resource) (bool, error) {
	return call[bool](c, "Watches", resource)
}

// MeasurePolling has the coordinator learn the subject's polling period, if it hasn't yet. The subject must have nothing left to do.
func (c Coordinator) MeasurePolling() error { return c.send("MeasurePolling", None{}) }

// BeginQuietPeriod returns once no other spec is active, except the specs that share the quiet period.
func (c Coordinator) BeginQuietPeriod() error { return c.send("BeginQuietPeriod", None{}) }

// EndQuietPeriod returns once all specs that share the quiet period have ended it.
func (c Coordinator) EndQuietPeriod() error { return c.send("EndQuietPeriod", None{}) }

// InjectWriteFault adds a fault for the subject's writes in the spec's namespace.
func (c Coordinator) InjectWriteFault(f tap.WriteFault) error { return c.send("InjectWriteFault", f) }

// ClearWriteFaults removes the write faults of the spec's namespace.
func (c Coordinator) ClearWriteFaults() error { return c.send("ClearWriteFaults", None{}) }

// AwaitFaultHits returns how many writes have hit a fault, once there are n or the timeout has passed.
func (c Coordinator) AwaitFaultHits(n int, timeout time.Duration) (int, error) {
	return call[int](c, "AwaitFaultHits", FaultHitsArgs{n, timeout})
}

// AwaitDelivery reports whether the tap has sent the subject a resource's events up to a version within the timeout.
func (c Coordinator) AwaitDelivery(resource history.Resource, version history.Version, timeout time.Duration) (bool, error) {
	return call[bool](c, "AwaitDelivery", DeliveryArgs{resource, version, timeout})
}

// InjectWatchFault applies a fault to the subject's watches, and returns their number.
func (c Coordinator) InjectWatchFault(fault tap.WatchFault) (int, error) {
	return call[int](c, "InjectWatchFault", fault)
}

// KillSubject kills the oldest replica of the subject.
func (c Coordinator) KillSubject() error { return c.send("KillSubject", None{}) }

// StartSubject starts a replica of the subject.
func (c Coordinator) StartSubject(r launch.Replica) error { return c.send("StartSubject", r) }

// RestartAPIServer restarts the API server, and holds the subject's requests until ResumeTraffic.
func (c Coordinator) RestartAPIServer() error { return c.send("RestartAPIServer", None{}) }

// ResumeTraffic releases the subject's held requests and delayed watches.
func (c Coordinator) ResumeTraffic() error { return c.send("ResumeTraffic", None{}) }
