package suites

import (
	"slices"
	"strings"

	"github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func placement() []spec {
	return []spec{{
		ID: "placement/one-pod-per-node", Level: core, Ground: daemonSetPage, Kubelets: 3,
		About:   about(onePodPerNode),
		Promise: "A new DaemonSet runs exactly one pod on each eligible node.",
		Run: func(t *test) {
			nodes := t.Nodes(3)
			ds := t.DaemonSet()
			ds.AwaitReady(nodes...)
			t.Settle()
			t.ExpectPods(3, "pods ever created", ds.Ever())
		},
	}, {
		ID: "placement/every-node-without-selector", Level: core, Ground: daemonSetPage, Phase: harness.Alone, Kubelets: 3, Needs: harness.WholeCluster,
		Promise: "With neither a nodeSelector nor an affinity, every node of the cluster gets a pod.",
		Run: func(t *test) {
			nodes := []string{t.Node(), t.Node(objects.Label(role, "gpu")), t.Node(objects.Unlabel(objects.PoolLabel))}
			ds := t.DaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = nil }))
			t.AwaitPods(len(nodes), "Ready pods, one on each node", func() harness.Pods { return ds.Pods().On(nodes...).Live().Ready() })
			// It would follow each barrier onto the sentinel's new node, and so never come to rest.
			ds.Delete(metav1.DeletePropagationBackground)
		},
	}, {
		ID: "placement/node-selector", Level: core, Ground: daemonSetPage, Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "Only the nodes that have every label of the nodeSelector get a pod.",
		Run: func(t *test) {
			both := t.Node(objects.Label(role, "gpu"), objects.Label(zone, "a"))
			t.Node(objects.Label(role, "gpu"))
			t.Node(objects.Label(role, "gpu"), objects.Label(zone, "b"))
			t.DaemonSet(objects.Selecting(role, "gpu"), objects.Selecting(zone, "a")).ExpectOnly(both)
		},
	}, {
		// The design of DaemonSets promises this. The API's reference advises against setting nodeName.
		ID: "placement/node-name", Level: extended, Ground: "kubernetes#14326", Kubelets: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A template that names a node runs on that node alone.",
		Run: func(t *test) {
			named := t.Nodes(3)[1]
			ds := t.DaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.NodeName = named }))
			ds.AwaitReady(named)
			t.CatchUp()
			t.ExpectPods(1, "pod so far", ds.Ever())
			t.Settle()
			t.ExpectPods(1, "pod ever created", ds.Ever())
		},
	}, {
		ID: "placement/cordoned-node", Level: core, Ground: daemonSetPage, Kubelets: 2,
		Promise: "A cordoned node gets a pod like any other.",
		Run: func(t *test) {
			nodes := []string{t.Node(), t.Node(objects.Cordon())}
			t.DaemonSet().AwaitReady(nodes...)
		},
	}, {
		ID: "placement/node-returns-under-same-name", Level: core, Ground: daemonSetPage,
		Promise: "A node that leaves and registers again under its old name gets a new pod.",
		Run: func(t *test) {
			nodes := t.Nodes(2)
			ds := t.DaemonSet()
			pods := ds.AwaitReady(nodes...)
			t.DeleteNode(nodes[0])
			t.DeleteWithin(pods[0], 0)
			t.Settle()
			t.AddNode(nodes[0])
			ds.AwaitReplacement(pods[0])
			t.ExpectUntouched(pods[1])
		},
	}, {
		ID: "placement/template-carried-whole", Level: core, Ground: "DaemonSetSpec.template", Kubelets: 1,
		Promise: "A pod has its template's labels, annotations, containers, volumes and other settings.",
		Run: func(t *test) {
			node := t.Node()
			ds := t.DaemonSet(richTemplate)
			pod, template := ds.AwaitReady(node)[0], ds.Object().Spec.Template
			for key, value := range template.Labels {
				t.Expect(pod.Labels).To(gomega.HaveKeyWithValue(key, value), "the pod lacks a label of its template")
			}
			for key, value := range template.Annotations {
				t.Expect(pod.Annotations).To(gomega.HaveKeyWithValue(key, value), "the pod lacks an annotation of its template")
			}
			t.Expect(pod.Spec.Tolerations).To(gomega.ContainElements(template.Spec.Tolerations), "the pod lacks a toleration of its template")
			// Admission may add to a pod, and on someone else's cluster it may treat the subject's otherwise than the trial's.
			if t.Guest() && includes(carried(pod.Spec), carried(template.Spec)) {
				return
			}
			t.Expect(carried(pod.Spec)).To(gomega.BeComparableTo(carried(ds.TrialPod().Spec)), "the pod's spec differs from its template's")
		},
	}, {
		ID: "placement/long-name", Level: advisory, Ground: daemonSetPage, Kubelets: 1,
		Promise: "A DaemonSet whose name has 250 characters, which the API accepts, gets its pods.",
		Run: func(t *test) {
			node := t.Node()
			t.DaemonSet(objects.Name(strings.Repeat("long.", 49) + "names")).AwaitReady(node)
		},
	}, {
		ID: "placement/unready-node", Level: core, Ground: daemonSetPage, Needs: harness.NoNodeControllers,
		Promise: "A node that reports that it is not Ready gets a pod, as long as no taint keeps it off.",
		Run: func(t *test) {
			node := t.Node()
			t.Report(node, corev1.ConditionFalse, "the network plug-in is not ready")
			t.CatchUp()
			awaitCreated(t, t.DaemonSet(), node)
		},
	}, {
		ID: "placement/runtime-class", Level: observed, Ground: "kubernetes#111590", Behaviours: []string{"ignores", "honours"}, Needs: harness.ClusterObjects,
		Promise: "A node that the template's RuntimeClass rules out gets either no pod, or one that never runs.",
		Run: func(t *test) {
			fitting, ruledOut := t.Node(objects.Label(role, "sandbox")), t.Node()
			class := t.RuntimeClass(role, "sandbox")
			t.CatchUp()
			ds := t.DaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.RuntimeClassName = &class }))
			t.AwaitPods(1, "Ready pod on the node that fits", func() harness.Pods { return ds.Pods().On(fitting).Ready() })
			t.Settle()
			t.ExpectPods(0, "running pods on the other node", ds.Ever().On(ruledOut).Running())
			t.Choose(len(ds.Ever().On(ruledOut)) > 0, "ignores", "honours")
			ds.Delete(metav1.DeletePropagationBackground) // The closing status would be judged by the template alone.
		},
	}}
}

