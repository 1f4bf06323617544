package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onsi/ginkgo/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

var allResources = []history.Resource{history.Nodes, history.Pods, history.DaemonSets, history.Revisions}

// History returns the events recorded so far, in no particular order. It includes the subject's requests up to the
// last ResyncUntilStable or WaitForSubjectCacheSync.
func (t *T) History() []history.Event { return t.history.Events }

// Writes returns the subject's writes to the DaemonSet, and to pods other than the sentinel's, in the order in which it sent them. They
// are complete up to the last ResyncUntilStable or WaitForSubjectCacheSync. The spec must need the Tap.
func (d *DaemonSet) Writes() (writes []*history.Request) {
	d.t.mustNeed(Tap, SubjectProcess)
	for _, event := range d.t.history.Events {
		r := event.Request
		if r == nil || !r.Verb.Writes() || r.DryRun || strings.Contains(r.Name, daemonset.SentinelName) {
			continue
		}
		if r.Resource == history.Pods || r.Resource == history.DaemonSets && r.Name == d.Name {
			writes = append(writes, r)
		}
	}
	return writes
}

// RemovalTime returns when one of the DaemonSet's pods was first seen to be deleted, or released by the DaemonSet.
func (d *DaemonSet) RemovalTime(pod *corev1.Pod) (_ time.Time, removed bool) {
	owned := false
	for _, event := range d.t.history.Events {
		c := event.Change
		if c == nil || c.Pod == nil || c.Pod.UID != pod.UID {
			continue
		}
		if c.Deleted() || owned && !d.owns(c.Pod) {
			return event.At, true
		}
		owned = d.owns(c.Pod)
	}
	return time.Time{}, false
}

// AdoptedAgain reports whether the DaemonSet has ever controlled a pod or revision, lost it, and then controlled it again.
func (d *DaemonSet) AdoptedAgain(object metav1.Object) bool {
	owned, lost := false, false
	for _, event := range d.t.history.Events {
		if event.Change == nil || event.Change.Object().GetUID() != object.GetUID() {
			continue
		}
		controls := d.controls(event.Change.Object())
		if lost && controls {
			return true
		}
		owned, lost = controls, lost || owned && !controls
	}
	return false
}

// Logf adds a line to the spec's timeline. The line completes a sentence that starts with "the spec".
func (t *T) Logf(format string, args ...any) {
	t.recordStimulus(history.Stimulus{Text: fmt.Sprintf(format, args...)})
}

// recordStimulus records what the spec is about to do, which invalidates the last barrier.
func (t *T) recordStimulus(stimulus history.Stimulus) {
	ginkgo.By(stimulus.Text)
	t.progress.barrier, t.progress.atRest = nil, false
	t.history.Events = append(t.history.Events, history.Event{At: time.Now(), Stimulus: &stimulus})
}

func (t *T) mustSyncHistory(resources ...history.Resource) {
	t.must(t.syncHistory(t.ctx, resources...), "completing the history")
}

// syncHistory adds the subject's requests to the history, and waits until the watches have delivered every change
// that the API server has made to the given resources.
func (t *T) syncHistory(ctx context.Context, resources ...history.Resource) error {
	requests, err := t.coordinator.TakeRequests()
	if err != nil {
		return fmt.Errorf("reading requests from the tap: %w", err)
	}
	t.history.Events = append(t.history.Events, requests...)
	ctx, cancel := context.WithTimeout(ctx, timeouts.Cluster)
	defer cancel()
	pending, err := t.cache.syncConditions(ctx, requests, resources)
	if err != nil {
		return err
	}
	synced, err := t.processEvents(ctx, func() bool {
		for len(pending) > 0 && pending[0]() {
			pending = pending[1:]
		}
		return len(pending) == 0
	}, after(timeouts.Cluster))
	if err == nil && !synced {
		return errors.New("the watches did not catch up with the API server")
	}
	return err
}

// syncConditions lists the resources, and returns conditions that all hold once the cache has caught up with the lists.
func (c *watchCache) syncConditions(ctx context.Context, requests []history.Event, resources []history.Resource) ([]func() bool, error) {
	var conditions []func() bool
	for _, event := range requests { // The subject's creates reveal the objects that came and went before the lists.
		r := event.Request
		if r.Applied() && r.Effect() == history.Create && (r.Resource == history.Pods || r.Resource == history.Revisions) {
			conditions = append(conditions, func() bool { return r.UID == "" || c.hasSeen(r.UID, r.Version) })
		}
	}
	listed := map[types.UID]bool{}
	for _, resource := range resources {
		objects, err := c.list(ctx, resource)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			listed[object.GetUID()] = true
			conditions = append(conditions, func() bool { return c.hasSeen(object.GetUID(), history.VersionOf(object)) })
		}
	}
	for _, change := range c.latest {
		if uid := change.Object().GetUID(); slices.Contains(resources, change.Resource()) && !listed[uid] {
			conditions = append(conditions, func() bool { return c.get(uid).Gone })
		}
	}
	return conditions, nil
}
