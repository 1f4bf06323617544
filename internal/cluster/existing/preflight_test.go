package existing_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
)

// testCluster is an existing cluster in which no controller creates pods.
type testCluster struct {
	*existing.Cluster
	client  kubernetes.Interface
	dynamic dynamic.Interface
}

func startCluster(t *testing.T) *testCluster {
	g := NewWithT(t)
	kubeconfig := testcluster.Kubeconfig(t)
	connection, err := existing.Connect(t.Context(), kubeconfig, "")
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(connection.Close()).To(Succeed()) })
	config, err := credentials.Load(kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	cluster := &testCluster{connection, kubernetes.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config)}
	g.Eventually(func() (*corev1.ServiceAccount, error) {
		return cluster.client.CoreV1().ServiceAccounts("default").Get(t.Context(), "default", metav1.GetOptions{})
	}, "1m", "50ms").ShouldNot(BeNil())
	return cluster
}

// add creates an object for as long as the test lasts.
func (cluster *testCluster) add(t *testing.T, object runtime.Object) {
	g := NewWithT(t)
	kinds, _, err := scheme.Scheme.ObjectKinds(object)
	g.Expect(err).NotTo(HaveOccurred())
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	g.Expect(err).NotTo(HaveOccurred())
	u := &unstructured.Unstructured{Object: fields}
	u.SetGroupVersionKind(kinds[0])
	client := cluster.dynamic.Resource(kinds[0].GroupVersion().WithResource(strings.ToLower(kinds[0].Kind) + "s")).Namespace(u.GetNamespace())
	g.Expect(client.Create(t.Context(), u, metav1.CreateOptions{})).Error().To(Succeed())
	t.Cleanup(func() {
		_ = client.Delete(context.Background(), u.GetName(),
			metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), PropagationPolicy: new(metav1.DeletePropagationBackground)})
	})
}

type podOption = func(*corev1.PodSpec)

var (
	foreignLabels   = map[string]string{"app": "theirs"}
	foreignSelector = &metav1.LabelSelector{MatchLabels: foreignLabels}
	foreignMeta     = metav1.ObjectMeta{Namespace: "default", Name: "theirs", Labels: foreignLabels}
)

func template(options ...podOption) corev1.PodTemplateSpec {
	spec := corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/app:1"}}, SchedulerName: "nobody"}
	for _, option := range options {
		option(&spec)
	}
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: foreignLabels}, Spec: spec}
}

func tolerant(spec *corev1.PodSpec) {
	spec.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}}
}

func selecting(key, value string) podOption {
	return func(spec *corev1.PodSpec) { spec.NodeSelector = map[string]string{key: value} }
}

func boundTo(node string) podOption { return func(spec *corev1.PodSpec) { spec.NodeName = node } }

func spreading(key string, changes ...func(*corev1.TopologySpreadConstraint)) podOption {
	constraint := corev1.TopologySpreadConstraint{MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: corev1.DoNotSchedule,
		LabelSelector: foreignSelector}
	for _, change := range changes {
		change(&constraint)
	}
	return func(spec *corev1.PodSpec) {
		spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, constraint)
	}
}

func daemonSet(options ...podOption) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: foreignMeta, Spec: appsv1.DaemonSetSpec{Selector: foreignSelector, Template: template(options...)}}
}

func deployment(options ...podOption) *appsv1.Deployment {
	return &appsv1.Deployment{ObjectMeta: foreignMeta, Spec: appsv1.DeploymentSpec{Selector: foreignSelector, Template: template(options...)}}
}

func pod(name, ownerKind string, options ...podOption) *corev1.Pod {
	p := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}, Spec: template(options...).Spec}
	if ownerKind != "" { // The garbage collector doesn't know the group, and leaves the pod alone.
		owner := &metav1.ObjectMeta{Name: "theirs", UID: "1"}
		p.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner,
			schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: ownerKind})}
	}
	return p
}

