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
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/fleet"
)

// NewDaemonSet returns a minimal DaemonSet that selects all nodes. Pass it to Cluster.AdaptDaemonSet before creating it.
func NewDaemonSet(name string, options ...objects.DaemonSetOption) *appsv1.DaemonSet {
	anywhere := objects.Spec(func(spec *corev1.PodSpec) { clear(spec.NodeSelector) })
	defaults := []objects.DaemonSetOption{anywhere, objects.Requesting(resource.MustParse("100m"))}
	return objects.DaemonSet(name, "", append(defaults, options...)...)
}

// BoundByFleet has the fleet, and not kube-scheduler, bind a DaemonSet's pods.
func BoundByFleet() objects.DaemonSetOption {
	return objects.Spec(func(spec *corev1.PodSpec) { spec.SchedulerName = fleet.SchedulerName })
}

// LongestMinReady returns the largest minReadySeconds of the DaemonSets.
func LongestMinReady(daemonSets []*appsv1.DaemonSet) (longest time.Duration) {
	for _, ds := range daemonSets {
		longest = max(longest, time.Duration(ds.Spec.MinReadySeconds)*time.Second)
	}
	return longest
}

// AdaptDaemonSet returns a copy of a DaemonSet whose pods run only on simulated nodes, and have the labels that the census needs.
func (c *Cluster) AdaptDaemonSet(given *appsv1.DaemonSet, options ...objects.DaemonSetOption) *appsv1.DaemonSet {
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: given.Name}, Spec: *given.Spec.DeepCopy()}
	ds.Labels = labels.Merge(given.Labels, labels.Set{objects.FleetLabel: c.Name})
	template := &ds.Spec.Template
	template.Labels = labels.Merge(template.Labels, labels.Set{objects.FleetLabel: c.Name, census.DaemonSetLabel: ds.Name, daemonset.TemplateLabel: "v1"})
	ds.Spec.Selector = cmp.Or(ds.Spec.Selector, &metav1.LabelSelector{})
	ds.Spec.Selector.MatchLabels = labels.Merge(ds.Spec.Selector.MatchLabels, labels.Set{census.DaemonSetLabel: ds.Name})
	template.Spec.NodeSelector = labels.Merge(template.Spec.NodeSelector, labels.Set{objects.PoolLabel: c.Name})
	for _, option := range options {
		option(ds)
	}
	if c.Existing { // A new node is tainted as not ready there, until the node lifecycle controller has seen it.
		for _, key := range []string{objects.FleetLabel, corev1.TaintNodeNotReady} {
			toleration := corev1.Toleration{Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}
			template.Spec.Tolerations = append(template.Spec.Tolerations, toleration)
		}
	}
	return ds
}

// EnsureDependencies creates the service account and priority class that a DaemonSet names, and dry-runs the DaemonSet and one of its pods.
func (d *Driver) EnsureDependencies(ctx context.Context, ds *appsv1.DaemonSet) error {
	template := &ds.Spec.Template
	spec := &template.Spec
	if err := d.ensureServiceAccount(ctx, cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")); err != nil {
		return err
	}
	if err := d.ensurePriorityClass(ctx, spec); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("providing the priority class %s: %w", spec.PriorityClassName, err)
	}
	if _, err := d.workloads.Create(ctx, ds, metav1.DryRunAll); err != nil {
		return err
	}
	// Admission looks priority classes up in a cache, which a new class takes a moment to reach.
	classUnknown := func(err error) bool { return strings.Contains(err.Error(), "no PriorityClass") }
	meta := metav1.ObjectMeta{GenerateName: "trial-", Labels: template.Labels, Annotations: template.Annotations}
	dryRun := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	return retry.OnError(wait.Backoff{Steps: 10, Duration: 10 * time.Millisecond, Factor: 2}, classUnknown, func() error {
		_, err := d.Client.CoreV1().Pods(d.Namespace).Create(ctx, &corev1.Pod{ObjectMeta: meta, Spec: *spec}, dryRun)
		return err
	})
}

// ensurePriorityClass makes a pod spec agree with the priority class that it names. A missing class is created with the spec's
// priority, and with the fleet's name as a prefix, since classes have no namespace.
func (d *Driver) ensurePriorityClass(ctx context.Context, spec *corev1.PodSpec) error {
	if spec.PriorityClassName == "" {
		return nil
	}
	classes := d.Client.SchedulingV1().PriorityClasses()
	class, err := classes.Get(ctx, spec.PriorityClassName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		spec.PriorityClassName = d.Name + "-" + spec.PriorityClassName
		_, err = classes.Create(ctx, &schedulingv1.PriorityClass{
			ObjectMeta: d.ownedMeta(spec.PriorityClassName), Value: *cmp.Or(spec.Priority, new(int32)), PreemptionPolicy: spec.PreemptionPolicy,
		}, metav1.CreateOptions{})
	} else if err == nil && spec.Priority != nil {
		spec.Priority, spec.PreemptionPolicy = &class.Value, class.PreemptionPolicy
	}
	return err
}

func (d *Driver) ownedMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: map[string]string{objects.FleetLabel: d.Name}}
}

func (d *Driver) ensureServiceAccount(ctx context.Context, name string) error {
	account := &corev1.ServiceAccount{ObjectMeta: d.ownedMeta(name)}
	_, err := d.Client.CoreV1().ServiceAccounts(d.Namespace).Create(ctx, account, metav1.CreateOptions{})
	if err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("providing the service account %s: %w", name, err)
	}
	return nil
}

