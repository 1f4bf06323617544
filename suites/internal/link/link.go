// Package link is the private channel between the coordinator and a worker: a small typed API over two pipes.
// All else that a spec does goes through the Kubernetes API.
package link

import (
	"errors"
	"net/rpc"
	"net/rpc/jsonrpc"
	"os"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/results"
)

// Assignment is what a worker is to do.
type Assignment struct {
	Spec string
	// Script is what a generated spec is made from.
	Script     []byte
	Kubeconfig string
	// Namespace is for the worker to create. It also names the spec's pool of nodes.
	Namespace string
	Fleet     string
	// History is the file to write.
	History string
	// Reaction is the canary's measured reaction time.
	Reaction time.Duration
	// Kubelets names the real nodes that are leased to the spec.
	Kubelets []string
	// Guest says that the cluster is someone else's. There is no tap, and the spec must keep to itself.
	Guest    bool
	Workload workload.Mapping
	// Scope is for the history.
	Scope *history.Scope
	// Debug lifts the subject's deadlines. A failed spec then keeps its objects, and writes them to the file Objects.
	Debug   bool
	Objects string
	// Secrets are the coordinator's. The link carries them over, so that the worker masks them in its files.
	Secrets []secret.Pattern
}

// Result is how a worker's spec ended.
type Result struct {
	Outcome  results.Outcome
	Observed string
	Reason   string
	Nodes    results.Nodes
	Evidence []results.Evidence
	Timeline []results.Moment
	// Reaction is the subject's reaction time as last measured.
	Reaction time.Duration
	// Unresponsive says that the subject did nothing for a fresh DaemonSet, so other specs needn't try.
	Unresponsive bool
	// WrongInput says that an error is the profile's.
	WrongInput bool
	// Disrupted says that the spec has disturbed the whole subject.
	Disrupted bool
	// Symptoms is the evidence of a generated spec, with more about each piece.
	Symptoms []Symptom
}

// Symptom is a guarantee that a generated spec has seen broken. It has no name if the subject stopped working.
type Symptom struct {
	Guarantee string
	// WakeUp says that a poke put it right.
	WakeUp bool
	// Steps is how many the spec had begun.
	Steps    int
	Evidence results.Evidence
}

// Coordinator is what the coordinator does for one worker.
type Coordinator interface {
	Assignment() (Assignment, error)
	// Requests takes the subject's requests in the spec's namespace from the tap.
	Requests() ([]history.Event, error)
	// AwaitIdle returns once the subject has written nothing for the given time, or after the limit.
	AwaitIdle(idle, limit time.Duration) error
	// Silence returns once no other spec is active, except those that share the silence.
	Silence() error
	// EndSilence returns once all that share the silence have ended it.
	EndSilence() error
	Finish(Result) error
	// AwaitCallOff returns nil once nobody needs the result any more.
	AwaitCallOff() error

	// Aim, Lift and AwaitHits are the tap's, for the spec's namespace.
	Aim(tap.WriteFault) error
	Lift() error
	AwaitHits(n int, limit time.Duration) (int, error)
	// The rest is for disruptive specs.
	Disturb(tap.StreamFault) (watches int, _ error)
	KillSubject() error
	StartSubject(launch.Replica) error
	// RestartAPIServer keeps the subject's requests waiting until Heal.
	RestartAPIServer() error
	Heal() error
}

type pipes struct{ in, out *os.File }

func (p pipes) Read(b []byte) (int, error)  { return p.in.Read(b) }
func (p pipes) Write(b []byte) (int, error) { return p.out.Write(b) }
func (p pipes) Close() error                { return errors.Join(p.in.Close(), p.out.Close()) }

// Serve answers one worker until its ends close. It returns those ends, which the caller passes on as the
// worker's descriptors 3 and 4 and then closes.
func Serve(c Coordinator) ([]*os.File, error) {
	server := rpc.NewServer()
	if err := server.Register(&Service{c}); err != nil {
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

// Dial is the worker's end.
func Dial() Coordinator {
	return client{jsonrpc.NewClient(pipes{os.NewFile(3, "replies"), os.NewFile(4, "calls")})}
}
