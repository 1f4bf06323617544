package main

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
)

// existingCluster is a cluster that rollcall did not start, with nodes and DaemonSets of its own.
type existingCluster struct {
	*WithT
	t          *testing.T
	kubeconfig string
	client     kubernetes.Interface
}

func connect(t *testing.T, kubeconfig string) *existingCluster {
	g := NewWithT(t)
	config, err := credentials.Load(kubeconfig)
	g.Expect(err).NotTo(HaveOccurred())
	return &existingCluster{g, t, kubeconfig, kubernetes.NewForConfigOrDie(config)}
}

// startExistingCluster starts a cluster with the usual controllers, and two nodes that its own fleet simulates.
// Like OpenShift, it checks who may set an owner reference.
func startExistingCluster(t *testing.T) *existingCluster {
	testcluster.SkipIfShort(t)
	g := NewWithT(t)
	subject, err := fixtures.Resolve(t.Context(), fixtures.Choice{})
	g.Expect(err).NotTo(HaveOccurred())
	binaries := subject.ControlPlane()
	script := "#!/bin/sh\nexec " + shellquote.Join(binaries.APIServer) + ` "$@" --enable-admission-plugins=OwnerReferencesPermissionEnforcement`
	binaries.APIServer = filepath.Join(t.TempDir(), "kube-apiserver")
	g.Expect(os.WriteFile(binaries.APIServer, []byte(script), 0o755)).To(Succeed())
	local, err := clusters.StartLocal(t.Context(), clusters.LocalOptions{Binaries: binaries})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(local.Stop()).To(Succeed()) })
	manager, err := proc.Start(proc.Command{
		Name: "controllers", Path: subject.ControlPlane().ControllerManager, Log: filepath.Join(t.TempDir(), "log"),
		Args: []string{"--kubeconfig=" + local.Kubeconfig(), "--leader-elect=false", "--secure-port=0", "--controllers=daemonset,nodelifecycle,podgc,taint-eviction-controller"},
	})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(manager.Stop)

	h := connect(t, local.Kubeconfig())
	kubelets, err := fleet.Start(t.Context(), h.client, fleet.Options{Name: "theirs", Label: "example.com/kubelet", Log: os.Stderr, LeaseInterval: 5 * time.Second})
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(kubelets.Stop)
	for _, name := range []string{"their-1", "their-2"} {
		node := objects.Node(name, "", "", objects.Unlabel(objects.FleetLabel), objects.Unlabel(objects.PoolLabel), objects.Label("example.com/kubelet", "theirs"))
		g.Expect(h.client.CoreV1().Nodes().Create(t.Context(), node, metav1.CreateOptions{})).Error().To(Succeed())
	}
	return h
}

// runDaemonSets runs two DaemonSets on every node, one of which tolerates everything.
func (h *existingCluster) runDaemonSets(pods int) {
	everywhere := objects.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = nil })
	for name, option := range map[string]objects.DaemonSetOption{"logs": objects.Healthy(), "cni": objects.Tolerating(corev1.Toleration{Operator: corev1.TolerationOpExists})} {
		h.Expect(h.client.AppsV1().DaemonSets("default").Create(h.t.Context(), objects.DaemonSet(name, "theirs", everywhere, option), metav1.CreateOptions{})).Error().To(Succeed())
	}
	h.Eventually(func() ([]corev1.Pod, error) {
		list, err := h.client.CoreV1().Pods("default").List(h.t.Context(), metav1.ListOptions{})
		return slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return !daemonset.Ready(&pod) }), err
	}, "2m", "200ms").Should(HaveLen(pods))
}

// inventory lists what a run could leave behind or disturb. A pod's version shows any write to it.
func (h *existingCluster) inventory() []string {
	ctx, all := h.t.Context(), metav1.ListOptions{}
	namespaces, err := h.client.CoreV1().Namespaces().List(ctx, all)
	h.Expect(err).NotTo(HaveOccurred())
	nodes, err := h.client.CoreV1().Nodes().List(ctx, all)
	h.Expect(err).NotTo(HaveOccurred())
	leases, err := h.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).List(ctx, all)
	h.Expect(err).NotTo(HaveOccurred())
	pods, err := h.client.CoreV1().Pods("default").List(ctx, all)
	h.Expect(err).NotTo(HaveOccurred())
	var names []string
	for _, item := range namespaces.Items {
		names = append(names, "namespace "+item.Name)
	}
	for _, item := range nodes.Items {
		names = append(names, "node "+item.Name)
	}
	for _, item := range leases.Items {
		if !slices.Contains(names, "node "+item.Name) { // A kubelet may take its time over its own.
			names = append(names, "lease "+item.Name)
		}
	}
	for _, item := range pods.Items {
		names = append(names, "pod "+item.Name+" "+item.ResourceVersion)
	}
	return names
}