// ApplyDaemonSet creates a DaemonSet, or updates its spec. The caller must not modify the DaemonSet afterwards.
func (d *Driver) ApplyDaemonSet(ctx context.Context, ds *appsv1.DaemonSet) (err error) {
	var before *appsv1.DaemonSet
	intended := *ds
	intended.Generation = 1
	d.WithCensus(func(c *census.Census) {
		if current := c.DaemonSets[ds.Name]; current != nil {
			before = &appsv1.DaemonSet{ObjectMeta: ds.ObjectMeta, Spec: current.Spec}
			intended.Generation = current.Generation + 1
			intended.Status = current.Status
		}
	})
	d.record(history.Event{Change: &history.Change{DaemonSet: &intended}})
	if before == nil {
		_, err = d.workloads.Create(ctx, ds)
	} else {
		_, err = d.workloads.Patch(ctx, before, ds)
	}
	if err != nil {
		return fmt.Errorf("writing the DaemonSet %s: %w", ds.Name, err)
	}
	return nil
}

// WithTemplate returns a copy of a DaemonSet, as it was first created, with the template of that name.
func WithTemplate(ds *appsv1.DaemonSet, name string) *appsv1.DaemonSet {
	ds = ds.DeepCopy()
	ds.Spec.Template.Labels[daemonset.TemplateLabel] = name
	// A controller that updates in place would not restart a pod for a new label alone.
	container := &ds.Spec.Template.Spec.Containers[0]
	container.Env = append(container.Env, corev1.EnvVar{Name: "ROLLCALL_TEMPLATE", Value: name})
	return ds
}

// UpdateTemplate gives a DaemonSet that exists the template of ds, and leaves the rest of its spec as it is.
func (d *Driver) UpdateTemplate(ctx context.Context, ds *appsv1.DaemonSet) error {
	updated := *ds
	d.WithCensus(func(c *census.Census) { updated.Spec = c.DaemonSets[ds.Name].Spec })
	updated.Spec.Template = ds.Spec.Template
	return d.ApplyDaemonSet(ctx, &updated)
}

// Waves holds the timing of a call of ApplyWaves.
type Waves struct {
	// Sent is the time at which each DaemonSet was sent, by name.
	Sent map[string]time.Time
	// End is the time at which the wait for the last wave ended, and Settled is false if that wait timed out.
	End     time.Time
	Settled bool
	// gaps are the intervals from the last change of a wave to the next wave. That time is rollcall's, not the subject's.
	gaps [][2]time.Time
}

// Elapsed returns the time from start to end, without the gaps between waves.
func (w *Waves) Elapsed(start, end time.Time) time.Duration {
	elapsed := end.Sub(start)
	for _, gap := range w.gaps {
		if gap[0].After(start) && gap[1].Before(end) {
			elapsed -= gap[1].Sub(gap[0])
		}
	}
	return elapsed
}

// ApplyWaves creates or updates the DaemonSets of each wave concurrently, and waits for them to settle before it sends the next
// wave. If that wait times out, it calls onStall and goes on. It returns ErrStalled if the last wave timed out.
func (d *Driver) ApplyWaves(ctx context.Context, waves [][]*appsv1.DaemonSet, timeout time.Duration, onStall func()) (_ *Waves, err error) {
	w := &Waves{Sent: map[string]time.Time{}}
	for _, wave := range waves {
		now := time.Now()
		if w.Settled {
			w.gaps = append(w.gaps, [2]time.Time{d.LastChange(), now})
		}
		for _, ds := range wave {
			w.Sent[ds.Name] = now
		}
		if err := ForEach(ctx, wave, d.ApplyDaemonSet); err != nil {
			return w, err
		}
		w.End, err = d.Await(ctx, timeout, d.Unsettled)
		w.Settled = err == nil
		if errors.Is(err, ErrStalled) {
			onStall()
		} else if err != nil {
			break
		}
	}
	return w, err
}

// GetDaemonSet reads a DaemonSet from the API server.
func (d *Driver) GetDaemonSet(ctx context.Context, name string) (*appsv1.DaemonSet, error) {
	object, err := d.workloads.Raw().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	return d.Mapping.Decode(object)
}

// DeleteDaemonSets deletes DaemonSets and their pods. It needs no garbage collector.
func (d *Driver) DeleteDaemonSets(ctx context.Context, names ...string) error {
	for _, name := range names {
		d.record(history.Event{Change: &history.Change{DaemonSet: &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}}, Gone: true}})
		background := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
		if err := d.workloads.Raw().Delete(ctx, name, background); err != nil {
			return fmt.Errorf("deleting the DaemonSet %s: %w", name, err)
		}
	}
	return d.DeletePods(ctx, func(p *census.Pod) bool { return p.Owner != nil && slices.Contains(names, p.Owner.Name) })
}

// DeleteAll deletes all DaemonSets, pods and revisions of the namespace, so that the next subject doesn't have to cache them.
func (d *Driver) DeleteAll(ctx context.Context) error {
	var names []string
	d.WithCensus(func(c *census.Census) {
		names = slices.DeleteFunc(slices.Collect(maps.Keys(c.DaemonSets)), func(name string) bool { return c.DaemonSets[name].Gone })
	})
	if err := d.DeleteDaemonSets(ctx, names...); err != nil {
		return err
	}
	// The subject may have been creating pods until it saw the deletions.
	if err := d.DeletePods(ctx, func(*census.Pod) bool { return true }); err != nil {
		return err
	}
	return d.Client.AppsV1().ControllerRevisions(d.Namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{})
}
