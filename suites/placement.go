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
		ID: "placement/one-pod-per-node", Level: core, Source: daemonSetPage, RealNodes: 3,
		About:   about(onePodPerNode),
		Promise: "A new DaemonSet runs exactly one pod on each eligible node.",
		Run: func(t *test) {
			ds, _, _ := setUpReadyPods(t, 3)
			expectPodCountAfterResync(t, 3, "pods ever created", ds.PodsEverSeen)
		},
	}, {
		ID: "placement/every-node-without-selector", Level: core, Source: daemonSetPage,
		Phase: harness.Serial, RealNodes: 3, Needs: harness.WholeCluster,
		Promise: "With neither a nodeSelector nor an affinity, every node of the cluster gets a pod.",
		Run: func(t *test) {
			nodes := []string{t.CreateNode(), t.CreateNode(gpuLabel), t.CreateNode(objects.Unlabel(objects.PoolLabel))}
			ds := t.CreateDaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = nil }))
			t.WaitForPodCount(len(nodes), "Ready pods, one on each node", func() podList { return ds.Pods().On(nodes...).Live().Ready() })
			// The DaemonSet would get a pod on the new sentinel node of every barrier, and so never become stable.
			ds.Delete(metav1.DeletePropagationBackground)
		},
	}, {
		ID: "placement/node-selector", Level: core, Source: daemonSetPage, RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "Only the nodes that have every label of the nodeSelector get a pod.",
		Run: func(t *test) {
			both := t.CreateNode(gpuLabel, objects.Label(zone, "a"))
			t.CreateNode(gpuLabel)
			t.CreateNode(gpuLabel, objects.Label(zone, "b"))
			expectPodsOnlyOn(t, t.CreateDaemonSet(selectGPU, objects.Selecting(zone, "a")), both)
		},
	}, {
		// Only the design proposal for DaemonSets promises this. The API reference advises against setting nodeName.
		ID: "placement/node-name", Level: extended, Source: "kubernetes#14326", RealNodes: 3,
		About:   about(eligibleNodesOnly),
		Promise: "A template that names a node runs on that node alone.",
		Run: func(t *test) {
			named := t.CreateNodes(3)[1]
			ds := t.CreateDaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.NodeName = named }))
			// A subject that overlooks the name replaces pods without end, and every wait would last its longest.
			waitForAnyPod(t, "a pod", ds.PodsEverSeen)
			t.WaitForSubjectCacheSync()
			t.ExpectPodCount(1, "pod so far", ds.PodsEverSeen())
			ds.WaitForReadyPods(named)
			expectPodCountAfterResync(t, 1, "pod ever created", ds.PodsEverSeen)
		},
	}, {
		ID: "placement/cordoned-node", Level: core, Source: daemonSetPage, RealNodes: 2,
		Promise: "A cordoned node gets a pod like any other.",
		Run: func(t *test) {
			nodes := []string{t.CreateNode(), t.CreateNode(objects.Cordon())}
			t.CreateDaemonSet().WaitForReadyPods(nodes...)
		},
	}, {
		ID: "placement/node-returns-under-same-name", Level: core, Source: daemonSetPage,
		Promise: "A node that leaves and registers again under its old name gets a new pod.",
		Run: func(t *test) {
			ds, nodes, pods := setUpReadyPods(t, 2)
			t.DeleteNode(nodes[0])
			t.DeletePod(pods[0], noGracePeriod)
			t.ResyncUntilStable()
			t.CreateNamedNode(nodes[0])
			ds.WaitForReplacement(pods[0])
			t.ExpectNotDeleted(pods[1])
		},
	}, {
		ID: "placement/template-carried-whole", Level: core, Source: "DaemonSetSpec.template", RealNodes: 1,
		Promise: "A pod has its template's labels, annotations, containers, volumes and other settings.",
		Run: func(t *test) {
			ds, _, pods := setUpReadyPods(t, 1, withRichTemplate)
			pod, template := pods[0], ds.Object().Spec.Template
			for key, value := range template.Labels {
				t.Expect(pod.Labels).To(gomega.HaveKeyWithValue(key, value), "the pod lacks a label of its template")
			}
			for key, value := range template.Annotations {
				t.Expect(pod.Annotations).To(gomega.HaveKeyWithValue(key, value), "the pod lacks an annotation of its template")
			}
			t.Expect(pod.Spec.Tolerations).To(gomega.ContainElements(template.Spec.Tolerations), "the pod lacks a toleration of its template")
			got := templateFields(pod.Spec)
			// Admission may add to a pod, and an existing cluster may treat the subject's pod differently from the dry run's.
			if t.OnExistingCluster() && includesTemplate(got, templateFields(template.Spec)) {
				return
			}
			t.Expect(got).To(gomega.BeComparableTo(templateFields(ds.DryRunPod().Spec)), "the pod's spec differs from its template's")
		},
	}, {
		ID: "placement/long-name", Level: advisory, Source: daemonSetPage, RealNodes: 1,
		Concerns: concerns(harness.LongName),
		Promise:  "A DaemonSet whose name has 250 characters, which the API accepts, gets its pods.",
		Run:      func(t *test) { setUpReadyPods(t, 1, objects.Name(strings.Repeat("long.", 49)+"names")) },
	}, {
		ID: "placement/unready-node", Level: core, Source: daemonSetPage, Needs: harness.NoNodeControllers,
		Promise: "A node that reports that it is not Ready gets a pod, as long as no taint keeps it off.",
		Run: func(t *test) {
			node := t.CreateNode()
			t.SetNodeReadyCondition(node, corev1.ConditionFalse, "the network plug-in is not ready")
			t.WaitForSubjectCacheSync()
			waitForPodCreated(t, t.CreateDaemonSet(), node)
		},
	}, {
		ID: "placement/preempts-lower-priority", Level: extended, Source: daemonSetPage + "#how-daemon-pods-are-scheduled",
		Needs: harness.OwnCluster, ExtraTimeout: backOffDelay,
		Promise: "A pod with a high priority gets to run on a full node, since the scheduler can preempt for it.",
		Run: func(t *test) {
			node := t.CreateNode()
			fillNode(t, node)
			critical := objects.Spec(func(spec *corev1.PodSpec) { spec.PriorityClassName = criticalPriority })
			t.CreateDaemonSet(critical, objects.Requesting(resource.MustParse("100m"))).WaitForReadyPods(node)
		},
	}, {
		ID: "placement/runtime-class", Level: observed, Source: "kubernetes#111590",
		Behaviours: []string{"ignores", "honours"}, Needs: harness.ClusterObjects,
		Promise: "A node that the template's RuntimeClass rules out gets either no pod, or one that never runs.",
		Run: func(t *test) {
			matching, ruledOut := t.CreateNode(objects.Label(role, "sandbox")), t.CreateNode()
			class := t.CreateRuntimeClass(role, "sandbox")
			t.WaitForSubjectCacheSync()
			ds := t.CreateDaemonSet(objects.Spec(func(spec *corev1.PodSpec) { spec.RuntimeClassName = &class }))
			t.WaitForPodCount(1, "Ready pod on the matching node", func() podList { return ds.Pods().On(matching).Ready() })
			t.ResyncUntilStable()
			t.ExpectPodCount(0, "running pods on the other node", ds.PodsEverSeen().On(ruledOut).Running())
			t.RecordBehaviour(ifElse(len(ds.PodsEverSeen().On(ruledOut)) > 0, "ignores", "honours"))
			ds.Delete(metav1.DeletePropagationBackground) // The status invariant knows only the template, not the RuntimeClass.
		},
	}}
}

