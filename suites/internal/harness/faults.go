package harness

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
)

func (t *T) needs(needs ...Need) {
	if !slices.Contains(needs, t.spec.Needs) && !t.spec.Generated {
		t.Errorf("the spec must declare that it needs %s", needs[0])
	}
}

func (t *T) disrupts(needs ...Need) {
	t.needs(needs...)
	if t.spec.Phase != Disruptive {
		t.Errorf("the spec disturbs the whole subject, so its phase must be Disruptive")
	}
	t.disrupted = true
}

// Inject aims faults at the subject's writes to this spec's objects, one after the other.
func (t *T) Inject(faults ...tap.WriteFault) {
	t.needs(Tap, SubjectProcess)
	for _, f := range faults {
		t.narrate("sets a fault for the subject's %s of %s: %s", cmp.Or(f.Verb, "write"), f.Resource, f.Effect)
		t.must(t.coordinator.Aim(f), "setting a fault")
	}
	t.injected = true
}

// Lift ends those faults.
func (t *T) Lift() {
	t.narrate("lifts the faults")
	t.must(t.coordinator.Lift(), "lifting the faults")
}

// Hits is how many of the subject's writes have met a fault. A spec that injected one ends in error if none has.
func (t *T) Hits() int {
	t.must(t.flush(t.ctx), "asking for the subject's requests")
	return len(slices.DeleteFunc(slices.Clone(t.history.Events), func(e history.Event) bool { return e.Request == nil || e.Request.Fault == "" }))
}

// AwaitHits waits until the subject has sent n writes that met a fault.
func (t *T) AwaitHits(n int) {
	limit := t.unlessDebugging(t.spec.Timers + ResponseLimit)
	hits, err := t.coordinator.AwaitHits(n, limit)
	t.must(err, "waiting for a fault to be hit")
	if hits < n {
		t.Errorf("only %d of the subject's writes met the fault within %v", hits, limit)
	}
}

// Disturb acts on all the subject's watches of some resources.
func (t *T) Disturb(how tap.Disturbance, resources ...history.Resource) {
	t.disrupts(Tap, SubjectProcess)
	for _, resource := range resources {
		fault := tap.StreamFault{Disturbance: how, Resource: resource}
		if how == tap.Expire {
			fault.Version = t.newest(resource)
		}
		t.narrate("%s the subject's watch of %s", how, resource)
		watches, err := t.coordinator.Disturb(fault)
		t.must(err, "disturbing a watch")
		if resource == history.Pods {
			t.podsDelayed = how == tap.Delay
		}
		if watches == 0 && how == tap.Delay && !t.spec.Generated {
			t.Errorf("the subject has no watch of %s to delay", resource)
		}
	}
}

// newest is the version of the last change that the spec has seen of a resource.
func (t *T) newest(resource history.Resource) (version history.Version) {
	for _, change := range t.mirror.latest {
		if change.Resource() == resource {
			version = max(version, history.VersionOf(change.Object()))
		}
	}
	return version
}

// Rewind serves the state just before a pod's creation to any list of pods that accepts an old one, and delays
// the watch of pods until it is resumed.
func (t *T) Rewind(before *corev1.Pod) {
	t.disrupts(SubjectProcess)
	first := slices.IndexFunc(t.history.Events, func(e history.Event) bool { return e.Change != nil && e.Change.Object().GetUID() == before.UID })
	t.narrate("rewinds lists of pods to before %s", timeline.Pod(before))
	_, err := t.coordinator.Disturb(tap.StreamFault{
		Disturbance: tap.Rewind, Resource: history.Pods, Version: history.VersionOf(t.history.Events[first].Change.Pod) - 1,
	})
	t.must(err, "rewinding lists")
	t.podsDelayed = true
}

// Stir stands in for Settle while the subject's watch of pods is delayed. It gives the subject a reason to look at
// each DaemonSet, and time to do so. It asks nothing of the subject, which may rightly wait for its watch.
func (t *T) Stir() {
	began := time.Now()
	for range 2 { // The first poke may merge with work that is under way.
		t.pokeAll()
		t.renewSentinel()
		node := t.addSentinelNode()
		t.until(func() bool { return t.sentinelServes(node) }, after(t.unlessDebugging(ResponseLimit)))
	}
	t.must(t.coordinator.AwaitIdle(min(max(100*time.Millisecond, time.Since(began)), 2*t.reaction+100*time.Millisecond), t.patience()), "waiting for the subject to rest")
	// In this order, the pods are no older than the status.
	t.must(errors.Join(t.flush(t.ctx, history.DaemonSets), t.flush(t.ctx, history.Pods)), "completing the history")
}

// Outlast lets real time pass, for a slow spec whose subject has a timer of minutes. It ends early if done holds.
func (t *T) Outlast(wait time.Duration, done func() bool) {
	if !t.spec.Slow {
		t.Errorf("the spec lets %v pass, so it must be slow", wait)
	}
	t.until(done, after(wait))
}

// Kill kills the oldest copy of the subject.
func (t *T) Kill() {
	t.disrupts(SubjectProcess)
	t.must(t.coordinator.KillSubject(), "killing the subject")
	t.stimulate(history.Stimulus{Text: "has killed the subject", Restarts: true})
}

// Start starts a copy of the subject. It doesn't wait for it to reconcile; for a second copy it waits until that
// has reached the API server.
func (t *T) Start(which launch.Replica) {
	t.disrupts(SubjectProcess)
	if which.Electing {
		t.uses(workload.LeaderElection)
	}
	t.narrate("starts a copy of the subject")
	t.must(t.coordinator.StartSubject(which), "starting the subject")
}

// RestartAPIServer keeps the subject from the new one until the spec's own watches stand again. The spec must have
// settled, so that they miss nothing.
func (t *T) RestartAPIServer() {
	t.disrupts(SubjectProcess)
	t.must(t.flush(t.ctx, history.Nodes, history.Pods, history.DaemonSets, history.Revisions), "completing the history")
	t.mirror.stop()
	t.narrate("restarts the API server")
	t.must(t.coordinator.RestartAPIServer(), "restarting the API server")
	t.must(t.mirror.start(context.WithoutCancel(t.ctx)), "starting the watches again")
	t.must(t.coordinator.Heal(), "letting the subject reach the API server")
}
