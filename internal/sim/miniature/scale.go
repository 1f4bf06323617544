package miniature

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Model is the user's mix of nodes at one size.
type Model struct {
	// Shapes has an entry for each node. There are more than requested if that is needed to keep every class of node.
	Shapes []Shape
	// Notes say which DaemonSets fit no node, and why there are more nodes than requested.
	Notes []string
}

func (s Shape) node() *corev1.Node { return objects.Node("fleet-node", "fleet", "pool", s.ApplyTo) }

// scale returns n nodes with the same mix as the shapes, or default nodes if there are no shapes. Each class of node keeps at least
// one node, even if that takes more than n, so that a rare class doesn't vanish along with its DaemonSet. The allocatable
// resources that a shape lists never change.
func scale(shapes []Shape, daemonSets []*appsv1.DaemonSet, n int) (model Model, _ error) {
	shapes = slices.Clone(shapes)
	if len(shapes) == 0 {
		shapes = []Shape{{}}
	}
	c := classify(shapes, daemonSets, func(Shape) string { return "" })
	var reasons []string
	for _, ds := range daemonSets {
		if !c.fits[ds.Name] {
			reasons = append(reasons, explainNoFit(ds, shapes))
		} else if !c.anyPodRuns {
			reasons = append(reasons, fmt.Sprintf("every pod of %s stays Pending: %s", ds.Name, c.pending[ds.Name]))
		}
	}
	if !c.anyPodRuns {
		why := strings.Join(reasons[:min(len(reasons), 3)], "; ")
		return model, usage.Errorf("the workload fits no node: %s; --nodes-from gives the nodes your labels, taints and sizes", why)
	}
	model.Notes = lists.Map(reasons, func(reason string) string { return "fits no node as given: " + reason })
	if len(c.pending) > 0 {
		model.Notes = append(model.Notes, unknownPriorityNotes(daemonSets)...)
	}
	if len(c.classes) > n {
		const format = "the cluster has %d nodes instead of %d, one for each combination of DaemonSets that your nodes have"
		model.Notes = append(model.Notes, fmt.Sprintf(format, len(c.classes), n))
	}
	model.Shapes = c.apportion(len(shapes), max(n, len(c.classes)))
	return model, nil
}

// classification groups shapes into classes. Nodes are in the same class if they are eligible for the same DaemonSets, the same
// pods fit on them, and they are in the same domain of every topology key that a required rule uses.
type classification struct {
	// classes holds the shapes of each class, and eligible the number of DaemonSets that the class is eligible for.
	classes  map[string][]Shape
	eligible map[string]int
	// fits marks the DaemonSets for which some node is eligible and large enough. pending holds a reason for each with Pending pods.
	fits       map[string]bool
	pending    map[string]placement.Reason
	anyPodRuns bool
}

// classify simulates scheduling on each shape alone. It first fills in the allocatable resources that the shape doesn't list.
// Shapes for which distinction differs are in different classes too.
func classify(shapes []Shape, daemonSets []*appsv1.DaemonSet, distinction func(Shape) string) classification {
	c := classification{classes: map[string][]Shape{}, eligible: map[string]int{}, fits: map[string]bool{}, pending: map[string]placement.Reason{}}
	workload := placement.NewWorkload(daemonSets)
	topologyKeys := workload.DomainKeys()
	requests := map[string]corev1.ResourceList{}
	for _, ds := range daemonSets {
		requests[ds.Name] = placement.TemplateRequests(ds)
	}
	for i := range shapes {
		node := shapes[i].node()
		var eligible []*appsv1.DaemonSet
		var total corev1.ResourceList
		for _, ds := range daemonSets {
			if fit, _ := daemonset.FitOf(&ds.Spec.Template.Spec, node); fit == daemonset.Eligible {
				eligible = append(eligible, ds)
				total = daemonset.SumResources(total, requests[ds.Name])
			}
		}
		shapes[i].fillAllocatable(node, total)
		node = shapes[i].node()
		forecast := workload.Predict([]*corev1.Node{node})
		for _, ds := range eligible {
			c.fits[ds.Name] = c.fits[ds.Name] || len(placement.InsufficientResources(requests[ds.Name], node, nil)) == 0
		}
		maps.Copy(c.pending, forecast.Pending[node.Name])
		c.anyPodRuns = c.anyPodRuns || len(forecast.Pending[node.Name]) < len(eligible)
		class := className(forecast, node.Name, eligible) + distinction(shapes[i])
		for _, key := range topologyKeys {
			class += fmt.Sprintf(" %s=%s", key, node.Labels[key])
		}
		c.classes[class] = append(c.classes[class], shapes[i])
		c.eligible[class] = len(eligible)
	}
	return c
}

