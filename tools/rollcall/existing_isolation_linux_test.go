package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/results"
)

// usageError checks that a command exits 2 and creates nothing, and returns its output.
func (h *existingCluster) usageError(args ...string) string {
	before := h.inventory()
	text, err := command(append(args, "--out", filepath.Join(h.t.TempDir(), "run"))...).CombinedOutput()
	h.Expect(exitCodeOf(err)).To(Equal(2), string(text))
	h.Expect(h.inventory()).To(Equal(before))
	return string(text)
}

// minimalUser returns the flags for a user who has exactly the permissions that the command asks for.
func (h *existingCluster) minimalUser(name string, args ...string) []string {
	file, err := clientcmd.LoadFromFile(h.kubeconfig)
	h.Expect(err).NotTo(HaveOccurred())
	file.AuthInfos[name], file.Contexts[name] = file.AuthInfos["rollcall"].DeepCopy(), file.Contexts["rollcall"].DeepCopy()
	file.AuthInfos[name].Impersonate, file.Contexts[name].AuthInfo = name, name
	path := filepath.Join(h.t.TempDir(), "config")
	h.Expect(clientcmd.WriteToFile(*file, path)).To(Succeed())
	flags := []string{"--cluster=existing", "--kubeconfig", path, "--context", name}

	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: name}}
	for _, m := range regexp.MustCompile(`([a-z]+)(?:\.([a-z0-9.]+))?(/[a-z]+)? \(([a-z, ]+)\)`).FindAllStringSubmatch(h.usageError(append(args, flags...)...), -1) {
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{m[2]}, Resources: []string{m[1] + m[3]}, Verbs: strings.Split(m[4], ", ")})
	}
	rbac := h.client.RbacV1()
	h.Expect(rbac.ClusterRoles().Create(h.t.Context(), role, metav1.CreateOptions{})).Error().To(Succeed())
	h.Expect(rbac.ClusterRoleBindings().Create(h.t.Context(), &rbacv1.ClusterRoleBinding{
		ObjectMeta: role.ObjectMeta, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: name}, Subjects: []rbacv1.Subject{{Kind: rbacv1.UserKind, Name: name}},
	}, metav1.CreateOptions{})).Error().To(Succeed())
	return flags
}

// fleetLabels returns the labels of each state that a fleet node had during a function.
func (h *existingCluster) fleetLabels(during func()) (seen []map[string]string) {
	events, err := h.client.CoreV1().Nodes().Watch(h.t.Context(), metav1.ListOptions{LabelSelector: objects.FleetLabel})
	h.Expect(err).NotTo(HaveOccurred())
	done := make(chan struct{})
	go func() {
		defer close(done)
		for event := range events.ResultChan() {
			if node, ok := event.Object.(*corev1.Node); ok {
				seen = append(seen, node.Labels)
			}
		}
	}()
	during()
	events.Stop()
	<-done
	h.Expect(seen).To(HaveEach(And(HaveKey(corev1.LabelNodeExcludeBalancers), HaveKey("node.kubernetes.io/exclude-disruption"))))
	return seen
}

func (h *existingCluster) file(text string) string {
	path := filepath.Join(h.t.TempDir(), "input.yaml")
	h.Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	return path
}

func TestOnAnExistingClusterARunNeedsOnlyTheListedPermissionsAndDisturbsNothing(t *testing.T) {
	t.Parallel()
	h := startExistingCluster(t)
	const zone = corev1.LabelTopologyZone
	for name, key := range map[string]string{"by-zone": zone, "by-disk": "example.com/disk"} {
		ds := objects.DaemonSet(name, "", objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists}))
		ds.Spec.Template.Spec.NodeSelector = map[string]string{key: "a"}
		h.Expect(h.client.AppsV1().DaemonSets("default").Create(t.Context(), ds, metav1.CreateOptions{})).Error().To(Succeed())
	}
	noTopology := HaveEach(Not(Or(HaveKey(corev1.LabelHostname), HaveKey(zone))))

	// The spec plants a pod that names a DaemonSet as its owner.
	h.Expect(h.fleetLabels(func() {
		report := startConformance(t, append(h.minimalUser("tester", "conformance"), "--focus=duplicate-removed")...).awaitReport(0)
		h.Expect(outcomes(report)).To(ConsistOf(results.Pass))
	})).To(noTopology)

	nodesWith := func(label string) string {
		return "--nodes-from=" + h.file("{apiVersion: v1, kind: Node, metadata: {name: real, labels: {"+label+": a}}}")
	}
	h.Expect(h.usageError(append([]string{"bench", "converge", nodesWith("example.com/disk")}, h.flags()...)...)).To(ContainSubstring(": DaemonSet default/by-disk; pass"))
	h.Expect(h.fleetLabels(func() {
		startCommand(t, "bench", append(h.minimalUser("measurer", "bench"), "converge/1-daemonset", "--nodes=3", nodesWith(zone))...).awaitReport(0)
	})).To(noTopology)

	// A workload that selects a zone gets it, and so would the cluster's own.
	zonal := h.flags("converge", "--nodes=3", nodesWith(zone), "--workload="+h.file(`{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: mine},
  spec: {template: {spec: {nodeSelector: {`+zone+`: a}, containers: [{name: a, image: a}]}}}}`))
	h.Expect(h.usageError(append([]string{"bench"}, zonal...)...)).To(ContainSubstring(": DaemonSet default/by-zone; pass"))
	h.Expect(h.fleetLabels(func() {
		startCommand(t, "bench", append(zonal, "--allow-disturbance")...).awaitReport(0)
	})).To(ContainElement(HaveKey(zone)))
}

// awaitDaemonSet returns the first DaemonSet of a run's, other than a canary or a sentinel, to have a pod. The watch starts
// before the run does.
func (h *existingCluster) awaitDaemonSet(start func()) *appsv1.DaemonSet {
	events, err := h.client.AppsV1().DaemonSets("").Watch(h.t.Context(), metav1.ListOptions{LabelSelector: objects.FleetLabel + ",!" + daemonset.SentinelLabel, TimeoutSeconds: new(int64(180))})
	h.Expect(err).NotTo(HaveOccurred())
	defer events.Stop()
	start()
	for event := range events.ResultChan() {
		ds, ok := event.Object.(*appsv1.DaemonSet)
		if ok && event.Type == watch.Modified && ds.Status.CurrentNumberScheduled > 0 && !strings.Contains(ds.Name, "canary") {
			return ds
		}
	}
	h.t.Fatal("no DaemonSet got a pod")
	return nil
}
