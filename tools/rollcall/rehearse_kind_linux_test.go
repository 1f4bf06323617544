//go:build kind

package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

// rehearsedCluster is a cluster with real kubelets and all of Kubernetes' controllers, whose changes are rehearsed first.
type rehearsedCluster struct{ *existingCluster }

func (c rehearsedCluster) patchNode(name, patch string) {
	c.Expect(c.client.CoreV1().Nodes().Patch(c.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})).Error().To(Succeed())
}

func (c rehearsedCluster) roll(name string) {
	patch := []byte(`{"spec":{"template":{"metadata":{"labels":{"version":"new"}}}}}`)
	c.Expect(c.client.AppsV1().DaemonSets("default").Patch(c.t.Context(), name, types.MergePatchType, patch, metav1.PatchOptions{})).Error().To(Succeed())
}

// observe returns, for each DaemonSet, its desired nodes, and its pods that are Ready, Pending, and both Ready and new.
func (c rehearsedCluster) observe() map[string]string {
	daemonSets, daemonSetsErr := c.client.AppsV1().DaemonSets("default").List(c.t.Context(), metav1.ListOptions{})
	pods, podsErr := c.client.CoreV1().Pods("default").List(c.t.Context(), metav1.ListOptions{})
	c.Expect(errors.Join(daemonSetsErr, podsErr)).To(Succeed())
	observed := map[string]string{}
	for _, ds := range daemonSets.Items {
		own := lists.Filter(pods.Items, func(pod corev1.Pod) bool { return daemonset.OwnerOf(&pod) == ds.UID && daemonset.Live(&pod) })
		ready := lists.Filter(own, func(pod corev1.Pod) bool { return daemonset.Ready(&pod) })
		pending := lists.Filter(own, func(pod corev1.Pod) bool { return daemonset.Unschedulable(&pod) })
		updated := lists.Filter(ready, func(pod corev1.Pod) bool { return pod.Labels["version"] == "new" })
		observed[ds.Name] = fmt.Sprint(ds.Status.DesiredNumberScheduled, len(ready), len(pending), len(updated))
	}
	return observed
}

// expectAsRehearsed rehearses a change from what the cluster has now, makes it for real, and expects the cluster to end as the rehearsal did.
func (c rehearsedCluster) expectAsRehearsed(change func(), args ...string) {
	dir := c.t.TempDir()
	for name, path := range map[string]string{"nodes": "/api/v1/nodes", "daemons": "/apis/apps/v1/namespaces/default/daemonsets"} {
		text, err := c.client.CoreV1().RESTClient().Get().AbsPath(path).SetHeader("Accept", "application/json").DoRaw(c.t.Context())
		c.Expect(errors.Join(err, os.WriteFile(filepath.Join(dir, name+".json"), text, 0o644))).To(Succeed())
	}
	s := startCommand(c.t, "rehearse", append(args, "--workload="+dir+"/daemons.json", "--nodes-from="+dir+"/nodes.json")...)
	want := map[string]string{}
	for name, ds := range s.awaitRehearsal(1) {
		updated := 0
		if ds.Rollout != nil {
			updated = ds.Rollout.Updated
		}
		want[name] = fmt.Sprint(ds.Desired, ds.Running, ds.Pending, updated)
	}
	c.t.Logf("%v\n%s%v", args, s.stdout.String(), want)
	c.Expect(c.observe()).NotTo(Equal(want))
	change()
	c.Eventually(c.observe, "3m", "200ms").Should(Equal(want))
	c.Consistently(c.observe, "10s", "200ms").Should(Equal(want))
}

func TestKindDoesWhatWasRehearsed(t *testing.T) {
	kind := startKind(t, clusters.KindOptions{Workers: 3, StockControllers: true})
	c, workers := rehearsedCluster{connect(t, kind.Kubeconfig())}, slices.Sorted(slices.Values(kind.Workers()))
	for _, worker := range workers {
		c.patchNode(worker, `{"metadata":{"labels":{"role":"worker","tier":"a"}}}`)
	}
	onWorkers := objects.Selecting("role", "worker")
	hostPort := objects.Spec(func(spec *corev1.PodSpec) {
		spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 9100, HostPort: 9100}}
	})
	daemonSets := c.client.AppsV1().DaemonSets("default")
	for _, ds := range []*appsv1.DaemonSet{
		bulk.NewDaemonSet("surge", objects.App("surge"), onWorkers, objects.MaxSurge("1"), hostPort),
		bulk.NewDaemonSet("tiered", objects.App("tiered"), objects.Selecting("tier", "a")),
		bulk.NewDaemonSet("plain", objects.App("plain"), onWorkers),
		bulk.NewDaemonSet("tolerant", objects.App("tolerant"), onWorkers, objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})),
	} {
		c.Expect(daemonSets.Create(t.Context(), ds, metav1.CreateOptions{})).Error().To(Succeed())
	}
	c.Eventually(c.observe, "3m").Should(And(HaveLen(4), HaveEach("3 3 0 0")))

	c.expectAsRehearsed(func() { c.roll("surge") }, "--roll=surge")
	c.Expect(daemonSets.Delete(t.Context(), "surge", metav1.DeleteOptions{})).To(Succeed())
	onFirst := "--on=kubernetes.io/hostname=" + workers[0]
	c.expectAsRehearsed(func() { c.patchNode(workers[0], `{"metadata":{"labels":{"tier":null}}}`) }, "--unlabel=tier", onFirst)
	c.expectAsRehearsed(func() { c.patchNode(workers[0], `{"spec":{"taints":[{"key":"drain","effect":"NoExecute"}]}}`) }, "--taint=drain:NoExecute", onFirst)
	c.patchNode(workers[0], `{"metadata":{"labels":{"tier":"a"}},"spec":{"taints":null}}`)
	c.Eventually(c.observe, "3m").Should(HaveEach("3 3 0 0"))

	c.expectAsRehearsed(func() {
		container(t, nil, "exec", workers[0], "systemctl", "stop", "kubelet")
		container(t, nil, "exec", workers[1], "systemctl", "stop", "kubelet")
		c.Eventually(c.observe, "3m").Should(HaveKeyWithValue("plain", "1 1 0 0"))
		c.Eventually(c.observe, "1m").Should(HaveKeyWithValue("tolerant", "3 1 0 0"))
		for _, name := range []string{"tiered", "plain", "tolerant"} {
			c.roll(name)
		}
	}, "--roll=all", "--dead-nodes=2")
}
