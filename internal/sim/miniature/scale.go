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
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Model is a cluster in miniature.
type Model struct {
	// Shapes has one for each node. There are more than were asked for, if it takes more to keep every kind of node.
	Shapes []Shape
	// Notes say what fits nowhere, and why there are more nodes.
	Notes []string
}

// node is a fleet node of the shape.
func (s Shape) node() *corev1.Node { return objects.Node("fleet-node", "fleet", "pool", s.On) }

// Scale gives n nodes the mix of the shapes, or plain ones if there are none. Nodes are of one kind if the same
// DaemonSets want them, the same pods fit there, and no rule of a pod's tells their zones or the like apart. Each kind
// keeps at least one node, even if that takes more than n, so a rare kind doesn't vanish with its DaemonSet. What a
// shape has allocatable is never changed.
func Scale(shapes []Shape, sets []*appsv1.DaemonSet, n int) (Model, error) {
	var model Model
	if len(shapes) == 0 {
		shapes = []Shape{{}}
	}
	shapes = slices.Clone(shapes)
	workload, requests := placement.NewWorkload(sets), map[string]corev1.ResourceList{}
	for _, ds := range sets {
		requests[ds.Name] = placement.TemplateRequests(ds)
	}
	domains := workload.DomainKeys()
	kinds, wanted := map[string][]Shape{}, map[string]int{}
	// fitting has the DaemonSets that some node wants and is large enough for, and pending the reasons of those that wait.
	fitting, pending, runs := map[string]bool{}, map[string]placement.Reason{}, false
	for i := range shapes {
		node := shapes[i].node()
		eligible := slices.DeleteFunc(slices.Clone(sets), func(ds *appsv1.DaemonSet) bool {
			fit, _ := daemonset.FitOf(&ds.Spec.Template.Spec, node)
			return fit != daemonset.Eligible
		})
		var asked []corev1.ResourceList
		for _, ds := range eligible {
			asked = append(asked, requests[ds.Name])
		}
		shapes[i].fillRoom(node, daemonset.Sum(asked...))
		node = shapes[i].node()
		forecast := workload.Predict([]*corev1.Node{node})
		for _, ds := range eligible {
			fitting[ds.Name] = fitting[ds.Name] || lack(requests[ds.Name], node) == ""
		}
		maps.Copy(pending, forecast.Pending[node.Name])
		runs = runs || len(forecast.Pending[node.Name]) < len(eligible)
		kind := kindOf(forecast, node.Name, eligible)
		for _, key := range domains {
			kind += fmt.Sprintf(" %s=%s", key, node.Labels[key])
		}
		kinds[kind], wanted[kind] = append(kinds[kind], shapes[i]), len(eligible)
	}
	var reasons []string
	for _, ds := range sets {
		if !fitting[ds.Name] {
			reasons = append(reasons, whyNot(ds, shapes))
		} else if !runs {
			reasons = append(reasons, fmt.Sprintf("every pod of %s stays Pending: %s", ds.Name, pending[ds.Name]))
		}
	}
	if !runs {
		return Model{}, usage.Errorf("the workload fits no node: %s; --nodes-from gives the nodes your labels, taints and sizes", strings.Join(reasons[:min(len(reasons), 3)], "; "))
	}
	for _, reason := range reasons {
		model.Notes = append(model.Notes, "fits no node as given: "+reason)
	}
	if len(pending) > 0 {
		model.Notes = append(model.Notes, unknownPriorities(sets)...)
	}
	if len(kinds) > n {
		model.Notes = append(model.Notes, fmt.Sprintf("the cluster has %d nodes instead of %d, one for each combination of DaemonSets that your nodes have", len(kinds), n))
	}
	model.Shapes = apportion(kinds, wanted, len(shapes), max(n, len(kinds)))
	return model, nil
}

// kindOf names the DaemonSets that want a node, each with what keeps its pod, or a surge's second pod, Pending there.
func kindOf(forecast *placement.Forecast, node string, eligible []*appsv1.DaemonSet) string {
	var parts []string
	for _, ds := range eligible {
		part := ds.Name
		if reason := forecast.Pending[node][ds.Name]; reason != "" {
			part += ":" + string(reason)
		} else if daemonset.Surges(ds) && forecast.Surge(ds.Name, node) != "" {
			part += ":no surge"
		}
		parts = append(parts, part)
	}
	return strings.Join(parts, " ")
}

// lack names a resource of which a pod asks more than an empty node has.
func lack(asked corev1.ResourceList, node *corev1.Node) corev1.ResourceName {
	for _, name := range slices.Sorted(maps.Keys(asked)) {
		if quantity := asked[name]; quantity.Cmp(node.Status.Allocatable[name]) > 0 {
			return name
		}
	}
	return ""
}

func whyNot(ds *appsv1.DaemonSet, shapes []Shape) string {
	var reason string
	best := daemonset.Excluded + 1
	for _, shape := range shapes {
		node := shape.node()
		if fit, why := daemonset.FitOf(&ds.Spec.Template.Spec, node); fit < best {
			short := lack(placement.TemplateRequests(ds), node)
			best, reason = fit, cmp.Or(why, fmt.Sprintf("has too little %s, so the pod stays Pending: %s", short, placement.Insufficient(short)))
		}
	}
	return fmt.Sprintf("for %s, the nearest node %s", ds.Name, reason)
}

// fillRoom gives a shape enough of what the user hasn't said how much it has, so that no pod is Pending for a size
// that rollcall made up. Every real node has the standard resources, so a list without one of them was cut down.
// A node that lists its resources, and not a device, lacks the device.
func (s *Shape) fillRoom(node *corev1.Node, asked corev1.ResourceList) {
	standard := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods, corev1.ResourceEphemeralStorage}
	need := daemonset.Sum(asked, asked) // Twice, for a rollout with surge.
	given := s.Room
	for name, quantity := range need {
		_, stated := given[name]
		if !stated && (len(given) == 0 || slices.Contains(standard, name)) && quantity.Cmp(node.Status.Allocatable[name]) > 0 {
			s.Room = daemonset.Sum(s.Room, corev1.ResourceList{name: quantity})
		}
	}
}

// apportion gives each class a node, and each further node to the class that is furthest below its share. Within a
// class it takes shapes at even steps, from an order that keeps like with like.
func apportion(classes map[string][]Shape, daemonSets map[string]int, total, n int) []Shape {
	// Those with the most DaemonSets come first.
	names := slices.SortedFunc(maps.Keys(classes), func(a, b string) int {
		return cmp.Or(daemonSets[b]-daemonSets[a], len(classes[b])-len(classes[a]), cmp.Compare(a, b))
	})
	seats := map[string]int{}
	for i := range n {
		next := names[min(i, len(names)-1)]
		if i >= len(names) {
			next = slices.MaxFunc(names, func(a, b string) int {
				return (len(classes[a])*n - seats[a]*total) - (len(classes[b])*n - seats[b]*total)
			})
		}
		seats[next]++
	}
	var shapes []Shape
	for _, name := range names {
		members := sorted(classes[name])
		for i := range seats[name] {
			shapes = append(shapes, members[(2*i+1)*len(members)/(2*seats[name])])
		}
	}
	return shapes
}

func sorted(shapes []Shape) []Shape {
	byText := map[string][]Shape{}
	for _, shape := range shapes {
		text := fmt.Sprint(shape.Taints, shape.Room.Cpu(), shape.Room.Memory(), shape.Labels)
		byText[text] = append(byText[text], shape)
	}
	shapes = nil
	for _, text := range slices.Sorted(maps.Keys(byText)) {
		shapes = append(shapes, byText[text]...)
	}
	return shapes
}
