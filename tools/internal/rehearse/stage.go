package rehearse

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
)

const (
	historyName = "rehearsal"
	// stallTimeout is how long the controller and the scheduler may make no progress with work that is due.
	stallTimeout = testenv.ResponseTimeout
	// podAge is how long the first pods seem to have been Ready, so that none waits out its minReadySeconds.
	podAge = 48 * time.Hour
)

// stage is one attempt's copy of the user's cluster.
type stage struct {
	*job
	*testenv.Environment
	driver *bulk.Driver
	// nodes is the present state of each node that exists, by name. dead names those whose kubelet has stopped.
	nodes map[string]*corev1.Node
	dead  []string
	// daemonSets is the workload as it was first created, in the replica's order.
	daemonSets []*appsv1.DaemonSet
	forecast   *placement.Forecast
	// requests has the controller's requests, once the rehearsal has ended.
	requests []history.Event
}

func (s *stage) start(ctx context.Context, attempt *testenv.Attempt) (err error) {
	profile := s.target.Subject.Profile()
	build := controlplane.Config{NoControllerManager: profile.Mapping.Through == nil, Tuning: controlplane.Fast}
	if s.Environment, err = attempt.StartEnvironment(s.target, testenv.EnvironmentOptions{Progress: s.Progress, Build: build}); err != nil {
		return err
	}
	if err := s.StartFleet(ctx, s.FleetOptions()); err != nil {
		return err
	}
	if err := s.Install(ctx, profile, nil); err != nil {
		return err
	}
	if err := s.RestartSubject(ctx); err != nil {
		return err
	}
	if s.driver, err = s.BulkCluster().NewDriver(ctx, historyName); err != nil {
		return err
	}
	s.Defer(func() error {
		s.driver.Close()
		path, _ := s.run.Folder.History(historyName)
		return s.history().Save(path)
	})
	return nil
}

func (s *stage) history() *history.History {
	h := s.driver.History()
	if s.requests != nil {
		h.AddRequests(s.requests, s.Scope(s.driver.Namespace))
	}
	return h
}

// populate creates the nodes, the other pods and the daemons, as they were while every node was well. Then it lets the nodes fall ill.
func (s *stage) populate(ctx context.Context) error {
	s.nodes = map[string]*corev1.Node{}
	var nodes []*corev1.Node
	for _, given := range s.replica.Nodes {
		node := s.driver.NewNode(given.Name, given.ApplyTo, objects.Label(corev1.LabelHostname, given.HostLabel()), objects.Clock(-podAge))
		nodes, s.nodes[node.Name] = append(nodes, node), node
	}
	if err := s.driver.SetNodes(ctx, nodes); err != nil {
		return err
	}
	for _, given := range s.replica.DaemonSets {
		ds := s.driver.AdaptDaemonSet(given)
		if err := s.replica.ExplainRejection(ds.Name, s.driver.EnsureDependencies(ctx, ds)); err != nil {
			return err
		}
		s.daemonSets = append(s.daemonSets, ds)
	}
	occupants, err := s.runOtherPods(ctx)
	if err != nil {
		return err
	}
	// The scheduler backs off from a pod whose node it hasn't seen yet.
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	s.forecast = placement.NewWorkload(s.daemonSets).Predict(nodes, occupants...)
	if _, err := s.driver.ApplyWaves(ctx, s.forecast.Waves(), s.timeout(), func() {}); err != nil {
		return s.explainStall(err, "does not converge")
	}
	return s.addTransientConditions(ctx)
}

