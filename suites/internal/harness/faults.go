package harness

import (
	"cmp"
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/timeline"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

type faultState struct {
	// injected is true once the spec has injected a write fault, which must then be hit.
	injected bool
	// disrupted is true once the spec has disrupted the whole subject. That the subject still works is then the spec's point.
	disrupted       bool
	podWatchDelayed bool
}

// InjectWriteFaults makes the subject's writes to this spec's objects fail. Faults for the same writes apply in order.
// The spec must need the Tap, and ends in an error if no write hits a fault.
func (t *T) InjectWriteFaults(faults ...tap.WriteFault) {
	t.PreventWrites(faults...)
	t.faults.injected = true
}

// PreventWrites is InjectWriteFaults for writes that the subject need not send, and that would only get in the spec's way.
func (t *T) PreventWrites(faults ...tap.WriteFault) {
	t.mustNeed(Tap, SubjectProcess)
	for _, fault := range faults {
		t.Logf("injects a fault into the subject's %s of %s: %s", cmp.Or(fault.Verb, "write"), fault.Resource, fault.Kind)
		t.must(t.coordinator.InjectWriteFault(fault), "injecting a fault")
	}
}

// ClearWriteFaults removes the faults that InjectWriteFaults has added.
func (t *T) ClearWriteFaults() {
	t.Logf("clears the faults")
	t.must(t.coordinator.ClearWriteFaults(), "clearing the faults")
}

// FaultHits returns how many of the subject's writes have hit a fault.
func (t *T) FaultHits() int {
	t.mustSyncHistory()
	return len(lists.Filter(t.history.Events, func(e history.Event) bool { return e.Request != nil && e.Request.Fault != "" }))
}

// WaitForFaultHits waits until n of the subject's writes, in total, have hit a fault. On timeout it aborts the spec.
func (t *T) WaitForFaultHits(n int) {
	timeout := t.unlessDebugging(t.spec.ExtraTimeout + t.responseTimeout())
	hits, err := t.coordinator.AwaitFaultHits(n, timeout)
	t.must(err, "waiting for a fault to be hit")
	if hits < n {
		t.probe() // It fails the spec if the subject has stopped altogether.
		t.Abortf("only %d of the subject's writes hit the fault within %v", hits, timeout)
	}
}

// StartOverIfRetriesRanOut is StartOverIfLate for a spec that keeps a write pending by throttling it. client-go gives a write up after ten retries.
func (t *T) StartOverIfRetriesRanOut() {
	const limit = 9 * time.Second // The retries are a second apart.
	t.mustSyncHistory()
	isThrottled := func(e history.Event) bool { return e.Request != nil && e.Request.Fault == string(tap.Throttle) }
	if first := slices.IndexFunc(t.history.Events, isThrottled); first >= 0 {
		t.StartOverIfLate("the steps during a throttled write", time.Since(t.history.Events[first].At), limit)
	}
}

// WaitForDelivery waits until the tap has sent the subject the spec's pods or DaemonSets as the spec last saw them. It is for when a
// barrier would take too long, since a pending write may hold up the subject's only worker. It doesn't wait for a subject that polls.
func (t *T) WaitForDelivery(resource history.Resource) {
	t.mustNeed(Tap, SubjectProcess)
	if !t.subjectWatches(resource) {
		return
	}
	timeout := t.unlessDebugging(t.responseTimeout())
	delivered, err := t.coordinator.AwaitDelivery(resource, t.cache.newestVersion(resource), timeout)
	t.must(err, "waiting for the subject's watch")
	if !delivered {
		t.probe() // It fails the spec if the subject has stopped altogether.
		t.Abortf("the subject's watch of %s wasn't sent the spec's changes within %v", resource, timeout)
	}
}

// beginDisruption records that the spec disrupts the whole subject, and aborts the spec unless it has declared that.
func (t *T) beginDisruption(needsAnyOf ...Need) {
	t.mustNeed(needsAnyOf...)
	if t.spec.Phase != Disruptive {
		t.Abortf("the spec disrupts the whole subject, so its phase must be Disruptive")
	}
	t.faults.disrupted = true
}

// ControlWatches delays, resumes, closes or expires the subject's watches of the resources. The spec must be Disruptive and need the Tap.
func (t *T) ControlWatches(action tap.WatchFaultKind, resources ...history.Resource) {
	t.beginDisruption(Tap, SubjectProcess)
	for _, resource := range resources {
		t.requireWatch(resource)
		fault := tap.WatchFault{Kind: action, Resource: resource}
		if action == tap.ExpireWatches {
			fault.Version = t.cache.newestVersion(resource)
		}
		t.Logf("%s the subject's watch of %s", action, resource)
		watches, err := t.coordinator.InjectWatchFault(fault)
		t.must(err, "injecting a watch fault")
		if resource == history.Pods {
			t.faults.podWatchDelayed = action == tap.DelayEvents
		}
		if watches == 0 && action == tap.DelayEvents && !t.spec.Generated {
			t.Abortf("the subject has no watch of %s to delay", resource)
		}
	}
}

// requireWatch ends the spec as unsupported if the subject never watches a resource, since a fault would then test nothing.
// A generated scenario goes on.
func (t *T) requireWatch(resource history.Resource) {
	if !t.subjectWatches(resource) && (!t.spec.Generated || t.spec.Custom) {
		t.verdict.Lacks = []workload.Capability{workload.Watches}
		t.Unsupportedf("the subject doesn't watch %s, so there is no watch to disturb; no key of its profile changes that", resource)
	}
}

func (t *T) subjectWatches(resource history.Resource) bool {
	watches, err := t.coordinator.Watches(resource)
	t.must(err, "asking the tap about the subject")
	return watches
}

// ServePodListsFromBefore answers the subject's pod lists that accept stale data with the state just before a pod was
// created. It also delays the pod watch until ControlWatches resumes it. The spec must be Disruptive and need SubjectProcess.
func (t *T) ServePodListsFromBefore(pod *corev1.Pod) {
	t.beginDisruption(SubjectProcess)
	t.requireWatch(history.Pods)
	i := slices.IndexFunc(t.history.Events, func(e history.Event) bool { return e.Change != nil && e.Change.Object().GetUID() == pod.UID })
	created := history.VersionOf(t.history.Events[i].Change.Pod)
	t.Logf("serves pod lists from before %s", timeline.Pod(pod))
	_, err := t.coordinator.InjectWatchFault(tap.WatchFault{Kind: tap.StaleLists, Resource: history.Pods, Version: created - 1})
	t.must(err, "serving stale lists")
	t.faults.podWatchDelayed = true
}

// KillSubject kills the oldest replica of the subject. The spec must be Disruptive and need SubjectProcess.
func (t *T) KillSubject() {
	t.beginDisruption(SubjectProcess)
	t.must(t.coordinator.KillSubject(), "killing the subject")
	t.recordStimulus(history.Stimulus{Text: "has killed the subject", Restarts: true})
}

// StartSubject starts a replica of the subject, and doesn't wait for it to reconcile. For a second replica it waits
// until that has connected to the API server. The spec must be Disruptive and need SubjectProcess.
func (t *T) StartSubject(replica launch.Replica) {
	t.beginDisruption(SubjectProcess)
	if replica.LeaderElection {
		t.mustRequire(workload.LeaderElection)
	}
	t.Logf("starts a replica of the subject")
	t.must(t.coordinator.StartSubject(replica), "starting the subject")
}

// RestartAPIServer restarts the API server, and holds the subject's requests until the spec's own watches are running
// again. Call ResyncUntilStable first, so that those watches miss nothing. The spec must be Disruptive, need SubjectProcess,
// and set RestartsAPIServer.
func (t *T) RestartAPIServer() {
	if !t.spec.RestartsAPIServer {
		t.Abortf("the spec must declare that it restarts the API server")
	}
	t.beginDisruption(SubjectProcess)
	t.mustSyncHistory(allResources...)
	t.cache.stop()
	t.Logf("restarts the API server")
	t.must(t.coordinator.RestartAPIServer(), "restarting the API server")
	t.must(t.cache.start(context.WithoutCancel(t.ctx), ""), "starting the watches again")
	t.must(t.coordinator.ResumeTraffic(), "letting the subject reach the API server")
}