// className lists the DaemonSets that a node is eligible for, each with the reason why its pod or its surge pod stays Pending there.
func className(forecast *placement.Forecast, node string, eligible []*appsv1.DaemonSet) string {
	return strings.Join(lists.Map(eligible, func(ds *appsv1.DaemonSet) string {
		if reason := forecast.Pending[node][ds.Name]; reason != "" {
			return ds.Name + ":" + string(reason)
		} else if daemonset.Surges(ds) && forecast.SurgeReason(ds.Name, node) != "" {
			return ds.Name + ":no surge"
		}
		return ds.Name
	}), " ")
}

// explainNoFit says why a DaemonSet doesn't fit the shape that comes closest.
func explainNoFit(ds *appsv1.DaemonSet, shapes []Shape) string {
	var reason string
	best := daemonset.Excluded + 1
	for _, shape := range shapes {
		node := shape.node()
		if fit, why := daemonset.FitOf(&ds.Spec.Template.Spec, node); fit < best {
			best = fit
			missing := cmp.Or(placement.InsufficientResources(placement.TemplateRequests(ds), node, nil)...)
			reason = cmp.Or(why, fmt.Sprintf("has too little %s, so the pod stays Pending: %s", missing, placement.Insufficient(missing)))
		}
	}
	return fmt.Sprintf("for %s, the nearest node %s", ds.Name, reason)
}

// fillAllocatable gives a shape enough of each resource that the user didn't specify, so that no pod is Pending because of
// rollcall's defaults. Every real node has the standard resources, so a list without one of them is incomplete. But a node that
// lists resources and omits a device doesn't have that device.
func (s *Shape) fillAllocatable(node *corev1.Node, requests corev1.ResourceList) {
	standard := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage}
	given := s.Allocatable
	for name, needed := range daemonset.SumResources(requests, requests) { // Twice, for a rollout with maxSurge.
		_, listed := given[name]
		if !listed && (len(given) == 0 || slices.Contains(standard, name)) && needed.Cmp(node.Status.Allocatable[name]) > 0 {
			s.Allocatable = daemonset.SumResources(s.Allocatable, corev1.ResourceList{name: needed})
		}
	}
}

// apportion selects n of the total shapes. Each class gets one node, and each further node goes to the class that is furthest below
// its share. Within a class, it sorts the shapes so that similar ones are adjacent, and samples them at even intervals.
func (c classification) apportion(total, n int) (shapes []Shape) {
	// The classes with the most DaemonSets come first.
	names := slices.SortedFunc(maps.Keys(c.classes), func(a, b string) int {
		return cmp.Or(c.eligible[b]-c.eligible[a], len(c.classes[b])-len(c.classes[a]), cmp.Compare(a, b))
	})
	extra := map[string]int{}
	deficit := func(class string) int { return len(c.classes[class])*n - (1+extra[class])*total }
	for range n - len(names) {
		extra[slices.MaxFunc(names, func(a, b string) int { return deficit(a) - deficit(b) })]++
	}
	for _, name := range names {
		members := sortedShapes(c.classes[name])
		count := 1 + extra[name]
		for i := range count {
			shapes = append(shapes, members[(2*i+1)*len(members)/(2*count)])
		}
	}
	return shapes
}

func sortedShapes(shapes []Shape) (sorted []Shape) {
	byText := map[string][]Shape{}
	for _, shape := range shapes {
		text := fmt.Sprint(shape.Taints, shape.Allocatable.Cpu(), shape.Allocatable.Memory(), shape.Labels)
		byText[text] = append(byText[text], shape)
	}
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		sorted = append(sorted, byText[text]...)
	}
	return sorted
}