func withRichTemplate(ds *appsv1.DaemonSet) {
	template := &ds.Spec.Template
	metav1.SetMetaDataLabel(&template.ObjectMeta, "tier", "node")
	metav1.SetMetaDataAnnotation(&template.ObjectMeta, "rollcall.test/note", "carried over")
	agent := &template.Spec.Containers[0]
	agent.Ports = []corev1.ContainerPort{{Name: "metrics", ContainerPort: 9100}}
	agent.Resources.Requests = corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("8Mi")}
	agent.VolumeMounts = append(agent.VolumeMounts, corev1.VolumeMount{Name: "state", MountPath: "/state"})
	emptyDir := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
	template.Spec.Volumes = append(template.Spec.Volumes, corev1.Volume{Name: "state", VolumeSource: emptyDir})
	template.Spec.Tolerations = []corev1.Toleration{tolerateDedicated}
	template.Spec.TerminationGracePeriodSeconds = new(int64(17))
	// No user or group is set, since OpenShift assigns each namespace a range of IDs, and rejects others.
	template.Spec.SecurityContext = &corev1.PodSecurityContext{FSGroupChangePolicy: new(corev1.FSGroupChangeOnRootMismatch)}
	template.Spec.HostAliases = []corev1.HostAlias{{IP: "127.0.0.2", Hostnames: []string{"peer"}}}
	template.Spec.DNSPolicy = corev1.DNSDefault
}

// templateFields returns a pod spec without the fields that the controller, the scheduler and admission are meant to set.
func templateFields(spec corev1.PodSpec) corev1.PodSpec {
	spec.NodeName, spec.Affinity, spec.Tolerations = "", nil, nil
	spec.ServiceAccountName, spec.DeprecatedServiceAccount = "", ""
	spec.Priority, spec.PreemptionPolicy, spec.EnableServiceLinks = nil, nil, nil
	return spec
}

// includesTemplate reports whether a pod spec has everything that a template sets. Extra containers and volumes may be at any index.
func includesTemplate(pod, template corev1.PodSpec) bool {
	pod.Containers = slices.DeleteFunc(slices.Clone(pod.Containers), func(c corev1.Container) bool {
		return !slices.ContainsFunc(template.Containers, func(want corev1.Container) bool { return want.Name == c.Name })
	})
	pod.Volumes = slices.DeleteFunc(slices.Clone(pod.Volumes), func(v corev1.Volume) bool {
		return !slices.ContainsFunc(template.Volumes, func(want corev1.Volume) bool { return want.Name == v.Name })
	})
	return equality.Semantic.DeepDerivative(template, pod)
}
