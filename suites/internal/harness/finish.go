package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/fleet"
	"github.com/rollcall/rollcall/internal/history"
	"github.com/rollcall/rollcall/internal/invariants"
	"github.com/rollcall/rollcall/internal/timeline"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// How much a failure shows. The spec's log has the whole timeline.
const (
	maxViolations = 5
	maxMoments    = 14
)

// Finish follows Run however that ended. It judges the history, saves it, tells it on log, and removes the spec's
// objects. If the run is being cut short, it only saves what there is.
func (t *T) Finish(ctx context.Context, cutShort bool, log io.Writer) link.Result {
	if t.mirror == nil {
		return t.result
	}
	defer t.mirror.stop()
	var trouble error
	if !cutShort {
		if t.silent { // Tearing down would break it for the specs that share it.
			trouble = t.coordinator.EndSilence()
		}
		trouble = errors.Join(trouble, t.flush(ctx, history.Nodes, history.Pods, history.DaemonSets, history.Revisions))
	}
	t.history.Sort()
	lines := timeline.Of(&t.history)
	fmt.Fprintln(log)
	for _, line := range lines {
		fmt.Fprintln(log, t.moment(line))
	}
	trouble = errors.Join(trouble, t.history.Save(t.job.History))
	if !cutShort {
		if trouble == nil {
			t.judge(lines)
		}
		trouble = errors.Join(trouble, t.tearDown(ctx))
	}
	switch {
	case t.meddling != "":
		return link.Result{Outcome: results.Error, Reason: t.shorten(t.meddling), Timeline: t.result.Timeline}
	case trouble != nil && t.result.Outcome != results.Error:
		return link.Result{Outcome: results.Error, Reason: "finishing the spec: " + trouble.Error()}
	}
	t.result.Reason, t.result.Reaction = t.shorten(t.result.Reason), t.reaction
	return t.result
}

// judge adds the invariants' verdict. A violation stands even if the spec then ended in error.
func (t *T) judge(lines []timeline.Line) {
	var violations []invariants.Violation
	if t.spec.Level != "" { // The canary asks only for a sign of life.
		violations = invariants.Check(&t.history)
	}
	if t.failure != "" {
		t.result.Evidence = []results.Evidence{{Message: t.shorten(t.failure), Seconds: t.seconds(t.failedAt)}}
	}
	for _, v := range violations[:min(len(violations), maxViolations)] {
		t.result.Outcome = results.Fail
		t.result.Evidence = append(t.result.Evidence, results.Evidence{
			Invariant: string(v.Guarantee), Message: t.shorten(v.Message), Node: t.shorten(v.Node), Seconds: t.seconds(v.At),
		})
	}
	if t.result.Outcome == results.Pass {
		return
	}
	// The timeline leads up to the first thing that went wrong.
	end := cmp.Or(t.failedAt, time.Now())
	if len(violations) > 0 && violations[0].At.Before(end) {
		end = violations[0].At
	}
	lines = slices.DeleteFunc(lines, func(line timeline.Line) bool { return line.At.After(end) })
	for _, line := range lines[max(0, len(lines)-maxMoments):] {
		moment := t.moment(line)
		moment.Violation = len(violations) > 0 && line.At.Equal(violations[0].At)
		t.result.Timeline = append(t.result.Timeline, moment)
	}
}

func (t *T) moment(line timeline.Line) results.Moment {
	return results.Moment{Seconds: t.seconds(line.At), Who: line.Who, Text: t.shorten(line.Text)}
}

func (t *T) seconds(at time.Time) float64 {
	if len(t.history.Events) == 0 {
		return 0
	}
	return float64(at.Sub(t.history.Events[0].At).Milliseconds()) / 1000
}

// shorten drops the prefix that makes the spec's node names unique in the cluster.
func (t *T) shorten(text string) string { return strings.ReplaceAll(text, t.job.Namespace+"-", "") }

// tearDown removes the objects itself, and at once. Left to the namespace controller, they would go seconds later,
// in the middle of another spec's silence.
func (t *T) tearDown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterLimit)
	defer cancel()
	core, apps, namespace := t.client.CoreV1(), t.client.AppsV1(), t.job.Namespace
	now, all := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}
	errs := []error{
		core.Nodes().DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: fleet.Label + "," + specLabel + "=" + namespace}),
		apps.DaemonSets(namespace).DeleteCollection(ctx, now, all),
		core.Pods(namespace).DeleteCollection(ctx, now, all),
	}
	release := []byte(`{"metadata":{"finalizers":null}}`)
	for _, change := range t.mirror.latest {
		if change.Gone || len(change.Object().GetFinalizers()) == 0 {
			continue
		}
		var err error
		if change.Pod != nil {
			_, err = core.Pods(namespace).Patch(ctx, change.Pod.Name, types.MergePatchType, release, metav1.PatchOptions{})
		} else if change.DaemonSet != nil {
			_, err = apps.DaemonSets(namespace).Patch(ctx, change.DaemonSet.Name, types.MergePatchType, release, metav1.PatchOptions{})
		}
		errs = append(errs, err)
	}
	if t.job.Guest { // On a cluster of rollcall's own, the empty namespace costs less than its removal.
		errs = append(errs, core.Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{}))
	}
	return errors.Join(slices.DeleteFunc(errs, apierrors.IsNotFound)...)
}