func (h *existingCluster) flags(more ...string) []string {
	return append([]string{"--cluster=existing", "--kubeconfig=" + h.kubeconfig}, more...)
}

func (h *existingCluster) expectRejected(args []string, want string) {
	out := filepath.Join(h.t.TempDir(), "run")
	text, err := command(append([]string{"conformance", "--out", out}, args...)...).CombinedOutput()
	h.Expect(exitCodeOf(err)).To(Equal(2), string(text))
	h.Expect(string(text)).To(MatchRegexp(want))
	h.Expect(out).NotTo(BeADirectory())
}

// runWithConsent checks that a run is rejected without the flag, and that with it the run leaves the cluster as it was.
func (h *existingCluster) runWithConsent(flag string, args ...string) *results.Report {
	before := h.inventory()
	h.expectRejected(h.flags(), `: DaemonSet default/cni;.* pass `+flag)
	report := startConformance(h.t, h.flags(append(args, flag)...)...).awaitReport(0)
	h.Expect(h.inventory()).To(Equal(before))
	return report
}

func TestAnExistingCluster(t *testing.T) {
	t.Parallel()
	h := startExistingCluster(t)
	h.runDaemonSets(4)
	before := h.inventory()

	report := h.runWithConsent("--allow-foreign-pods", "--focus=one-pod-per-node|without-selector|bad-templates|follows-taint|wildcard|terminal-deleting|duplicate-removed|no-execute-removes")
	for _, spec := range report.Specs {
		want := results.Pass
		switch spec.ID {
		case "placement/every-node-without-selector", "taints/no-execute-removes-pod":
			want = results.Skipped
		case "status/follows-taint-added":
			want = results.Fail
		}
		h.Expect(spec.Outcome).To(Equal(want), spec.ID+"\n"+spec.Explain())
	}
	h.Expect(report.Verdict).To(Equal(results.Partial))
	h.Expect(report.Cluster.Unchecked).NotTo(BeEmpty())

	// A node that someone else deletes is no verdict against the subject.
	slow := h.flags("--allow-foreign-pods", "--focus=node-ahead-becomes-available")
	s := startConformance(t, slow...)
	h.Expect(h.client.CoreV1().Nodes().Delete(t.Context(), h.awaitNode(t.Context(), "-1-node-3"), metav1.DeleteOptions{})).To(Succeed())
	h.Expect(s.awaitReport(3).Specs).To(ConsistOf(And(HaveField("Outcome", results.Error), HaveField("Reason", "someone else deleted node-3"))))

	// clean leaves a live run alone, and finishes the job after a kill -9.
	s = startConformance(t, h.flags("--allow-foreign-pods")...)
	h.awaitNode(t.Context(), "-node-1")
	h.Expect(s.clean(h.flags()...)).To(Equal("nothing to remove\n"))
	h.Expect(s.Process.Kill()).To(Succeed())
	h.Expect(s.Wait()).To(HaveOccurred())
	h.Expect(h.inventory()).NotTo(Equal(before))
	h.Expect(s.clean(h.flags()...)).To(ContainSubstring("removed the objects of rollcall-"))
	h.Expect(h.inventory()).To(Equal(before))
}

func (h *existingCluster) awaitNode(ctx context.Context, suffix string) string {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	events, err := h.client.CoreV1().Nodes().Watch(ctx, metav1.ListOptions{ResourceVersion: "0"})
	h.Expect(err).NotTo(HaveOccurred())
	for event := range events.ResultChan() {
		if node, ok := event.Object.(*corev1.Node); ok && strings.HasSuffix(node.Name, suffix) {
			return node.Name
		}
	}
	h.t.Fatalf("no node named *%s appeared", suffix)
	return ""
}
