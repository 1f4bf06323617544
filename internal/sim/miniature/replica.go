package miniature

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

const (
	// MaxOwnNodes is the most nodes that a Replica copies one by one. More are scaled down to it.
	MaxOwnNodes = 1000
	// plainNodes is the size of a Replica without a list of nodes.
	plainNodes = 10
)

// Replica is a copy of the user's cluster for a rehearsal. Unlike a Cluster it has the other pods, and it may run no daemon at all.
type Replica struct {
	*Workload
	// AsGiven has each of the DaemonSets under its own name, and before its rules were rewritten.
	AsGiven []*appsv1.DaemonSet
	Nodes   []ReplicaNode
	// ListedNodes counts the nodes in the user's list.
	ListedNodes int
}

// ReplicaNode is a node with its pods. Only one that has the name of the user's node keeps its transient conditions.
type ReplicaNode struct {
	Shape
	Pool string
	// Selected is true if the node that it is modelled on matches the selector.
	Selected bool
	Pods     []OtherPod
}

// ReadReplica reads the paths of --workload and --nodes-from, which may be "". With a size of 0, it copies the nodes as they are.
// Otherwise it scales them, and keeps at least one of each pool, and of each pool's nodes that match the selector.
func ReadReplica(workloadPath, nodesPath string, stdin io.Reader, size int, selector labels.Selector, out io.Writer) (_ *Replica, err error) {
	if workloadPath == stdinPath && nodesPath == stdinPath {
		return nil, errTwoStdins
	}
	r := &Replica{}
	if r.Workload, err = readWorkload(workloadPath, stdin, true); err != nil {
		return nil, err
	}
	for _, ds := range r.DaemonSets {
		r.AsGiven = append(r.AsGiven, ds.DeepCopy())
		r.AsGiven[len(r.AsGiven)-1].Name = r.Names[ds.Name]
	}
	r.rewriteNamespaceRules()
	resolvePriorities(r.DaemonSets, r.PriorityClasses)
	shapes := []Shape{{}}
	if nodesPath == "" {
		size = cmp.Or(size, plainNodes)
	} else if shapes, err = readNodes(nodesPath, stdin, out); err != nil {
		return nil, err
	} else if r.ListedNodes = len(shapes); size == 0 && len(shapes) > MaxOwnNodes {
		size = MaxOwnNodes
	}
	rewriteNodeNameRules(r.DaemonSets, shapes)
	matches := func(s Shape) bool { return selector.Matches(s.OwnLabels()) }
	c := classify(shapes, r.DaemonSets, func(s Shape) string { return fmt.Sprint(" ", s.pool(), " ", matches(s)) })
	if len(c.pending)+len(r.Pods) > 0 {
		r.Notes = append(r.Notes, unknownPriorityNotes(r.DaemonSets)...)
	}
	pods := r.podsByNode(shapes)
	if size > 0 {
		shapes = c.apportion(len(shapes), max(size, len(c.classes)))
	} else if err := checkNames(shapes); err != nil {
		return nil, usage.Errorf("%s: %w; with --nodes they get new names", displayName(nodesPath), err)
	}
	for i, shape := range shapes {
		node := ReplicaNode{Shape: shape, Pool: shape.pool(), Selected: matches(shape), Pods: pods[shape.Name]}
		if size > 0 {
			node.Name, node.Hostname, node.Transient, node.Down = fmt.Sprintf("node-%0*d", len(fmt.Sprint(len(shapes))), i+1), "", nil, false
		}
		r.Nodes = append(r.Nodes, node)
	}
	return r, nil
}

// rewriteNamespaceRules takes each other pod for a DaemonSet without rules, since the rules may match it too.
func (r *Replica) rewriteNamespaceRules() {
	all, namespaces := slices.Clone(r.DaemonSets), maps.Clone(r.Namespaces)
	for i, pod := range r.Pods {
		standIn := &appsv1.DaemonSet{}
		standIn.Name, standIn.Spec.Template.Labels = fmt.Sprint("pod/", i), pod.Labels
		all, namespaces[standIn.Name] = append(all, standIn), pod.Labels[originalNamespaceLabel]
	}
	rewriteNamespaceRules(all, namespaces)
}

// podsByNode groups the pods by the name of their node, and notes those whose node isn't among the shapes.
func (r *Replica) podsByNode(shapes []Shape) map[string][]OtherPod {
	byNode := map[string][]OtherPod{}
	for _, shape := range shapes {
		byNode[shape.Name] = nil
	}
	homeless := 0
	for _, pod := range r.Pods {
		if pods, listed := byNode[pod.Spec.NodeName]; listed {
			byNode[pod.Spec.NodeName] = append(pods, pod)
		} else {
			homeless++
		}
	}
	if homeless > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d of the workload's pods are left out, since their nodes aren't in --nodes-from", homeless))
	}
	return byNode
}

func checkNames(shapes []Shape) error {
	seen := map[string]bool{}
	for _, shape := range shapes {
		if len(validation.IsDNS1123Subdomain(shape.Name))+len(validation.IsValidLabelValue(shape.Hostname)) > 0 {
			return fmt.Errorf("the node %.80q has no valid name or host name", shape.Name)
		} else if seen[shape.Name] {
			return fmt.Errorf("two nodes are called %s", shape.Name)
		}
		seen[shape.Name] = true
	}
	return nil
}

// HostLabel returns the value of the node's label kubernetes.io/hostname.
func (s Shape) HostLabel() string { return cmp.Or(s.Hostname, labelValue(s.Name)) }

// FollowHostLabel makes a change to a node's label kubernetes.io/hostname reach the rules that were rewritten not to use it.
func FollowHostLabel(node *corev1.Node) {
	if host, has := node.Labels[corev1.LabelHostname]; !has {
		delete(node.Labels, originalHostLabel)
	} else if host != node.Labels[originalHostLabel] && host != labelValue(node.Name) {
		node.Labels[originalHostLabel] = host
	}
}

// OwnLabels returns the labels of the user's node, with the defaults of a simulated one.
func (s Shape) OwnLabels() labels.Set {
	return labels.Merge(s.node().Labels, labels.Set{corev1.LabelHostname: s.HostLabel()})
}

// poolLabels name a node's pool, with Karpenter, the large clouds and kOps, or by custom. The first that a node has counts.
var poolLabels = []string{
	"karpenter.sh/nodepool", "eks.amazonaws.com/nodegroup", "alpha.eksctl.io/nodegroup-name", "cloud.google.com/gke-nodepool",
	"kubernetes.azure.com/agentpool", "agentpool", "doks.digitalocean.com/node-pool", "kops.k8s.io/instancegroup", "pool", "nodepool", "node-pool",
}

// pool returns the name of the node's pool, or else its role, or else its instance type.
func (s Shape) pool() string {
	role := ""
	for _, key := range slices.Sorted(maps.Keys(s.Labels)) {
		if name, isRole := strings.CutPrefix(key, "node-role.kubernetes.io/"); isRole {
			role = cmp.Or(role, name)
		}
	}
	named := cmp.Or(lists.Map(poolLabels, func(key string) string { return s.Labels[key] })...)
	return cmp.Or(named, role, s.Labels[corev1.LabelInstanceTypeStable], "other")
}

// OwnTerms replaces, in a text about a DaemonSet's rules, the labels that stand in for a node's name with what the user wrote.
func OwnTerms(text string) string {
	return strings.NewReplacer(originalNameLabel, "metadata.name", originalHostLabel, corev1.LabelHostname).Replace(text)
}
