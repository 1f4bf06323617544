//go:build kind

package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	. "github.com/onsi/gomega"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/internal/artifacts/shardimage"
	"github.com/rollcall/rollcall/internal/cluster/kind"
	"github.com/rollcall/rollcall/internal/testenv/testcluster"
	"github.com/rollcall/rollcall/results"
)

// nodeImage returns "" for kindest/node.
func nodeImage() string { return os.Getenv("ROLLCALL_NODE_IMAGE") }

func onKind(more ...string) []string {
	return append([]string{"--cluster=kind", "--node-image=" + nodeImage()}, more...)
}

// container runs the container runtime's command.
func container(t *testing.T, stdin *os.File, args ...string) string {
	testcluster.SkipIfShort(t)
	g := NewWithT(t)
	runtime, err := kind.ContainerRuntime(t.Context())
	g.Expect(err).NotTo(HaveOccurred())
	var stderr bytes.Buffer
	c := exec.Command(runtime, args...)
	c.Stderr = &stderr
	if stdin != nil {
		c.Stdin = stdin
	}
	out, err := c.Output()
	g.Expect(err).NotTo(HaveOccurred(), stderr.String())
	return string(out)
}

func containersAndVolumes(t *testing.T) []string {
	return slices.Sorted(strings.FieldsSeq(container(t, nil, "ps", "--all", "--quiet") + container(t, nil, "volume", "ls", "--quiet")))
}

func startKind(t *testing.T, options clusters.KindOptions) *clusters.Kind {
	testcluster.SkipIfShort(t)
	options.NodeImage, options.Progress = nodeImage(), os.Stderr
	kind, err := clusters.StartKind(t.Context(), options)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(kind.Stop()).To(Succeed()) })
	return kind
}

// expectSameOutcomes passes over a spec that was skipped for one of the given reasons.
func expectSameOutcomes(t *testing.T, got, want *results.Report, skipReasons ...string) {
	NewWithT(t).Expect(got.Specs).To(HaveLen(len(want.Specs)))
	for i, spec := range got.Specs {
		if spec.Outcome == results.Skipped && slices.ContainsFunc(skipReasons, func(reason string) bool { return strings.HasPrefix(spec.Reason, reason) }) {
			continue
		}
		if other := want.Specs[i]; spec.ID != other.ID || spec.Outcome != other.Outcome || spec.Observed != other.Observed {
			t.Errorf("%s is %s %q, and %s %q in one local run\n%s%s", spec.ID, spec.Outcome, spec.Observed, other.Outcome, other.Observed, spec.Explain(), other.Explain())
		}
	}
}

func TestKindGivesTheOutcomesOfLocal(t *testing.T) {
	for subject, code := range map[string]int{"1.34.3": 0, "1.33.4": 1} {
		t.Run(subject, func(t *testing.T) {
			g, before := NewWithT(t), containersAndVolumes(t)
			home := filepath.Join(t.TempDir(), "config")
			t.Setenv("KUBECONFIG", home)
			onReal := startConformance(t, onKind("--controller", subject)...).awaitReport(code)
			expectSameOutcomes(t, onReal, startConformance(t, "--controller", subject).awaitReport(code), "it needs to restart the API server")
			var onKubelets []string
			for _, spec := range onReal.Specs {
				if spec.Nodes == results.Kubelets || spec.Nodes == results.Mixed {
					onKubelets = append(onKubelets, spec.ID)
				}
			}
			t.Logf("%d of %d specs ran on real kubelets, in %.0f s", len(onKubelets), len(onReal.Specs), onReal.Seconds)
			g.Expect(2 * len(onKubelets)).To(BeNumerically(">=", len(onReal.Specs)))
			g.Expect(onKubelets).To(ContainElement("scaledown/many-nodes-at-once"))
			g.Expect(containersAndVolumes(t)).To(Equal(before))
			g.Expect(home).NotTo(BeAnExistingFile())
		})
	}
}

func TestKindLeavesNothingWhenCreationIsAborted(t *testing.T) {
	before := containersAndVolumes(t)
	for _, step := range []string{"Preparing nodes", "Starting control-plane"} {
		s := startConformance(t, onKind()...)
		s.Eventually(func() ([]byte, error) { return os.ReadFile(filepath.Join(s.out, "logs/kind.log")) }, "5m", "50ms").Should(ContainSubstring(step))
		s.Expect(s.Process.Signal(syscall.SIGINT)).To(Succeed())
		s.awaitReport(130)
		s.Expect(containersAndVolumes(t)).To(Equal(before), step)
	}
	s := startConformance(t, "--cluster=kind", "--node-image=localhost:1/rollcall/absent:0")
	s.Expect(s.awaitReport(3).Stop.Message).To(ContainSubstring("can't be pulled"))
	s.Expect(containersAndVolumes(t)).To(Equal(before))
}

