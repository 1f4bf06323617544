package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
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
		if t.spec.Phase == Disruptive {
			trouble = t.coordinator.Heal()
		}
		if t.silent { // Tearing down would break it for the specs that share it.
			trouble = errors.Join(trouble, t.coordinator.EndSilence())
		}
		trouble = errors.Join(trouble, t.flush(ctx, history.Nodes, history.Pods, history.DaemonSets, history.Revisions))
		trouble = errors.Join(trouble, t.noteLoss(ctx))
	}
	t.history.Sort()
	trouble = errors.Join(trouble, t.history.Save(t.job.History))
	switch {
	case cutShort:
	case t.spec.Generated:
		t.diagnose(trouble == nil)
	default:
		t.judge(trouble == nil)
	}
	fmt.Fprintln(log)
	for _, moment := range judge.Moments(&t.history, t.result.Evidence) {
		fmt.Fprintln(log, moment)
	}
	if !cutShort {
		if t.job.Debug && t.result.Outcome != results.Pass {
			trouble = errors.Join(trouble, t.keep(ctx))
		} else {
			trouble = errors.Join(trouble, t.tearDown(ctx))
		}
	}
	switch {
	case t.meddling != "":
		return link.Result{Outcome: results.Error, Reason: judge.Shorten(t.meddling), Timeline: t.result.Timeline}
	case trouble != nil && t.result.Outcome != results.Error && !t.result.Unresponsive:
		return link.Result{Outcome: results.Error, Reason: "finishing the spec: " + trouble.Error()}
	}
	t.result.Reason, t.result.Reaction, t.result.Disrupted = judge.Shorten(t.result.Reason), t.reaction, t.disrupted
	return t.result
}

// noteLoss finds out whether someone else has deleted the spec's namespace, or one of its DaemonSets, on an existing
// cluster. The spec's expectations no longer hold after that, so its outcome is an error.
func (t *T) noteLoss(ctx context.Context) error {
	if !t.job.Guest || t.meddling != "" {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, clusterLimit)
	defer cancel()
	err := objects.ConfirmNamespace(ctx, t.client, t.job.Namespace)
	if errors.Is(err, objects.ErrLost) {
		t.meddling = "someone else deleted the spec's namespace"
		return nil
	}
	for _, change := range t.mirror.latest {
		if ds := change.DaemonSet; ds != nil && (change.Gone || ds.DeletionTimestamp != nil) && !t.deleted[ds.UID] {
			t.meddling = "someone else deleted the DaemonSet " + ds.Name
		}
	}
	return err
}

// judge adds the invariants' verdict on a history that is whole. A violation stands even if the spec then ended in error.
func (t *T) judge(whole bool) {
	if t.failure != "" {
		t.result.Evidence = []results.Evidence{{General: t.failedProving, Message: judge.Shorten(t.failure), Seconds: judge.Seconds(&t.history, t.failedAt)}}
	}
	if whole && t.spec.Level != "" { // The canary asks only for a sign of life.
		t.result.Evidence = append(t.result.Evidence, judge.Violations(&t.history)...)
	}
	if len(t.result.Evidence) > 0 {
		t.result.Outcome = results.Fail
	}
	if t.result.Outcome != results.Pass && t.result.Outcome != results.Skipped {
		t.result.Timeline = judge.LeadUp(&t.history, t.result.Evidence)
	}
}

// tearDown removes the objects itself, and at once. Left to the namespace controller, they would go seconds later,
// in the middle of another spec's silence.
func (t *T) tearDown(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, clusterLimit)
	defer cancel()
	core, sets, namespace := t.client.CoreV1(), t.workloads.Raw(), t.job.Namespace
	now, all := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{}
	errs := []error{
		core.Nodes().DeleteCollection(ctx, now, metav1.ListOptions{LabelSelector: objects.FleetLabel + "," + specLabel + "=" + namespace}),
		sets.DeleteCollection(ctx, now, all),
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
			_, err = sets.Patch(ctx, change.DaemonSet.Name, types.MergePatchType, release, metav1.PatchOptions{})
		}
		errs = append(errs, err)
	}
	if t.job.Guest { // On a cluster of rollcall's own, the empty namespace costs less than its removal.
		errs = append(errs, core.Namespaces().Delete(ctx, namespace, metav1.DeleteOptions{}))
	}
	return errors.Join(slices.DeleteFunc(errs, apierrors.IsNotFound)...)
}
