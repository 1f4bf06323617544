package bulk

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Adopt makes a DaemonSet the site's: its pods go to fleet nodes only, and carry the labels that a census goes by.
func (s *Site) Adopt(given *appsv1.DaemonSet, options ...objects.SetOption) *appsv1.DaemonSet {
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: given.Name, Labels: maps.Clone(given.Labels)}, Spec: *given.Spec.DeepCopy()}
	template := &ds.Spec.Template
	metav1.SetMetaDataLabel(&ds.ObjectMeta, objects.FleetLabel, s.Name)
	for key, value := range map[string]string{objects.FleetLabel: s.Name, census.SetLabel: ds.Name, daemonset.TemplateLabel: "v1"} {
		metav1.SetMetaDataLabel(&template.ObjectMeta, key, value)
	}
	ds.Spec.Selector = cmp.Or(ds.Spec.Selector, &metav1.LabelSelector{})
	ds.Spec.Selector.MatchLabels = labels.Merge(ds.Spec.Selector.MatchLabels, labels.Set{census.SetLabel: ds.Name})
	template.Spec.NodeSelector = labels.Merge(template.Spec.NodeSelector, labels.Set{objects.PoolLabel: s.Name})
	for _, option := range options {
		option(ds)
	}
	if s.Guest { // There a new node counts as not ready, until the node lifecycle controller has looked at it.
		for _, key := range []string{objects.FleetLabel, corev1.TaintNodeNotReady} {
			template.Spec.Tolerations = append(template.Spec.Tolerations, corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
		}
	}
	return ds
}

// Provide creates the service account and the priority class that a DaemonSet names, and has the API server try it
// and its pod. A class that is missing gets a name of the site's own, since classes have no namespace,
// and the template's priority as its value.
func (r *Driver) Provide(ctx context.Context, ds *appsv1.DaemonSet) error {
	spec := &ds.Spec.Template.Spec
	if err := r.provideAccount(ctx, cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")); err != nil {
		return err
	}
	if classes := r.Client.SchedulingV1().PriorityClasses(); spec.PriorityClassName != "" {
		found, err := classes.Get(ctx, spec.PriorityClassName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			spec.PriorityClassName = r.Name + "-" + spec.PriorityClassName
			class := &schedulingv1.PriorityClass{ObjectMeta: r.own(spec.PriorityClassName), Value: *cmp.Or(spec.Priority, new(int32)), PreemptionPolicy: spec.PreemptionPolicy}
			_, err = classes.Create(ctx, class, metav1.CreateOptions{})
		} else if err == nil && spec.Priority != nil {
			spec.Priority, spec.PreemptionPolicy = &found.Value, found.PreemptionPolicy
		}
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return fmt.Errorf("providing the priority class %s: %w", spec.PriorityClassName, err)
		}
	}
	if _, err := r.workloads.Create(ctx, ds, metav1.DryRunAll); err != nil {
		return err
	}
	// Admission looks classes up in a cache, which a new one takes a moment to reach.
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{GenerateName: "trial-", Labels: ds.Spec.Template.Labels, Annotations: ds.Spec.Template.Annotations}, Spec: *spec}
	return retry.OnError(wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 2}, func(err error) bool {
		return strings.Contains(err.Error(), "no PriorityClass")
	}, func() error {
		_, err := r.Client.CoreV1().Pods(r.Namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
}

func (r *Driver) own(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{objects.FleetLabel: r.Name}}
}

func (r *Driver) provideAccount(ctx context.Context, name string) error {
	_, err := r.Client.CoreV1().ServiceAccounts(r.Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: r.own(name)}, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("providing the service account %s: %w", name, err)
	}
	return nil
}

// PutSet creates a DaemonSet, or gives it this spec. It must not be changed afterwards.
func (r *Driver) PutSet(ctx context.Context, ds *appsv1.DaemonSet) (err error) {
	var before *appsv1.DaemonSet
	intended := *ds
	intended.Generation = 1
	r.Look(func(c *census.Census) {
		if set := c.Sets[ds.Name]; set != nil {
			before = &appsv1.DaemonSet{ObjectMeta: ds.ObjectMeta, Spec: set.Spec}
			intended.Generation, intended.Status = set.Generation+1, set.Status
		}
	})
	r.record(history.Event{Change: &history.Change{DaemonSet: &intended}})
	if before == nil {
		_, err = r.workloads.Create(ctx, ds)
	} else {
		_, err = r.workloads.Patch(ctx, before, ds)
	}
	if err != nil {
		return fmt.Errorf("writing the DaemonSet %s: %w", ds.Name, err)
	}
	return nil
}

// PutWaves creates or changes DaemonSets, those of one wave at once, and lets each wave come to rest. After a wave
// that stalls, the others are still sent.
func (r *Driver) PutWaves(ctx context.Context, waves [][]*appsv1.DaemonSet, patience time.Duration) (err error) {
	for _, wave := range waves {
		if err := Each(ctx, wave, r.PutSet); err != nil {
			return err
		}
		_, err = r.Await(ctx, patience, r.Unsettled)
		if err != nil && !errors.Is(err, ErrStalled) {
			break
		}
	}
	return err
}

// Stored is a DaemonSet as the API server has it.
func (r *Driver) Stored(ctx context.Context, name string) (*appsv1.DaemonSet, error) {
	object, err := r.workloads.Raw().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return r.Mapping.Decode(object)
}

// removalPatience is for a cluster that has only to confirm deletions.
const removalPatience = time.Minute

// RemoveSets deletes DaemonSets and their pods, and doesn't need a garbage collector for that.
func (r *Driver) RemoveSets(ctx context.Context, names ...string) error {
	for _, name := range names {
		r.record(history.Event{Change: &history.Change{DaemonSet: &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}}, Gone: true}})
		if err := r.workloads.Raw().Delete(ctx, name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}); err != nil {
			return fmt.Errorf("deleting the DaemonSet %s: %w", name, err)
		}
	}
	return r.RemovePods(ctx, func(p *census.Pod) bool { return p.Set != nil && slices.Contains(names, p.Set.Name) })
}

// Clear removes all DaemonSets, pods and revisions, so that the next subject to start doesn't have to hold them.
func (r *Driver) Clear(ctx context.Context) error {
	var names []string
	r.Look(func(c *census.Census) {
		names = slices.DeleteFunc(slices.Collect(maps.Keys(c.Sets)), func(name string) bool { return c.Sets[name].Gone })
	})
	if err := r.RemoveSets(ctx, names...); err != nil {
		return err
	}
	// The subject may have been creating pods until it learnt of that.
	if err := r.RemovePods(ctx, func(*census.Pod) bool { return true }); err != nil {
		return err
	}
	return r.Client.AppsV1().ControllerRevisions(r.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}
