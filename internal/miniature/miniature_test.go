package miniature

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/usage"
)

const examples = "../../docs/examples/"

func example(g Gomega) (*Workload, []Shape) {
	workload, err := ReadWorkload(examples+"daemonsets.yaml", nil)
	g.Expect(err).NotTo(HaveOccurred())
	shapes, err := ReadNodes(examples+"nodes.yaml", nil, nil)
	g.Expect(err).NotTo(HaveOccurred())
	return workload, shapes
}

func TestEveryFormOfAWorkloadGivesTheSame(t *testing.T) {
	g := NewWithT(t)
	want, _ := example(g)
	g.Expect(want.Sets).To(HaveExactElements(HaveField("Name", "cni-agent"), HaveField("Name", "log-shipper"), HaveField("Name", "gpu-plugin")))
	g.Expect(want.Notes).To(ConsistOf(ContainSubstring("gpu-plugin runs without its runtimeClassName"), HaveSuffix("passed over 1 ServiceAccount")))

	// As kubectl get prints them.
	list, dir := appsv1.DaemonSetList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "List"}}, t.TempDir()
	for i, ds := range want.Sets {
		ds := ds.DeepCopy()
		ds.APIVersion, ds.Kind, ds.UID, ds.ResourceVersion, ds.Status.NumberReady = "apps/v1", "DaemonSet", "uid", "7", 9
		ds.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "helm", FieldsV1: metav1.NewFieldsV1(`{"f:spec":{".":{}}}`)}}
		list.Items = append(list.Items, *ds)
		text, err := sigsyaml.Marshal(ds)
		g.Expect(errors.Join(err, os.MkdirAll(filepath.Join(dir, "templates"), 0o755), os.WriteFile(filepath.Join(dir, "templates", fmt.Sprint(i, ".yml")), text, 0o644))).To(Succeed())
	}
	g.Expect(os.WriteFile(filepath.Join(dir, "values.yaml"), []byte("replicas: 3"), 0o644)).To(Succeed())
	g.Expect(os.WriteFile(filepath.Join(dir, ".broken.yaml"), []byte("{"), 0o644)).To(Succeed())
	g.Expect(ReadWorkload(dir, nil)).To(HaveField("Sets", WithTransform(Checksum[[]*appsv1.DaemonSet], Equal(Checksum(want.Sets)))))

	inJSON, err := json.MarshalIndent(list, "", "\t")
	g.Expect(err).NotTo(HaveOccurred())
	inYAML, err := sigsyaml.Marshal(list)
	g.Expect(err).NotTo(HaveOccurred())
	for _, text := range []string{string(inJSON), string(inYAML), "\ufeff---\r\n---\r\n" + strings.ReplaceAll(string(inYAML), "\n", "\r\n")} {
		got, err := ReadWorkload(Stdin, strings.NewReader(text))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(Checksum(got.Sets)).To(Equal(Checksum(want.Sets)))
	}
}

func small(namespace, name string) string {
	return fmt.Sprintf("---\napiVersion: apps/v1\nkind: DaemonSet\nmetadata: {namespace: %q, name: %q}\nspec:\n  template:\n    spec:\n      containers: [{name: a}]\n", namespace, name)
}

