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
)

// Reason says why a pod doesn't fit, as kube-scheduler puts it in the pod's PodScheduled condition.
type Reason string

// The reasons that have no parameter.
const (
	NodeMissing          Reason = "node(s) not found"
	NodeUnschedulable    Reason = "node(s) were unschedulable"
	NodeAffinity         Reason = "node(s) didn't match Pod's node affinity/selector"
	PortTaken            Reason = "node(s) didn't have free ports for the requested pod ports"
	TooManyPods          Reason = "Too many pods"
	DiskTaken            Reason = "node(s) had no available disk"
	Spread               Reason = "node(s) didn't match pod topology spread constraints"
	SpreadLabelMissing   Reason = Spread + " (missing required label)"
	PodAffinity          Reason = "node(s) didn't match pod affinity rules"
	PodAntiAffinity      Reason = "node(s) didn't match pod anti-affinity rules"
	ExistingAntiAffinity Reason = "node(s) didn't satisfy existing pods anti-affinity rules"
)

// Insufficient is the reason for a node that has too little of a resource.
func Insufficient(name corev1.ResourceName) Reason {
	if name == corev1.ResourcePods {
		return TooManyPods
	}
	return Reason("Insufficient " + name)
}

// selectionReason applies the filters that look at the node alone. It is "" if the pod passes them.
func selectionReason(p *Pod, node *corev1.Node) Reason {
	if p.selection == nil {
		return ""
	}
	cordon := []corev1.Taint{{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule}}
	if node.Spec.Unschedulable && untolerated(cordon, p.tolerations) != nil {
		return NodeUnschedulable
	}
	if taint := untolerated(node.Spec.Taints, p.tolerations); taint != nil {
		return Reason(fmt.Sprintf("node(s) had untolerated taint {%s: %s}", taint.Key, taint.Value))
	}
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(p.selection).Match(node) // A term that can't be parsed matches nothing.
	if !matches {
		return NodeAffinity
	}
	return ""
}

func untolerated(taints []corev1.Taint, tolerations []corev1.Toleration) *corev1.Taint {
	forbids := func(t *corev1.Taint) bool { return t.Effect != corev1.TaintEffectPreferNoSchedule }
	taint, found := scheduling.FindMatchingUntoleratedTaint(klog.Logger{}, taints, tolerations, forbids, true)
	if !found {
		return nil
	}
	return &taint
}

// neighbourReason applies the filters that look at the other pods of the node. It is "" if the pod passes them.
func neighbourReason(p *Pod, node *corev1.Node, neighbours []*Pod) Reason {
	if slices.ContainsFunc(neighbours, func(other *Pod) bool { return anyPair(p.ports, other.ports, portsClash) }) {
		return PortTaken
	}
	if short := shortages(p, node, neighbours); len(short) > 0 {
		return Insufficient(short[0])
	}
	if slices.ContainsFunc(neighbours, func(other *Pod) bool { return anyPair(p.disks, other.disks, disksClash) }) {
		return DiskTaken
	}
	return ""
}

func anyPair[T any](these, those []T, holds func(a, b T) bool) bool {
	return slices.ContainsFunc(these, func(a T) bool { return slices.ContainsFunc(those, func(b T) bool { return holds(a, b) }) })
}

var onePod = resource.MustParse("1")

// amount is a quantity of a resource in the scheduler's unit: thousandths for CPU, and whole units for all else.
type amount struct {
	name  corev1.ResourceName
	value int64
}

// amounts has no zeroes. The number of pods comes first, and the rest by name.
type amounts []amount

func inUnits(name corev1.ResourceName, quantity resource.Quantity) int64 {
	if name == corev1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

func amountsOf(requests corev1.ResourceList) amounts {
	list := amounts{{corev1.ResourcePods, 1}}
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

func shortages(p *Pod, node *corev1.Node, neighbours []*Pod) (short []corev1.ResourceName) {
	for _, asked := range p.requests {
		free := inUnits(asked.name, node.Status.Allocatable[asked.name])
		for _, other := range neighbours {
			free -= other.requests.of(asked.name)
		}
		if asked.value > free {
			short = append(short, asked.name)
		}
	}
	return short
}

// Shortages names the resources of which a node that runs the neighbours has too little for a pod.
func Shortages(pod *corev1.Pod, node *corev1.Node, neighbours []*corev1.Pod) []corev1.ResourceName {
	others := make([]*Pod, len(neighbours))
	for i, other := range neighbours {
		others[i] = &Pod{requests: amountsOf(Requests(other))}
	}
	return shortages(&Pod{requests: amountsOf(Requests(pod))}, node, others)
}

const anyAddress = "0.0.0.0"

// hostPorts has those of the containers that run as long as the pod does. On the host's network every port is one.
func hostPorts(spec *corev1.PodSpec) (ports []corev1.ContainerPort) {
	add := func(c *corev1.Container) {
		for _, port := range c.Ports {
			if spec.HostNetwork {
				port.HostPort = port.ContainerPort
			}
			if port.HostPort > 0 {
				ports = append(ports, corev1.ContainerPort{HostPort: port.HostPort, HostIP: cmp.Or(port.HostIP, anyAddress), Protocol: cmp.Or(port.Protocol, corev1.ProtocolTCP)})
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

func portsClash(a, b corev1.ContainerPort) bool {
	return a.HostPort == b.HostPort && a.Protocol == b.Protocol && (a.HostIP == b.HostIP || a.HostIP == anyAddress || b.HostIP == anyAddress)
}

// disk is a block device that a pod names in its own volumes. Two pods of a node may use it only if both share it.
type disk struct {
	id     string
	shared bool
}

func disksOf(spec *corev1.PodSpec) (disks []disk) {
	for i := range spec.Volumes {
		switch v := &spec.Volumes[i]; {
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

func disksClash(a, b disk) bool { return a.id == b.id && (!a.shared || !b.shared) }