func TestKindIsKeptUntilClean(t *testing.T) {
	before := containersAndVolumes(t)
	s := startConformance(t, onKind("--keep", "--kubelets=1", "--focus=one-pod-per-node")...)
	s.awaitProgress("kubectl --kubeconfig")
	kubeconfig := regexp.MustCompile(`--kubeconfig (\S+)`).FindStringSubmatch(s.progress.Text())[1]
	s.Expect(s.Wait()).To(Succeed())
	s.Expect(results.Load(s.out)).To(HaveField("Specs", ConsistOf(HaveField("Nodes", results.Mixed))))
	s.Expect(connect(t, kubeconfig).inventory()).To(ContainElement(HaveSuffix("-worker")))
	s.Expect(s.clean()).To(ContainSubstring("removed the kind cluster"))
	s.Expect(containersAndVolumes(t)).To(Equal(before))
}

func TestKindAsAnExistingCluster(t *testing.T) {
	h := connect(t, startKind(t, clusters.KindOptions{Workers: 2, StockControllers: true}).Kubeconfig())
	h.runDaemonSets(5)
	report := h.runWithConsent("--allow-disturbance") // Its nodes get pod CIDRs.
	expectSameOutcomes(t, report, startConformance(t).awaitReport(0), "it needs")
}

func TestKindRunsBenchmarksWithTwoFleetShards(t *testing.T) {
	before := containersAndVolumes(t)
	s := startBench(t, onKind("--fleet-shards=2", "converge/1-daemonset", "rollout/clocks-mixed")...)
	report := s.awaitReport(0)
	s.samples(report, "1-daemonset time_to_available").To(HaveLen(12))
	s.samples(report, "clocks-mixed fleet_cpu").To(some)
	s.samples(report, "clocks-mixed stalled").To(none)
	s.Expect(containersAndVolumes(t)).To(Equal(before))
}

func buildShardImage(t *testing.T) (archive string) {
	testcluster.SkipIfShort(t)
	g, dir := NewWithT(t), t.TempDir()
	rollcall, archive := filepath.Join(dir, "rollcall"), filepath.Join(dir, "image.tar")
	g.Expect(exec.Command("go", "build", "-o", rollcall, ".").CombinedOutput()).To(BeEmpty())
	g.Expect(shardimage.Build(t.Context(), shardimage.Options{Rollcall: rollcall, Tag: shardimage.DefaultTag, Out: archive})).To(Succeed())
	return archive
}

func TestKindRunsShardsAsAnIndexedJob(t *testing.T) {
	g, ctx, dir := NewWithT(t), t.Context(), t.TempDir()
	archive := buildShardImage(t)
	whole := startConformance(t).awaitReport(0)

	kind := startKind(t, clusters.KindOptions{Workers: 1})
	client, node := connect(t, kind.Kubeconfig()).client, kind.Workers()[0]
	image, err := os.Open(archive)
	g.Expect(err).NotTo(HaveOccurred())
	defer image.Close()
	container(t, image, "exec", "--interactive", node, "ctr", "--namespace=k8s.io", "images", "import", "-")
	container(t, nil, "exec", node, "mkdir", "--mode=777", "/var/runs")
	meta, size := metav1.ObjectMeta{Name: "rollcall-runs"}, corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Gi")}
	shared := []corev1.PersistentVolumeAccessMode{corev1.ReadWriteMany}
	g.Expect(client.CoreV1().PersistentVolumes().Create(ctx, &corev1.PersistentVolume{ObjectMeta: meta, Spec: corev1.PersistentVolumeSpec{
		Capacity: size, AccessModes: shared, PersistentVolumeSource: corev1.PersistentVolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/runs"}},
	}}, metav1.CreateOptions{})).Error().To(Succeed())
	g.Expect(client.CoreV1().PersistentVolumeClaims("default").Create(ctx, &corev1.PersistentVolumeClaim{ObjectMeta: meta, Spec: corev1.PersistentVolumeClaimSpec{
		AccessModes: shared, StorageClassName: new(""), VolumeName: meta.Name, Resources: corev1.VolumeResourceRequirements{Requests: size},
	}}, metav1.CreateOptions{})).Error().To(Succeed())

	manifest, err := os.ReadFile("../../docs/shards-job.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	job := &batchv1.Job{}
	g.Expect(yaml.UnmarshalStrict(manifest, job)).To(Succeed())
	g.Expect(client.BatchV1().Jobs("default").Create(ctx, job, metav1.CreateOptions{})).Error().To(Succeed())
	g.Eventually(func() (int32, error) {
		job, err = client.BatchV1().Jobs("default").Get(ctx, job.Name, metav1.GetOptions{})
		return job.Status.Succeeded + job.Status.Failed, err
	}, "10m", "1s").Should(BeEquivalentTo(2))
	g.Expect(job.Status.Succeeded).To(BeEquivalentTo(2), container(t, nil, "exec", node, "sh", "-c", "tail -n 40 /var/log/containers/rollcall-*"))

	container(t, nil, "cp", node+":/var/runs/"+string(job.UID), filepath.Join(dir, "runs"))
	out, err := command("report", "--merge", "--out", filepath.Join(dir, "merged"), filepath.Join(dir, "runs/0"), filepath.Join(dir, "runs/1")).CombinedOutput()
	g.Expect(err).NotTo(HaveOccurred(), string(out))
	merged, err := results.Load(filepath.Join(dir, "merged"))
	g.Expect(merged.Verdict, err).To(Equal(whole.Verdict))
	expectSameOutcomes(t, merged, whole)
}
