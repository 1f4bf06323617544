package placement

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	scheduling "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"k8s.io/klog/v2"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// Reason says why a pod doesn't fit, in the words that kube-scheduler writes to the PodScheduled condition.
type Reason string

// The reasons that have no parameter.
const (
	NodeMissing                Reason = "node(s) not found"
	reasonCordoned             Reason = "node(s) were unschedulable"
	reasonNodeAffinity         Reason = "node(s) didn't match Pod's node affinity/selector"
	reasonHostPort             Reason = "node(s) didn't have free ports for the requested pod ports"
	TooManyPods                Reason = "Too many pods"
	reasonDisk                 Reason = "node(s) had no available disk"
	reasonSpread               Reason = "node(s) didn't match pod topology spread constraints"
	reasonSpreadLabel          Reason = reasonSpread + " (missing required label)"
	reasonPodAffinity          Reason = "node(s) didn't match pod affinity rules"
	reasonPodAntiAffinity      Reason = "node(s) didn't match pod anti-affinity rules"
	reasonExistingAntiAffinity Reason = "node(s) didn't satisfy existing pods anti-affinity rules"
)

// Insufficient returns the reason for a node that has too little of a resource.
func Insufficient(name corev1.ResourceName) Reason {
	if name == corev1.ResourcePods {
		return TooManyPods
	}
	return Reason("Insufficient " + name)
}

// filterNode applies the filters that depend only on the node. It returns "" if the pod passes them.
func filterNode(p *Pod, node *corev1.Node) Reason {
	if p.selection == nil {
		return ""
	}
	tolerations := p.selection.Spec.Tolerations
	cordonTaints := []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	if node.Spec.Unschedulable && untolerated(cordonTaints, tolerations) != nil {
		return reasonCordoned
	}
	if taint := untolerated(node.Spec.Taints, tolerations); taint != nil {
		return Reason(fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value))
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(p.selection).Match(node) // A term that can't be parsed matches nothing.
	if !matches {
		return reasonNodeAffinity
	}
	return ""
}

func untolerated(taints []corev1.Taint, tolerations []corev1.Toleration) *corev1.Taint {
	forbids := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	if taint, found := scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations, forbids, true); found {
		return &taint
	}
	return nil
}

// filterNeighbours applies the filters that depend on the node's other pods. It returns "" if the pod passes them.
func filterNeighbours(p *Pod, node *corev1.Node, neighbours []*Pod) Reason {
	if slices.ContainsFunc(neighbours, func(other *Pod) bool { return anyPair(p.ports, other.ports, portsConflict) }) {
		return reasonHostPort
	}
	if insufficient := insufficientResources(p.requests, node, neighbours); len(insufficient) > 0 {
		return Insufficient(insufficient[0])
	}
	if slices.ContainsFunc(neighbours, func(other *Pod) bool { return anyPair(p.disks, other.disks, disksConflict) }) {
		return reasonDisk
	}
	return ""
}

func anyPair[T any](as, bs []T, conflict func(a, b T) bool) bool {
	return slices.ContainsFunc(as, func(a T) bool { return slices.ContainsFunc(bs, func(b T) bool { return conflict(a, b) }) })
}

var onePod = resource.MustParse("1")

// amount is a quantity of a resource in the scheduler's unit: thousandths for CPU, and whole units for all else.
type amount struct {
	name  corev1.ResourceName
	value int64
}

// amounts lists the nonzero requests of a pod: first the pod count, then the other resources by name.
type amounts []amount

func inUnits(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func amountsOf(requests corev1.ResourceList) amounts {
	list := amounts{{corev1.ResourcePods, inUnits(corev1.ResourcePods, requests[corev1.ResourcePods])}}
	for name, quantity := range requests {
		if name != corev1.ResourcePods && !quantity.IsZero() {
			list = append(list, amount{name, inUnits(name, quantity)})
		}
	}
	slices.SortFunc(list[1:], func(a, b amount) int { return cmp.Compare(a.name, b.name) })
	return list
}

func (list amounts) of(name corev1.ResourceName) int64 {
	for _, a := range list {
		if a.name == name {
			return a.value
		}
	}
	return 0
}

func insufficientResources(requests amounts, node *corev1.Node, neighbours []*Pod) (insufficient []corev1.ResourceName) {
	for _, request := range requests {
		free := inUnits(request.name, node.Status.Allocatable[request.name])
		for _, other := range neighbours {
			free -= other.requests.of(request.name)
		}
		if request.value > free {
			insufficient = append(insufficient, request.name)
		}
	}
	return insufficient
}

// InsufficientResources returns the resources of which a node has too little left for the requests, given the pods that run there.
func InsufficientResources(requests corev1.ResourceList, node *corev1.Node, neighbours []*corev1.Pod) []corev1.ResourceName {
	others := lists.Map(neighbours, func(other *corev1.Pod) *Pod { return &Pod{requests: amountsOf(Requests(other))} })
	return insufficientResources(amountsOf(requests), node, others)
}

const anyAddress = "0.0.0.0"

// hostPorts returns the host ports of a pod's containers and sidecars. With hostNetwork, every container port is a host port.
func hostPorts(spec *corev1.PodSpec) (ports []corev1.ContainerPort) {
	add := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort > 0 {
				port.HostIP = cmp.Or(port.HostIP, anyAddress)
				port.Protocol = cmp.Or(port.Protocol, corev1.ProtocolTCP)
				ports = append(ports, port)
			}
		}
	}
	for i := range spec.InitContainers {
		if c := &spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range spec.Containers {
		add(&spec.Containers[i])
	}
	return ports
}

func portsConflict(a, b corev1.ContainerPort) bool {
	return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || a.HostIP == anyAddress || b.HostIP == anyAddress)
}

// disk is a block device in a pod's volumes. Two pods on a node can use the same disk only if it is shared for both.
type disk struct {
	id     string
	shared bool
}

func disksOf(spec *corev1.PodSpec) (disks []disk) {
	for i := range spec.Volumes {
		v := &spec.Volumes[i]
		switch {
		case v.GCEPersistentDisk != nil:
			disks = append(disks, disk{"gce " + v.GCEPersistentDisk.PDName, v.GCEPersistentDisk.ReadOnly})
		case v.AWSElasticBlockStore != nil:
			disks = append(disks, disk{"ebs " + v.AWSElasticBlockStore.VolumeID, false})
		case v.ISCSI != nil:
			disks = append(disks, disk{"iscsi " + v.ISCSI.IQN, v.ISCSI.ReadOnly})
		case v.RBD != nil:
			for _, monitor := range v.RBD.CephMonitors {
				disks = append(disks, disk{fmt.Sprintf("rbd %s %s %s", monitor, cmp.Or(v.RBD.RBDPool, "rbd"), v.RBD.RBDImage), v.RBD.ReadOnly})
			}
		}
	}
	return disks
}

func disksConflict(a, b disk) bool { return a.id == b.id && (!a.shared || !b.shared) }
