package placement

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

// set is a DaemonSet whose pods have its name as their label app, with the fields of a pod's spec in YAML.
func set(name, fields string) *appsv1.DaemonSet {
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name}}
	ds.Spec.Template.Labels = map[string]string{"app": name}
	if err := yaml.UnmarshalStrict([]byte("{"+fields+"}"), &ds.Spec.Template.Spec); err != nil {
		panic(err)
	}
	return ds
}

func node(name, zone string) *corev1.Node {
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, "zone": zone}},
		Status:     corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourcePods: resource.MustParse("3")}},
	}
}

func cpu(amount string) string { return "containers: [{resources: {requests: {cpu: " + amount + "}}}]" }

func rule(kind, app, key string) string {
	return fmt.Sprintf("affinity: {%s: {requiredDuringSchedulingIgnoredDuringExecution: [{labelSelector: {matchLabels: {app: %s}}, topologyKey: %s}]}}", kind, app, key)
}

func spread(app, key, more string) string {
	return fmt.Sprintf("topologySpreadConstraints: [{maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %s}}, topologyKey: %s, %s}]", app, key, more)
}

const port = "containers: [{ports: [{containerPort: 80, hostPort: 80}]}]"

func TestWhatStaysPending(t *testing.T) {
	nodes := []*corev1.Node{node("n1", "east"), node("n2", "east"), node("n3", "east"), node("n4", "west")}
	type want struct {
		set    string
		reason Reason
		pods   int
	}
	for name, c := range map[string]struct {
		specs []string
		want  want
	}{
		"all fit":                {[]string{cpu("1"), cpu("1")}, want{}},
		"the first given wins":   {[]string{cpu("1"), cpu("1100m")}, want{"b", "Insufficient cpu", 4}},
		"the priority wins":      {[]string{cpu("1"), cpu("1100m") + ", priorityClassName: system-node-critical"}, want{"a", "Insufficient cpu", 4}},
		"a limit is a request":   {[]string{"containers: [{resources: {limits: {example.com/gpu: 1}}}]"}, want{"a", "Insufficient example.com/gpu", 4}},
		"init containers rest":   {[]string{cpu("1500m") + ", initContainers: [{resources: {requests: {cpu: 2}}}]"}, want{}},
		"sidecars add up":        {[]string{cpu("1500m") + ", initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}]"}, want{"a", "Insufficient cpu", 4}},
		"the number of pods":     {[]string{"", "", "", ""}, want{"d", TooManyPods, 4}},
		"the host's network":     {[]string{port, "hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]"}, want{"b", PortTaken, 4}},
		"another protocol":       {[]string{port, "containers: [{ports: [{containerPort: 80, hostPort: 80, protocol: UDP}]}]"}, want{}},
		"follows a later one":    {[]string{rule("podAffinity", "b", corev1.LabelHostname), ""}, want{}},
		"follows in the zone":    {[]string{rule("podAffinity", "b", "zone"), "nodeSelector: {kubernetes.io/hostname: n2}"}, want{"a", PodAffinity, 1}},
		"follows itself":         {[]string{rule("podAffinity", "a", "zone")}, want{"a", PodAffinity, 1}},
		"one in each zone":       {[]string{rule("podAntiAffinity", "a", "zone")}, want{"a", PodAntiAffinity, 2}},
		"kept off by another":    {[]string{rule("podAntiAffinity", "b", corev1.LabelHostname), ""}, want{"b", ExistingAntiAffinity, 4}},
		"spread sees one node":   {[]string{spread("a", "zone", "")}, want{}},
		"spread over all nodes":  {[]string{spread("a", "zone", "nodeAffinityPolicy: Ignore")}, want{"a", Spread, 1}},
		"spread lacks its label": {[]string{spread("a", "rack", "")}, want{"a", SpreadLabelMissing, 4}},
	} {
		var sets []*appsv1.DaemonSet
		for i, fields := range c.specs {
			sets = append(sets, set(string(rune('a'+i)), fields))
		}
		var got want
		for _, reasons := range NewWorkload(sets).Predict(nodes).Pending {
			NewWithT(t).Expect(reasons).To(HaveLen(1), name)
			for name, reason := range reasons {
				got = want{name, reason, got.pods + 1}
			}
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestDaemonSetsThatCompeteComeInWaves(t *testing.T) {
	g, nodes := NewWithT(t), []*corev1.Node{node("n1", "east")}
	a, b, c := set("a", port), set("b", port), set("c", "")
	g.Expect(NewWorkload([]*appsv1.DaemonSet{a, b, c}).Predict(nodes).Waves()).To(Equal([][]*appsv1.DaemonSet{{a, c}, {b}}))

	low, high := set("low", cpu("1")), set("high", cpu("1")+", priority: 5")
	both := []*appsv1.DaemonSet{low, high}
	g.Expect(NewWorkload(both).Predict(nodes).UpdateWaves(both)).To(Equal([][]*appsv1.DaemonSet{both}))
	g.Expect(yaml.Unmarshal([]byte("rollingUpdate: {maxSurge: 1}"), &high.Spec.UpdateStrategy)).To(Succeed())
	g.Expect(NewWorkload(both).Predict(nodes).UpdateWaves(both)).To(Equal([][]*appsv1.DaemonSet{{high}, {low}}))
}

func podOf(ds *appsv1.DaemonSet, uid string) *Pod {
	p := FromTemplate(ds, "")
	p.UID = types.UID(uid)
	return p
}

func TestPreemptionTakesTheFewestAndLeastImportant(t *testing.T) {
	g, c := NewWithT(t), NewCluster()
	c.SetNode("n", node("n", "east"))
	for i, amount := range []string{"100m", "900m", "900m"} {
		c.SetPod(podOf(set("low", cpu(amount)+fmt.Sprint(", priority: ", i)), fmt.Sprint(i)), "n")
	}
	try := func(fields string) Verdict { return c.Try(podOf(set("high", fields), "high"), "n", "key") }
	g.Expect(try(cpu("1") + ", priority: 9").Victims).To(ConsistOf(HaveField("UID", types.UID("1"))))
	g.Expect(try(cpu("2") + ", priority: 2").Stuck()).To(BeTrue())
	g.Expect(try(cpu("1") + ", priority: 9, preemptionPolicy: Never").Stuck()).To(BeTrue())
}

// A pod that isn't woken would stay Pending for good, though it fits.
func TestRunningCountsAgreeWithAFreshViewAndWakeEveryPodThatFits(t *testing.T) {
	sets := []*appsv1.DaemonSet{
		set("a", cpu("1")), set("b", port), set("c", rule("podAffinity", "a", "zone")), set("d", rule("podAntiAffinity", "b", "zone")),
		set("e", spread("e", "zone", "nodeAffinityPolicy: Ignore")), set("f", rule("podAffinity", "f", "zone")), set("g", cpu("2")+", priority: 1"),
	}
	rapid.Check(t, func(t *rapid.T) {
		g, c := NewWithT(t), NewCluster()
		nodes, bound, waiting := map[string]*corev1.Node{}, map[string]candidate{}, map[string]candidate{}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			name, ds := rapid.SampledFrom([]string{"n1", "n2", "n3"}).Draw(t, "node"), rapid.SampledFrom(sets).Draw(t, "set")
			key := ds.Name + name
			switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
			case kind == 0:
				nodes[name] = nil
				c.SetNode(name, nil)
			case kind < 4:
				nodes[name] = node(name, rapid.SampledFrom([]string{"east", "west"}).Draw(t, "zone"))
				c.SetNode(name, nodes[name])
			case c.Has(types.UID(key)):
				delete(bound, key)
				c.RemovePod(types.UID(key), name)
			case c.Try(podOf(ds, key), name, key).Reason == "":
				delete(waiting, key)
				bound[key] = candidate{podOf(ds, key), name}
				c.SetPod(bound[key].pod, name)
			default:
				waiting[key] = candidate{podOf(ds, key), name}
			}
			fresh := NewCluster()
			for name, n := range nodes {
				fresh.SetNode(name, n)
			}
			for _, b := range bound {
				fresh.SetPod(b.pod, b.node)
			}
			for _, key := range c.Woken() {
				if w, waits := waiting[key]; waits {
					reason := c.Try(w.pod, w.node, key).Reason
					g.Expect(reason).To(Equal(fresh.Try(w.pod, w.node, key).Reason), key)
					if reason == "" {
						delete(waiting, key)
					}
				}
			}
			for key, w := range waiting {
				g.Expect(fresh.Try(w.pod, w.node, key).Reason).NotTo(BeEmpty(), key)
			}
		}
	})
}

// BenchmarkReplacingAPod should take the same time at each size.
func BenchmarkReplacingAPod(b *testing.B) {
	sets := []*appsv1.DaemonSet{
		set("a", cpu("1")+", "+rule("podAntiAffinity", "a", corev1.LabelHostname)), set("b", rule("podAffinity", "a", "zone")),
		set("c", spread("c", corev1.LabelHostname, "nodeAffinityPolicy: Ignore")),
	}
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			var nodes []*corev1.Node
			for i := range size {
				nodes = append(nodes, node(fmt.Sprint("n", i), fmt.Sprint(i%3)))
			}
			c := NewWorkload(sets).Predict(nodes).cluster
			pods := append([]*Pod(nil), c.hosts["n0"].pods...)
			for b.Loop() {
				for _, p := range pods {
					c.RemovePod(p.UID, "n0")
					if verdict := c.Try(p, "n0", ""); verdict.Reason != "" {
						b.Fatal(verdict.Reason)
					}
					c.SetPod(p, "n0")
				}
			}
		})
	}
}
