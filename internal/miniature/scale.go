package miniature

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/usage"
)

// Model is a cluster in miniature.
type Model struct {
	// Shapes has one for each node.
	Shapes []Shape
	// Notes say what fits nowhere, and where room had to be made.
	Notes []string
}

// node is a fleet node of the shape.
func (s Shape) node() *corev1.Node { return objects.Node("fleet-node", "fleet", "pool", s.On) }

// Scale gives n nodes the mix of the shapes, or plain ones if there are none. Each combination of DaemonSets that some
// shape has keeps at least one node, as far as n allows, so a rare kind of node doesn't vanish with its DaemonSet.
func Scale(shapes []Shape, sets []*appsv1.DaemonSet, n int) (Model, error) {
	var model Model
	given := len(shapes) > 0
	if !given {
		shapes = []Shape{{}}
	}
	classes, placed, enlarged := map[string][]Shape{}, map[string]bool{}, 0
	for _, shape := range shapes {
		node := shape.node()
		var names []string
		need := corev1.ResourceList{}
		for _, ds := range sets {
			if fit, _ := daemon.FitOf(&ds.Spec.Template.Spec, node); fit == daemon.Eligible {
				asked := daemon.Requests(&ds.Spec.Template.Spec)
				names, placed[ds.Name] = append(names, ds.Name), placed[ds.Name] || lack(asked, node) == ""
				// Twice, for a rollout with surge.
				need = daemon.Sum(need, asked, asked)
			}
		}
		if shape.makeRoom(node, need) {
			enlarged++
		}
		class := strings.Join(names, " ")
		classes[class] = append(classes[class], shape)
	}
	if given && enlarged > 0 {
		model.Notes = append(model.Notes, fmt.Sprintf("%d of the %d nodes were given more room, so that each can hold its daemon pods twice", enlarged, len(shapes)))
	}
	unplaced := slices.DeleteFunc(slices.Clone(sets), func(ds *appsv1.DaemonSet) bool { return placed[ds.Name] })
	var reasons []string
	for _, ds := range unplaced {
		reasons = append(reasons, whyNot(ds, shapes))
	}
	if len(unplaced) == len(sets) {
		return Model{}, usage.Errorf("the workload fits no node: %s; --nodes-from gives the nodes your labels, taints and sizes", strings.Join(reasons[:min(len(reasons), 3)], "; "))
	}
	for _, reason := range reasons {
		model.Notes = append(model.Notes, "fits no node as given: "+reason)
	}
	model.Shapes = apportion(classes, len(shapes), n)
	return model, nil
}

// lack names a resource of which a pod asks more than an empty node has.
func lack(asked corev1.ResourceList, node *corev1.Node) corev1.ResourceName {
	for _, name := range []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory} {
		if quantity := asked[name]; quantity.Cmp(node.Status.Allocatable[name]) > 0 {
			return name
		}
	}
	return ""
}

func whyNot(ds *appsv1.DaemonSet, shapes []Shape) string {
	var reason string
	best := daemon.Excluded + 1
	for _, shape := range shapes {
		if fit, why := daemon.FitOf(&ds.Spec.Template.Spec, shape.node()); fit < best {
			best, reason = fit, cmp.Or(why, "has too little "+string(lack(daemon.Requests(&ds.Spec.Template.Spec), shape.node())))
		}
	}
	return fmt.Sprintf("for %s, the nearest node %s", ds.Name, reason)
}

// makeRoom reports whether the shape had too little. The little extra is for the pods that scenarios add.
func (s *Shape) makeRoom(node *corev1.Node, need corev1.ResourceList) (enlarged bool) {
	for name, quantity := range daemon.Sum(need, corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("100m")}) {
		if quantity.Cmp(node.Status.Allocatable[name]) > 0 {
			s.Room, enlarged = daemon.Sum(s.Room), true
			s.Room[name] = quantity
		}
	}
	return enlarged
}

// apportion gives each class a node, and each further node to the class that is furthest below its share. Within a
// class it takes shapes at even steps, from an order that keeps like with like.
func apportion(classes map[string][]Shape, total, n int) []Shape {
	// Those with the most DaemonSets come first, in case that n is too small for all.
	names := slices.SortedFunc(maps.Keys(classes), func(a, b string) int {
		return cmp.Or(len(strings.Fields(b))-len(strings.Fields(a)), len(classes[b])-len(classes[a]), cmp.Compare(a, b))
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