func richTemplate(ds *appsv1.DaemonSet) {
	template := &ds.Spec.Template
	metav1.SetMetaDataLabel(&template.ObjectMeta, "tier", "node")
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, "rollcall.test/note", "carried over")
	agent := &template.Spec.Containers[0]
	agent.Ports = []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9100}}
	agent.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("8Mi")}
	agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{Name: "state", MountPath: "/state"})
	template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: "state", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
	template.Spec.Tolerations = []corev1.Toleration{{Key: dedicated, Operator: corev1.TolerationOpExists}}
	template.Spec.TerminationGracePeriodSeconds = new(int64(17))
	// No user or group is named, since OpenShift gives each namespace a range of its own, and refuses others.
	template.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch)}
	template.Spec.HostAliases = []corev1.HostAlias{{IP: "127.0.0.2", Hostnames: []string{"peer"}}}
	template.Spec.DNSPolicy = corev1.DNSDefault
}

// carried leaves out what the controller, the scheduler and admission are meant to fill in.
func carried(spec corev1.PodSpec) corev1.PodSpec {
	spec.NodeName, spec.Affinity, spec.Tolerations = "", nil, nil
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = "", ""
	spec.Priority, spec.PreemptionPolicy, spec.EnableServiceLinks = nil, nil, nil
	return spec
}

// includes reports whether a pod's spec has all that a template sets. Its further containers and volumes may stand anywhere.
func includes(pod, template corev1.PodSpec) bool {
	pod.Containers = slices.DeleteFunc(slices.Clone(pod.Containers), func(c corev1.Container) bool {
		return !slices.ContainsFunc(template.Containers, func(own corev1.Container) bool { return own.Name == c.Name })
	})
	pod.Volumes = slices.DeleteFunc(slices.Clone(pod.Volumes), func(v corev1.Volume) bool {
		return !slices.ContainsFunc(template.Volumes, func(own corev1.Volume) bool { return own.Name == v.Name })
	})
	return equality.Semantic.DeepDerivative(template, pod)
}