func TestWrongFilesSayWhereAndWhy(t *testing.T) {
	good := small("", "a")
	for text, want := range map[string]string{
		"":                "the standard input has no DaemonSet",
		"kind: ConfigMap": "has no DaemonSet, only 1 ConfigMap",
		strings.Replace(good, "apps/v1", "extensions/v1beta1", 1): ":2: the API version extensions/v1beta1 was removed in Kubernetes 1.16",
		strings.Replace(good, "apps/v1", "apps/v2", 1):            `:2: a DaemonSet's apiVersion is apps/v1, not "apps/v2"`,
		good + "      hostNetwork: [1]":                           ":9: spec.template.spec.hostNetwork must be of type bool",
		strings.Replace(good, "containers", "container", 1):       ":7: the DaemonSet a has no spec.template.spec.containers",
		small("", "<b>"): ":4: the DaemonSet needs a metadata.name",
	} {
		NewWithT(t).Expect(ReadWorkload(Stdin, strings.NewReader(text))).Error().To(And(Satisfy(usage.Is), MatchError(ContainSubstring(want))))
	}
	for text, want := range map[string]string{
		"NAME   STATUS\nn1   Ready":                            "has no Node, only 1 without a kind; make it with kubectl get nodes -o yaml",
		"kind: Node\nmetadata:\n  labels: {a: 'b c'}":          `:3: "a"="b c" is not a valid label`,
		"kind: Node\nspec:\n  taints: [{key: a, effect: Not}]": `:3: "a:Not" is not a valid taint`,
	} {
		NewWithT(t).Expect(ReadNodes(Stdin, strings.NewReader(text), nil)).Error().To(And(Satisfy(usage.Is), MatchError(ContainSubstring(want))))
	}
}

func TestWhatIsNoNodeIsPassedOverWithANote(t *testing.T) {
	g := NewWithT(t)
	var notes strings.Builder
	g.Expect(ReadNodes(Stdin, strings.NewReader("kind: Node\n---\nkind: node\n"), &notes)).To(HaveLen(1))
	g.Expect(notes.String()).To(ContainSubstring("passed over 1 node"))
}

func TestNamesAreUniqueAndFitALabel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, text, distinct := NewWithT(t), "", map[string]bool{}
		for range rapid.IntRange(1, 6).Draw(t, "sets") {
			namespace := rapid.SampledFrom([]string{"", "a", "b", "Not Valid"}).Draw(t, "namespace")
			name := rapid.SampledFrom([]string{"x", "a-x", "x-2", strings.Repeat("y", 49) + ".z", strings.Repeat("y", 200)}).Draw(t, "name")
			text, distinct[namespace+"/"+name] = text+small(namespace, name), true
		}
		got, err := ReadWorkload(Stdin, strings.NewReader(text))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(got.Places).To(HaveLen(len(distinct)))
		for _, ds := range got.Sets {
			g.Expect(validation.IsValidLabelValue(ds.Name)).To(BeEmpty())
			g.Expect(got.Places).To(HaveKey(ds.Name))
		}
	})
}

func TestTheMixIsKeptAndNoKindOfNodeVanishes(t *testing.T) {
	workload, kinds := example(NewWithT(t))
	rapid.Check(t, func(t *rapid.T) {
		g, n, workers := NewWithT(t), rapid.IntRange(3, 500).Draw(t, "n"), rapid.IntRange(1, 300).Draw(t, "workers")
		shapes := append(slices.Repeat(kinds[1:2], workers), kinds[0], kinds[9])
		model, err := Scale(shapes, workload.Sets, n)
		g.Expect(model.Shapes, err).To(HaveLen(n))
		gpus := slices.DeleteFunc(model.Shapes, func(s Shape) bool { return s.Labels["example.com/gpu.present"] == "" })
		g.Expect(gpus).NotTo(BeEmpty())
		g.Expect(len(gpus)).To(BeNumerically("~", float64(n)/float64(len(shapes)), 1))
	})
}

func TestWhatFitsNoNode(t *testing.T) {
	g := NewWithT(t)
	workload, _ := example(g)
	g.Expect(Scale(nil, workload.Sets, 5)).To(HaveField("Notes", ConsistOf(ContainSubstring("for gpu-plugin, the nearest node doesn't match the required node affinity"))))
	g.Expect(Scale(nil, workload.Sets[2:], 5)).Error().To(And(Satisfy(usage.Is), MatchError(HavePrefix("the workload fits no node"))))
	tiny := []Shape{{Room: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("200Mi")}}}
	g.Expect(Scale(tiny, workload.Sets[:1], 5)).Error().To(MatchError(ContainSubstring("has too little memory")))
	g.Expect(Scale(tiny, workload.Sets[1:2], 5)).To(HaveField("Notes", ConsistOf(ContainSubstring("were given more room"))))
}
