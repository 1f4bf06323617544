package link

import (
	"errors"
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
)

// echo is a service that answers most calls with an error that names the call and its arguments.
type echo struct{}

func (echo) Assignment(_ None, reply *Assignment) error {
	reply.Namespace = "ns"
	return nil
}

func (echo) AwaitFaultHits(args FaultHitsArgs, reply *int) error {
	*reply = args.Hits + 1
	return nil
}

func (echo) InjectWatchFault(f tap.WatchFault, reply *int) error {
	*reply = int(f.Version)
	return nil
}

func (echo) AwaitIdle(args IdleArgs, _ *None) error {
	return fmt.Errorf("await idle %v %v", args.Idle, args.Timeout)
}

func (echo) TakeRequests(None, *[]history.Event) error { return nil }
func (echo) Finish(r Result, _ *None) error            { return fmt.Errorf("finish %s", r.Reason) }
func (echo) CopyWorks(None, *None) error               { return errors.New("copy works") }
func (echo) AwaitCancel(None, *None) error             { return errors.New("await cancel") }
func (echo) BeginQuietPeriod(None, *None) error        { return errors.New("begin quiet period") }
func (echo) EndQuietPeriod(None, *None) error          { return errors.New("end quiet period") }
func (echo) InjectWriteFault(f tap.WriteFault, _ *None) error {
	return fmt.Errorf("inject %d", f.Times)
}
func (echo) ClearWriteFaults(None, *None) error           { return errors.New("clear faults") }
func (echo) KillSubject(None, *None) error                { return errors.New("kill") }
func (echo) StartSubject(r launch.Replica, _ *None) error { return fmt.Errorf("start %v", r.Second) }
func (echo) RestartAPIServer(None, *None) error           { return errors.New("restart") }
func (echo) ResumeTraffic(None, *None) error              { return nil }

func TestEveryCallReachesItsMethod(t *testing.T) {
	g := NewWithT(t)
	server, files, err := Serve()
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(server.Assign(echo{})).To(Succeed())
	specs := 0
	for c := range specsOver(pipes{files[0], files[1]}) {
		expectEchoes(g, c)
		specs++
		if specs == 1 {
			g.Expect(server.Assign(echo{})).To(Succeed())
		} else {
			server.Dismiss()
		}
	}
	g.Expect(specs).To(Equal(2))
}

func expectEchoes(g Gomega, c Coordinator) {
	g.Expect(c.Assignment()).To(HaveField("Namespace", "ns"))
	g.Expect(c.TakeRequests()).To(BeEmpty())
	g.Expect(c.AwaitFaultHits(2, time.Second)).To(Equal(3))
	g.Expect(c.InjectWatchFault(tap.WatchFault{Version: 7})).To(Equal(7))
	g.Expect(c.Finish(Result{Reason: "why"})).To(MatchError("finish why"))
	g.Expect(c.CopyWorks()).To(MatchError("copy works"))
	g.Expect(c.AwaitCancel()).To(MatchError("await cancel"))
	g.Expect(c.AwaitIdle(time.Second, time.Minute)).To(MatchError("await idle 1s 1m0s"))
	g.Expect(c.BeginQuietPeriod()).To(MatchError("begin quiet period"))
	g.Expect(c.EndQuietPeriod()).To(MatchError("end quiet period"))
	g.Expect(c.InjectWriteFault(tap.WriteFault{Times: 3})).To(MatchError("inject 3"))
	g.Expect(c.ClearWriteFaults()).To(MatchError("clear faults"))
	g.Expect(c.KillSubject()).To(MatchError("kill"))
	g.Expect(c.StartSubject(launch.Replica{Second: true})).To(MatchError("start true"))
	g.Expect(c.RestartAPIServer()).To(MatchError("restart"))
	g.Expect(c.ResumeTraffic()).To(Succeed())
}
