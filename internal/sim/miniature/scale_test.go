package miniature

import (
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
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/placement"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestScalingKeepsProportionsAndRareNodes(t *testing.T) {
	workload, kinds := readExamples(NewWithT(t))
	rapid.Check(t, func(t *rapid.T) {
		g, n, workers := NewWithT(t), rapid.IntRange(3, 500).Draw(t, "n"), rapid.IntRange(1, 300).Draw(t, "workers")
		shapes := append(slices.Repeat(kinds[1:2], workers), kinds[0], kinds[9])
		model, err := scale(shapes, workload.DaemonSets, n)
		g.Expect(model.Shapes, err).To(HaveLen(n))
		gpus := slices.DeleteFunc(model.Shapes, func(s Shape) bool { return s.Labels["example.com/gpu.present"] == "" })
		g.Expect(gpus).NotTo(BeEmpty())
		g.Expect(len(gpus)).To(BeNumerically("~", float64(n)/float64(len(shapes)), 1))
	})
}

// running names, for each node of these shapes, the DaemonSets whose pods run there.
func running(daemonSets []*appsv1.DaemonSet, shapes []Shape) (combinations []string) {
	var nodes []*corev1.Node
	for i, shape := range shapes {
		nodes = append(nodes, objects.Node(fmt.Sprint("fleet-", i), "fleet", "pool", shape.ApplyTo))
	}
	forecast := placement.NewWorkload(daemonSets).Predict(nodes)
	for _, node := range nodes {
		var names []string
		for _, ds := range daemonSets {
			if fit, _ := daemonset.FitOf(&ds.Spec.Template.Spec, node); fit == daemonset.Eligible && forecast.Pending[node.Name][ds.Name] == "" {
				names = append(names, ds.Name)
			}
		}
		combinations = append(combinations, strings.Join(names, " "))
	}
	return combinations
}

func TestScalingKeepsEveryCombinationAndAddsNone(t *testing.T) {
	anywhere := objects.Spec(func(spec *corev1.PodSpec) { spec.NodeSelector = nil })
	daemonSets := []*appsv1.DaemonSet{objects.DaemonSet("all", "", anywhere), objects.DaemonSet("large", "", anywhere, objects.Requesting(resource.MustParse("2")))}
	for _, pool := range []string{"a", "b", "c"} {
		daemonSets = append(daemonSets, objects.DaemonSet(pool, "", anywhere, objects.Requiring(objects.Term("pool", corev1.NodeSelectorOpIn, pool))))
	}
	shape := rapid.Custom(func(t *rapid.T) Shape {
		amount := func(name string) resource.Quantity {
			return resource.MustParse(fmt.Sprint(rapid.IntRange(1, 3).Draw(t, name)))
		}
		return Shape{
			Labels:      map[string]string{"pool": rapid.SampledFrom([]string{"a", "b", "c", "d"}).Draw(t, "pool")},
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: amount("cpu"), corev1.ResourcePods: amount("pods")},
		}
	})
	distinct := func(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }
	rapid.Check(t, func(t *rapid.T) {
		g, shapes, n := NewWithT(t), rapid.SliceOfN(shape, 1, 30).Draw(t, "shapes"), rapid.IntRange(1, 40).Draw(t, "n")
		model, err := scale(shapes, daemonSets, n)
		g.Expect(len(model.Shapes), err).To(BeNumerically(">=", n))
		g.Expect(distinct(running(daemonSets, model.Shapes))).To(Equal(distinct(running(daemonSets, shapes))))
	})
}

func TestDaemonSetsThatFitNoNode(t *testing.T) {
	g := NewWithT(t)
	workload, _ := readExamples(g)
	g.Expect(scale(nil, workload.DaemonSets, 5)).To(HaveField("Notes", ConsistOf(ContainSubstring("for gpu-plugin, the nearest node doesn't match the required node affinity"))))
	g.Expect(scale(nil, workload.DaemonSets[2:], 5)).Error().To(And(Satisfy(usage.Is), MatchError(HavePrefix("the workload fits no node"))))
	tiny := []Shape{{Allocatable: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("200Mi")}}}
	g.Expect(scale(tiny, workload.DaemonSets[:1], 5)).Error().To(MatchError(ContainSubstring("has too little memory")))
	g.Expect(scale(tiny, workload.DaemonSets[1:2], 5)).To(HaveField("Shapes", HaveEach(HaveField("Allocatable", HaveKeyWithValue(corev1.ResourceMemory, resource.MustParse("200Mi"))))))

	unsatisfiable := daemonSet("", "a", "a", podRule("podAffinity", "absent", "topologyKey: kubernetes.io/hostname"))
	g.Expect(Read(stdinPath, "", strings.NewReader(unsatisfiable), nil, []int{1}, nil)).Error().To(And(Satisfy(usage.Is), MatchError(ContainSubstring("didn't match pod affinity rules"))))
}

