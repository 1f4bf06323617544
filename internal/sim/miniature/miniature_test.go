package miniature

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

const examples = "../../../docs/examples/"

func readExamples(g Gomega) (*Workload, []Shape) {
	workload, err := readWorkload(examples+"daemonsets.yaml", nil, false)
	g.Expect(err).NotTo(HaveOccurred())
	shapes, err := readNodes(examples+"nodes.yaml", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	return workload, shapes
}

func TestEveryInputFormatGivesTheSameWorkload(t *testing.T) {
	g := NewWithT(t)
	want, _ := readExamples(g)
	g.Expect(want.DaemonSets).To(HaveExactElements(HaveField("Name", "cni-agent"), HaveField("Name", "log-shipper"), HaveField("Name", "gpu-plugin")))
	g.Expect(want.Notes).To(ConsistOf(ContainSubstring("gpu-plugin runs without its runtimeClassName"), HaveSuffix("skipped 1 ServiceAccount")))

	// As kubectl get prints them.
	list, dir := appsv1.DaemonSetList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}, t.TempDir()
	for i, ds := range want.DaemonSets {
		ds := ds.DeepCopy()
		ds.APIVersion, ds.Kind, ds.UID, ds.ResourceVersion, ds.Status.NumberReady = "apps/v1", "DaemonSet", "uid", "7", 9
		ds.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "helm", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{".":{}}}`)}}
		list.Items = append(list.Items, *ds)
		text, err := sigsyaml.Marshal(ds)
		g.Expect(errors.Join(err, os.MkdirAll(filepath.Join(dir, "templates"), 0o755), os.WriteFile(filepath.Join(dir, "templates", fmt.Sprint(i, ".yml")), text, 0o644))).To(Succeed())
	}
	g.Expect(os.WriteFile(filepath.Join(dir, "values.yaml"), []byte("replicas: 3"), 0o644)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, ".broken.yaml"), []byte("{"), 0o644)).To(Succeed())
	g.Expect(readWorkload(dir, nil, false)).To(HaveField("DaemonSets", WithTransform(Checksum[[]*appsv1.DaemonSet], Equal(Checksum(want.DaemonSets)))))

	inJSON, err := json.MarshalIndent(list, "", "\t")
	g.Expect(err).NotTo(HaveOccurred())
	inYAML, err := sigsyaml.Marshal(list)
	g.Expect(err).NotTo(HaveOccurred())
	for _, text := range []string{string(inJSON), string(inYAML), "\ufeff---\r\n---\r\n" + strings.ReplaceAll(string(inYAML), "\n", "\r\n")} {
		got, err := readWorkload(stdinPath, strings.NewReader(text), false)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(Checksum(got.DaemonSets)).To(Equal(Checksum(want.DaemonSets)))
	}
}

func minimalDaemonSet(namespace, name string) string {
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: DaemonSet\nmetadata: {namespace: %q, name: %q}\nspec:\n  template:\n    spec:\n      containers: [{name: a}]\n", namespace, name)
}

func TestInvalidFilesReportLocationAndCause(t *testing.T) {
	good := minimalDaemonSet("", "a")
	for text, want := range map[string]string{
		"":                "the standard input has no DaemonSet",
		"kind: ConfigMap": "has no DaemonSet, only 1 ConfigMap",
		strings.Replace(good, "apps/v1", "extensions/v1beta1", 1): ":2: the API version extensions/v1beta1 was removed in Kubernetes 1.16",
		strings.Replace(good, "apps/v1", "apps/v2", 1):            `:2: a DaemonSet's apiVersion is apps/v1, not "apps/v2"`,
		good + "      hostNetwork: [1]":                           ":9: spec.template.spec.hostNetwork must be of type bool",
		strings.Replace(good, "containers", "container", 1):       ":7: the DaemonSet a has no spec.template.spec.containers",
		good + strings.Replace(good, "DaemonSet", "Daemonset", 1): `:11: there is no kind "Daemonset"`,
		good + strings.Replace(good, "DaemonSet", "DeamonSet", 1): `:11: there is no kind "DeamonSet" in the API group apps; the nearest is "DaemonSet"`,
		good + strings.Replace(good, "kind: DaemonSet\n", "", 1):  `:10: there is no kind ""`,
		minimalDaemonSet("", "<b>"):                               ":4: the DaemonSet needs a metadata.name",
	} {
		NewWithT(t).Expect(readWorkload(stdinPath, strings.NewReader(text), false)).Error().To(And(Satisfy(usage.Is), MatchError(ContainSubstring(want))))
	}
	for text, want := range map[string]string{
		"NAME   STATUS\nn1   Ready":                            "has no Node, only 1 without a kind; make it with kubectl get nodes -o yaml",
		"kind: Node\n---\nkind: node":                          `:3: there is no kind "node"`,
		"kind: Node\nmetadata:\n  labels: {a: 'b c'}":          `:3: "a"="b c" is not a valid label`,
		"kind: Node\nspec:\n  taints: [{key: a, effect: Not}]": `:3: "a:Not" is not a valid taint`,
	} {
		NewWithT(t).Expect(readNodes(stdinPath, strings.NewReader(text), nil)).Error().To(And(Satisfy(usage.Is), MatchError(ContainSubstring(want))))
	}
}

func TestOtherKindsInANodeListAreSkippedWithANote(t *testing.T) {
	g := NewWithT(t)
	var notes strings.Builder
	g.Expect(readNodes(stdinPath, strings.NewReader("kind: Node\n---\nkind: Pod\n"), &notes)).To(HaveLen(1))
	g.Expect(notes.String()).To(ContainSubstring("skipped 1 Pod"))
}

func TestNamesAreUniqueAndFitALabel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, text, distinct := NewWithT(t), "", map[string]bool{}
		for range rapid.IntRange(1, 6).Draw(t, "sets") {
			namespace := rapid.SampledFrom([]string{"", "a", "b", "Not Valid"}).Draw(t, "namespace")
			name := rapid.SampledFrom([]string{"x", "a-x", "x-2", strings.Repeat("y", 49) + ".z", strings.Repeat("y", 200)}).Draw(t, "name")
			text, distinct[namespace+"/"+name] = text+minimalDaemonSet(namespace, name), true
		}
		got, err := readWorkload(stdinPath, strings.NewReader(text), false)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(got.Locations).To(HaveLen(len(distinct)))
		for _, ds := range got.DaemonSets {
			g.Expect(validation.IsValidLabelValue(ds.Name)).To(BeEmpty())
			g.Expect(got.Locations).To(HaveKey(ds.Name))
		}
	})
}

func TestSchedulingInputsAreKept(t *testing.T) {
	g := NewWithT(t)
	const class = "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high, annotations: {a: b}}, value: 7}"
	got, err := readWorkload(stdinPath, strings.NewReader(minimalDaemonSet("a", "x")+minimalDaemonSet("b", "x")+class), false)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(got.Namespaces).To(Equal(map[string]string{"a-x": "a", "b-x": "b"}))
	g.Expect(got.PriorityClasses).To(HaveKeyWithValue("high", And(HaveField("Value", int32(7)), HaveField("Annotations", BeEmpty()))))
	g.Expect(readNodes(stdinPath, strings.NewReader("{kind: Node, metadata: {name: a.b, labels: {kubernetes.io/hostname: a}}}"), nil)).
		To(ConsistOf(And(HaveField("Name", "a.b"), HaveField("Hostname", "a"))))
}