func TestPreflight(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	const zone, tier = corev1.LabelTopologyZone, "example.com/tier"
	cluster.add(t, &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "real",
		Labels: map[string]string{corev1.LabelHostname: "real", zone: "a", tier: "web"}}})

	shaped := func(key, value string, topology ...string) existing.Footprint {
		shapes := []objects.NodeOption{objects.Label(tier, "web"), objects.Label(key, value)}
		return existing.Footprint{Benchmarks: true, Shapes: shapes, Topology: topology}
	}
	var plain existing.Footprint
	byHost := existing.Footprint{Topology: []string{corev1.LabelHostname}}
	job := batchv1.JobSpec{Template: template(tolerant, func(spec *corev1.PodSpec) { spec.RestartPolicy = corev1.RestartPolicyNever })}
	image := func(image string) podOption { return func(spec *corev1.PodSpec) { spec.Containers[0].Image = image } }
	service := func(mode string) *corev1.Service {
		meta := metav1.ObjectMeta{Namespace: "default", Name: "theirs", Annotations: map[string]string{corev1.AnnotationTopologyMode: mode}}
		return &corev1.Service{ObjectMeta: meta, Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}
	}
	const pods, spread, autoscaler = "tolerate the taint", "empty domain", "an autoscaler"
	for _, c := range []struct {
		name      string
		object    runtime.Object
		footprint existing.Footprint
		// effect and named are in the error. With none, the run needs no flag.
		effect, named string
	}{
		{"an ordinary Deployment", deployment(), plain, "", ""},
		{"a tolerant DaemonSet", daemonSet(tolerant), plain, pods, "DaemonSet default/theirs"},
		{"a tolerant Deployment", deployment(tolerant), plain, pods, "Deployment default/theirs"},
		{"a tolerant StatefulSet", &appsv1.StatefulSet{ObjectMeta: foreignMeta,
			Spec: appsv1.StatefulSetSpec{Selector: foreignSelector, Template: template(tolerant)}}, plain, pods, "StatefulSet default/theirs"},
		{"a tolerant ReplicaSet", &appsv1.ReplicaSet{ObjectMeta: foreignMeta,
			Spec: appsv1.ReplicaSetSpec{Selector: foreignSelector, Template: template(tolerant)}}, plain, pods, "ReplicaSet default/theirs"},
		{"a tolerant ReplicationController", &corev1.ReplicationController{ObjectMeta: foreignMeta,
			Spec: corev1.ReplicationControllerSpec{Template: new(template(tolerant))}}, plain, pods, "ReplicationController default/theirs"},
		{"a tolerant Job", &batchv1.Job{ObjectMeta: foreignMeta, Spec: job}, plain, pods, "Job default/theirs"},
		{"a tolerant CronJob", &batchv1.CronJob{ObjectMeta: foreignMeta,
			Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job}}}, plain, pods,
			"CronJob default/theirs"},
		{"a tolerant pod of a custom kind", pod("p", "CloneSet", tolerant, boundTo("real")), plain, pods, "CloneSet default/theirs"},
		{"a tolerant pod that waits", pod("p", "", tolerant), plain, pods, "Pod default/p"},
		{"a tolerant pod that has its node", pod("p", "", tolerant, boundTo("real")), plain, "", ""},
		{"a DaemonSet that avoids the fleet", daemonSet(tolerant, func(spec *corev1.PodSpec) {
			spec.Affinity = objects.Required(objects.Term(objects.FleetLabel, corev1.NodeSelectorOpDoesNotExist))
		}), plain, "", ""},

		{"a label that no shape has", daemonSet(tolerant, selecting(tier, "db")), shaped(tier, "cache"), "", ""},
		{"a label that the last shape has", daemonSet(tolerant, selecting(tier, "db")), shaped(tier, "db"), pods, "DaemonSet default/theirs"},
		{"a label that a spec adds", daemonSet(tolerant, selecting("rollcall.test/zone", "a")), plain, pods, "DaemonSet default/theirs"},
		{"a zone that the nodes lose", daemonSet(tolerant, selecting(zone, "a")), shaped(zone, "a"), "", ""},
		{"a zone that the nodes keep", daemonSet(tolerant, selecting(zone, "a")), shaped(zone, "a", zone), pods, "DaemonSet default/theirs"},

		{"a spread by host name", deployment(spreading(corev1.LabelHostname)), plain, "", ""},
		{"that spread, if the nodes keep their names", deployment(spreading(corev1.LabelHostname)), byHost, spread,
			"Deployment default/theirs"},
		{"a preferred spread", deployment(spreading(corev1.LabelHostname,
			func(c *corev1.TopologySpreadConstraint) { c.WhenUnsatisfiable = corev1.ScheduleAnyway })), byHost, "", ""},
		{"a spread that honours taints", deployment(spreading(corev1.LabelHostname,
			func(c *corev1.TopologySpreadConstraint) { c.NodeTaintsPolicy = new(corev1.NodeInclusionPolicyHonor) })), byHost, "", ""},
		{"a spread among selected nodes", deployment(spreading(corev1.LabelHostname), selecting(tier, "db")), byHost, "", ""},
		{"a spread that needs a zone too", deployment(spreading(corev1.LabelHostname), spreading(zone)), byHost, "", ""},
		{"a spread over a domain that is there", deployment(spreading(tier)), shaped(tier, "web"), "", ""},
		{"a spread over a new domain", deployment(spreading(tier)), shaped(tier, "db"), spread, "Deployment default/theirs"},

		{"pod CIDRs", &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "routed"}, Spec: corev1.NodeSpec{PodCIDR: "10.244.1.0/24"}}, plain,
			"pod CIDR", "routed has the podCIDR 10.244.1.0/24"},
		{"the Cluster Autoscaler", deployment(image("example.com/autoscaling/cluster-autoscaler:v1.34.0")), plain, autoscaler,
			"Deployment default/theirs"},
		{"a provider's Cluster Autoscaler", &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: "kube-system",
			Name: "cluster-autoscaler-status"}}, plain, autoscaler, "cluster-autoscaler-status"},
		{"Karpenter", deployment(image("example.com/karpenter/controller:1.5.0")), plain, autoscaler, "Deployment default/theirs"},
		{"the autoscaler of DNS", deployment(image("example.com/cpa/cluster-proportional-autoscaler:v1.9.0")), plain, autoscaler,
			"Deployment default/theirs"},
		{"topology hints", service("Auto"), plain, "topology-aware routing", "Service default/theirs"},
		{"no topology hints", service("Disabled"), plain, "", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			g := NewWithT(t)
			cluster.add(t, c.object)
			var notes strings.Builder
			try := func(consent existing.Consent) error {
				return cluster.Preflight(t.Context(), c.footprint, consent, &notes)
			}
			if c.effect == "" {
				g.Expect(try(existing.Consent{})).To(Succeed())
				g.Expect(notes.String()).To(BeEmpty())
				return
			}
			matchesEffect := MatchRegexp(fmt.Sprintf("%s.*: .*%s", c.effect, c.named))
			g.Expect(try(existing.Consent{})).To(And(Satisfy(usage.Is), MatchError(matchesEffect)))
			if c.effect == pods {
				g.Expect(try(existing.Consent{ForeignPods: true})).To(Succeed())
			} else {
				g.Expect(try(existing.Consent{ForeignPods: true})).To(MatchError(And(matchesEffect, ContainSubstring("--allow-disturbance"))))
			}
			notes.Reset()
			g.Expect(try(existing.Consent{Disturbance: true})).To(Succeed())
			g.Expect(notes.String()).To(matchesEffect)
		})
	}
}