func daemonSet(namespace, name, app, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {namespace: %q, name: %s}, spec: {template: {metadata: {labels: {app: %s}}, spec: {containers: [{name: a}], %s}}}}\n",
		namespace, name, app, fields)
}

func podRule(kind, app, fields string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, %s}]}}", kind, app, fields)
}

func TestEachNodeRunsWhatItWouldInTheUsersCluster(t *testing.T) {
	const host = "topologyKey: kubernetes.io/hostname"
	long := strings.Repeat("long.", 20) + "name"
	nodes := filepath.Join(t.TempDir(), "nodes.yaml")
	text := ""
	for _, n := range [][3]string{{"n1", "h1", "east"}, {"n2", "h2", "east"}, {long, "h3", "west"}} {
		text += fmt.Sprintf("---\n{kind: Node, metadata: {name: %s, labels: {kubernetes.io/hostname: %s, zone: %s}}, status: {allocatable: {pods: 2}}}\n", n[0], n[1], n[2])
	}
	NewWithT(t).Expect(os.WriteFile(nodes, []byte(text), 0o644)).To(Succeed())
	nodeRule := func(term string) string {
		return "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{" + term + "}]}}}"
	}
	class := func(fields string) string {
		return "---\n{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: mine}, " + fields + "}\n"
	}
	a, b := daemonSet("one", "a", "a", ""), daemonSet("one", "b", "b", "")
	for name, c := range map[string]struct {
		workload string
		want     []string
	}{
		"a host name":              {a + daemonSet("", "b", "b", "nodeSelector: {kubernetes.io/hostname: h2}"), []string{"a b", "a"}},
		"a node's name":            {a + daemonSet("", "b", "b", "nodeName: "+long), []string{"a b", "a"}},
		"all but a host name":      {a + daemonSet("", "b", "b", nodeRule("matchExpressions: [{key: kubernetes.io/hostname, operator: NotIn, values: [h1]}]")), []string{"a b", "a"}},
		"a name as a field":        {a + daemonSet("", "b", "b", nodeRule("matchFields: [{key: metadata.name, operator: In, values: [n1]}]")), []string{"a b", "a"}},
		"a rule within a zone":     {daemonSet("", "a", "a", "nodeName: n1") + daemonSet("", "b", "b", podRule("podAffinity", "a", "topologyKey: zone")), []string{"a b", "b", ""}},
		"its own namespace":        {a + daemonSet("one", "b", "b", podRule("podAntiAffinity", "a", host)), []string{"a"}},
		"not another namespace":    {a + daemonSet("two", "b", "a", podRule("podAntiAffinity", "a", host)), []string{"a b"}},
		"a namespace it names":     {a + daemonSet("two", "b", "b", podRule("podAffinity", "a", host+", namespaces: [one]")), []string{"a b"}},
		"a namespace without pods": {a + daemonSet("one", "b", "b", podRule("podAffinity", "a", host+", namespaces: [three]")), []string{"a"}},
		"all namespaces":           {a + daemonSet("two", "b", "b", podRule("podAffinity", "a", host+", namespaceSelector: {}")), []string{"a b"}},
		"a namespace it selects":   {a + daemonSet("two", "b", "b", podRule("podAffinity", "a", host+", namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: two}}")), []string{"a"}},
		"a class of the user's":    {a + b + daemonSet("", "c", "c", "priorityClassName: mine") + class("value: 5"), []string{"a c"}},
		"a default class":          {daemonSet("", "c", "c", "priorityClassName: unknown") + a + b + class("value: 5, globalDefault: true"), []string{"a b"}},
	} {
		cluster, err := Read(stdinPath, nodes, strings.NewReader(c.workload), nil, []int{1}, nil)
		NewWithT(t).Expect(err).NotTo(HaveOccurred(), name)
		NewWithT(t).Expect(cluster.Sizes).To(ConsistOf(len(c.want)), name)
		NewWithT(t).Expect(running(cluster.DaemonSets, cluster.Models[1].Shapes)).To(ConsistOf(c.want), name)
	}
}