func (s *stage) runOtherPods(ctx context.Context) ([]*corev1.Pod, error) {
	var pods []miniature.OtherPod
	classes := map[string]string{}
	for _, node := range s.replica.Nodes {
		for _, given := range node.Pods {
			pod := given.DeepCopy()
			pod.Namespace, pod.Name, pod.Spec.NodeName = "", fmt.Sprint("rollcall-other-", len(pods)), node.Name
			if err := s.givePriority(ctx, &pod.Spec, classes); err != nil {
				return nil, fmt.Errorf("%s: providing the pod's priority: %w", given.Location, err)
			}
			pods = append(pods, miniature.OtherPod{Pod: pod, Location: given.Location})
		}
	}
	err := bulk.ForEach(ctx, pods, func(ctx context.Context, pod miniature.OtherPod) error {
		err := s.driver.CreatePod(ctx, pod.Pod)
		if workload.IsRejected(err) {
			return usage.Errorf("%s: the API server rejects the pod: %w", pod.Location, err)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	created := lists.Map(pods, func(pod miniature.OtherPod) *corev1.Pod { return pod.Pod })
	started := func(p *census.Pod) bool { return !p.Ready.IsZero() || daemonset.Finished(p.Pod) }
	if _, err := s.driver.Await(ctx, stallTimeout, bulk.PodsRemaining(created, started)); err != nil {
		return nil, fmt.Errorf("starting the workload's pods: %w", err)
	}
	return created, nil
}

// givePriority has a pod name a class with its priority. classes has the classes that were made so far, by value.
func (s *stage) givePriority(ctx context.Context, spec *corev1.PodSpec, classes map[string]string) error {
	priority := spec.Priority
	if class := s.replica.PriorityClasses[spec.PriorityClassName]; priority == nil && class != nil {
		priority = &class.Value
	}
	spec.Priority = nil
	switch {
	case strings.HasPrefix(spec.PriorityClassName, "system-"):
	case priority == nil || *priority == 0:
		spec.PriorityClassName = ""
	default:
		value := strconv.Itoa(int(*priority))
		if classes[value] == "" {
			probe := s.driver.AdaptDaemonSet(bulk.NewDaemonSet("rollcall-probe"), objects.Spec(func(spec *corev1.PodSpec) {
				spec.PriorityClassName, spec.Priority = "priority-"+value, priority
			}))
			if err := s.driver.EnsureDependencies(ctx, probe); err != nil {
				return err
			}
			classes[value] = probe.Spec.Template.Spec.PriorityClassName
		}
		spec.PriorityClassName = classes[value]
	}
	return nil
}

// addTransientConditions gives the user's nodes their taints of being cordoned, under pressure or down.
func (s *stage) addTransientConditions(ctx context.Context) error {
	var down []string
	var tainted []*corev1.Node
	for _, given := range s.replica.Nodes {
		if given.Down {
			down = append(down, given.Name)
		}
		if len(given.Transient) > 0 {
			tainted = append(tainted, objects.Changed(s.nodes[given.Name], lists.Map(given.Transient, withTaint)...))
		}
	}
	if len(down)+len(tainted) == 0 {
		return nil
	}
	if err := s.updateNodes(ctx, tainted); err != nil {
		return err
	}
	return s.killNodes(ctx, down)
}

func (s *stage) updateNodes(ctx context.Context, nodes []*corev1.Node) error {
	for _, node := range nodes {
		s.nodes[node.Name] = node
	}
	return bulk.ForEach(ctx, nodes, s.driver.ApplyNode)
}

// killNodes stops the kubelets of nodes, does what the node lifecycle controller does then, and lets the cluster settle.
func (s *stage) killNodes(ctx context.Context, names []string) error {
	s.dead = append(s.dead, names...)
	unreachable := func(name string) *corev1.Node {
		if slices.ContainsFunc(s.nodes[name].Spec.Taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeNotReady }) {
			return objects.Changed(s.nodes[name], objects.StopKubelet())
		}
		return objects.Changed(s.nodes[name], objects.Untaint(corev1.TaintNodeUnreachable), objects.Unreachable())
	}
	if err := s.updateNodes(ctx, lists.Map(names, unreachable)); err != nil {
		return err
	}
	if err := s.catchUp(ctx); err != nil { // A kubelet that hasn't stopped yet would make the pods Ready again.
		return err
	}
	pods := s.driver.ExistingPods(func(p *census.Pod) bool { return p.Owner != nil && slices.Contains(names, p.Spec.NodeName) })
	if err := bulk.ForEach(ctx, pods, s.driver.MarkPodNotReady); err != nil {
		return err
	}
	if _, err := s.driver.Await(ctx, stallTimeout, bulk.PodsRemaining(pods, func(p *census.Pod) bool { return !p.LiveAndReady() })); err != nil {
		return fmt.Errorf("marking the pods of dead nodes: %w", err)
	}
	return s.settle(ctx)
}
