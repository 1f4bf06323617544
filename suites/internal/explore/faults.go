package explore

import (
	"errors"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

func (p *player) injectFault(step scenario.Step) {
	fault := map[string]tap.WriteFault{
		"create-pod": {Resource: history.Pods, Verb: history.Create}, "delete-pod": {Resource: history.Pods, Verb: history.Delete},
		"status": {Resource: history.DaemonSets}, "revision": {Resource: history.Revisions, Verb: history.Create},
	}[step.Write]
	if step.Lasts == "" {
		fault.Times = max(1, step.Times)
	} else {
		p.lasting = append(p.lasting, step)
		p.lastingUntil = time.Now().Add(max(step.Duration(), time.Until(p.lastingUntil)))
	}
	fault.Kind = map[string]tap.WriteFaultKind{
		"refuse": tap.Reject, "throttle": tap.Throttle, "time-out": tap.TimeOut,
		"lose-reply": tap.LoseReply, "conflict": tap.Conflict, "overtake": tap.DeleteFirst,
	}[step.Effect]
	p.InjectWriteFaults(fault)
	p.faulted = true
}

// endLastingFaults judges what must hold while faults last, lets their time run out, and ends them. It then forces a resync, since
// nothing bounds the back-off that a subject has built up.
func (p *player) endLastingFaults() {
	if len(p.lasting) == 0 {
		return
	}
	onlyRefusals := !slices.ContainsFunc(p.lasting, func(step scenario.Step) bool { return step.Write != "create-pod" || step.Effect != "refuse" })
	if onlyRefusals && !p.mayHaveStalled() {
		p.judgeStatusWhileRefused()
	}
	p.LetTimePass(time.Until(p.lastingUntil))
	p.lasting = nil
	p.clearFaults()
	p.ForceResync()
}

// judgeStatusWhileRefused fails the scenario unless the status tells how many pods are missing, as status/reported-when-creates-refused asks.
func (p *player) judgeStatusWhileRefused() {
	p.ForceResync() // Missed wake-ups are judged when there is no fault.
	err := p.TryWaitFor(p.extraTimeout(), func() error {
		s := p.snapshotOf(p.ds)
		if s.PodInTransition() != nil {
			return errPodInTransition
		} else if mismatch := s.CheckCounters(); mismatch != nil {
			return mismatch
		}
		return nil
	})
	if mismatch, wrong := errors.AsType[*model.Mismatch](err); wrong {
		message := "while its pods are refused, " + mismatch.Message
		p.RecordSymptom(harness.Symptom{Guarantee: mismatch.Guarantee, Message: message})
		p.Failf("%s", message)
	}
}

// clearFaults removes the faults that no write has hit yet, so that they can't hit the response to a forced resync.
func (p *player) clearFaults() {
	if p.faulted {
		p.ClearWriteFaults()
	}
}

func (p *player) disruptSubject(step scenario.Step) {
	resource := history.Resource(step.Of)
	p.delayedWatches = slices.DeleteFunc(p.delayedWatches, func(r history.Resource) bool { return r == resource })
	p.reconnecting = p.reconnecting || step.Do != scenario.DelayWatch
	switch step.Do {
	case scenario.DelayWatch:
		p.delayedWatches = append(p.delayedWatches, resource)
		p.ControlWatches(tap.DelayEvents, resource)
	case scenario.CloseWatch:
		p.ControlWatches(tap.CloseWatches, resource)
	case scenario.ExpireWatch:
		if resource == history.Pods {
			p.stall.expireWatch(p.ds.PodsEverSeen().Except(p.ds.Pods()...))
		}
		p.ControlWatches(tap.ExpireWatches, resource)
	default:
		p.KillSubject()
		p.resumeWatches()
		p.StartSubject(launch.Replica{})
	}
}

func (p *player) resumeWatches() {
	p.ControlWatches(tap.ResumeEvents, p.delayedWatches...)
	p.delayedWatches = nil
}
