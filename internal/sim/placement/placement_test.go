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

// daemonSet returns a DaemonSet whose pods have the label app=name. fields is the pod spec in YAML.
func daemonSet(name, fields string) *appsv1.DaemonSet {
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

func gceDisk(readOnly bool) string {
	return fmt.Sprintf("volumes: [{gcePersistentDisk: {pdName: data, readOnly: %t}}]", readOnly)
}

const port = "containers: [{ports: [{containerPort: 80, hostPort: 80}]}]"

func TestPendingReasons(t *testing.T) {
	nodes := []*corev1.Node{node("n1", "east"), node("n2", "east"), node("n3", "east"), node("n4", "west")}
	type want struct {
		daemonSet string
		reason    Reason
		pods      int
	}
	for name, c := range map[string]struct {
		specs []string
		want  want
	}{
		"all fit":                {[]string{cpu("1"), cpu("1")}, want{}},
		"the first given wins":   {[]string{cpu("1"), cpu("1100m")}, want{"b", "Insufficient cpu", 4}},
		"the priority wins":      {[]string{cpu("1"), cpu("1100m") + ", priorityClassName: system-node-critical"}, want{"a", "Insufficient cpu", 4}},
		"a limit is a request":   {[]string{"containers: [{resources: {limits: {example.com/gpu: 1}}}]"}, want{"a", "Insufficient example.com/gpu", 4}},
		"init containers end":    {[]string{cpu("1500m") + ", initContainers: [{resources: {requests: {cpu: 2}}}]"}, want{}},
		"sidecars add up":        {[]string{cpu("1500m") + ", initContainers: [{restartPolicy: Always, resources: {requests: {cpu: 1}}}]"}, want{"a", "Insufficient cpu", 4}},
		"the number of pods":     {[]string{"", "", "", ""}, want{"d", TooManyPods, 4}},
		"the host's network":     {[]string{port, "hostNetwork: true, containers: [{ports: [{containerPort: 80}]}]"}, want{"b", reasonHostPort, 4}},
		"another protocol":       {[]string{port, "containers: [{ports: [{containerPort: 80, hostPort: 80, protocol: UDP}]}]"}, want{}},
		"a disk used twice":      {[]string{gceDisk(false), gceDisk(true)}, want{"b", reasonDisk, 4}},
		"a read-only disk":       {[]string{gceDisk(true), gceDisk(true)}, want{}},
		"a pod-level limit":      {[]string{"resources: {limits: {cpu: 3}}"}, want{"a", "Insufficient cpu", 4}},
		"a container's request":  {[]string{"resources: {limits: {cpu: 3}}, " + cpu("1")}, want{}},
		"follows a later one":    {[]string{rule("podAffinity", "b", corev1.LabelHostname), ""}, want{}},
		"follows in the zone":    {[]string{rule("podAffinity", "b", "zone"), "nodeSelector: {kubernetes.io/hostname: n2}"}, want{"a", reasonPodAffinity, 1}},
		"follows itself":         {[]string{rule("podAffinity", "a", "zone")}, want{"a", reasonPodAffinity, 1}},
		"one in each zone":       {[]string{rule("podAntiAffinity", "a", "zone")}, want{"a", reasonPodAntiAffinity, 2}},
		"kept off by another":    {[]string{rule("podAntiAffinity", "b", corev1.LabelHostname), ""}, want{"b", reasonExistingAntiAffinity, 4}},
		"spread sees one node":   {[]string{spread("a", "zone", "")}, want{}},
		"spread over all nodes":  {[]string{spread("a", "zone", "nodeAffinityPolicy: Ignore")}, want{"a", reasonSpread, 1}},
		"spread lacks its label": {[]string{spread("a", "rack", "")}, want{"a", reasonSpreadLabel, 4}},
	} {
		var daemonSets []*appsv1.DaemonSet
		for i, fields := range c.specs {
			daemonSets = append(daemonSets, daemonSet(string(rune('a'+i)), fields))
		}
		var got want
		for _, reasons := range NewWorkload(daemonSets).Predict(nodes).Pending {
			NewWithT(t).Expect(reasons).To(HaveLen(1), name)
			for name, reason := range reasons {
				got = want{name, reason, got.pods + 1}
			}
		}
		NewWithT(t).Expect(got).To(Equal(c.want), name)
	}
}

func TestCompetingDaemonSetsComeInWaves(t *testing.T) {
	g, nodes := NewWithT(t), []*corev1.Node{node("n1", "east")}
	a, b, c := daemonSet("a", port), daemonSet("b", port), daemonSet("c", "")
	g.Expect(NewWorkload([]*appsv1.DaemonSet{a, b, c}).Predict(nodes).Waves()).To(Equal([][]*appsv1.DaemonSet{{a, c}, {b}}))

	low, high := daemonSet("low", cpu("1")), daemonSet("high", cpu("1")+", priority: 5")
	both := []*appsv1.DaemonSet{low, high}
	g.Expect(NewWorkload(both).Predict(nodes).UpdateWaves(both)).To(Equal([][]*appsv1.DaemonSet{both}))
	g.Expect(yaml.Unmarshal([]byte("rollingUpdate: {maxSurge: 1}"), &high.Spec.UpdateStrategy)).To(Succeed())
	g.Expect(NewWorkload(both).Predict(nodes).UpdateWaves(both)).To(Equal([][]*appsv1.DaemonSet{{high}, {low}}))
}

func TestNodeFilters(t *testing.T) {
	taint := func(effect corev1.TaintEffect) corev1.NodeSpec {
		return corev1.NodeSpec{Taints: []corev1.Taint{{Key: "gpu", Value: "yes", Effect: effect}}}
	}
	for name, c := range map[string]struct {
		node corev1.NodeSpec
		pod  string
		want Reason
	}{
		"cordoned":           {corev1.NodeSpec{Unschedulable: true}, "", reasonCordoned},
		"tolerates a cordon": {corev1.NodeSpec{Unschedulable: true}, "tolerations: [{key: node.kubernetes.io/unschedulable, operator: Exists}]", ""},
		"tainted":            {taint(corev1.TaintEffectNoSchedule), "", "node(s) had untolerated taint {gpu: yes}"},
		"a preferred taint":  {taint(corev1.TaintEffectPreferNoSchedule), "", ""},
		"another zone":       {corev1.NodeSpec{}, "nodeSelector: {zone: west}", reasonNodeAffinity},
	} {
		cluster, n := NewCluster(), node("n", "east")
		n.Spec = c.node
		cluster.SetNode("n", n)
		pod := NewPod(&corev1.Pod{Spec: daemonSet("a", c.pod).Spec.Template.Spec})
		NewWithT(t).Expect(cluster.Schedule(pod, "n", "key").Reason).To(Equal(c.want), name)
	}
}

func TestRulesThatDependOnOtherNodes(t *testing.T) {
	for fields, want := range map[string]struct {
		spans bool
		keys  []string
	}{
		rule("podAntiAffinity", "a", corev1.LabelHostname):              {},
		rule("podAffinity", "b", corev1.LabelHostname):                  {},
		rule("podAffinity", "a", corev1.LabelHostname):                  {spans: true},
		rule("podAntiAffinity", "b", "zone"):                            {true, []string{"zone"}},
		spread("a", "zone", ""):                                         {},
		spread("a", "zone", "nodeAffinityPolicy: Ignore"):               {true, []string{"zone"}},
		spread("a", corev1.LabelHostname, "nodeAffinityPolicy: Ignore"): {spans: true},
	} {
		workload := NewWorkload([]*appsv1.DaemonSet{daemonSet("a", fields)})
		NewWithT(t).Expect(workload.SpansNodes()).To(Equal(want.spans), fields)
		NewWithT(t).Expect(workload.DomainKeys()).To(ConsistOf(want.keys), fields)
	}
}

func TestCapacityBesideTheForecastPods(t *testing.T) {
	g := NewWithT(t)
	forecast := NewWorkload([]*appsv1.DaemonSet{daemonSet("a", cpu("1")), daemonSet("b", port)}).Predict([]*corev1.Node{node("n", "east")})
	g.Expect(forecast.SurgeReason("a", "n")).To(BeEmpty())
	g.Expect(forecast.SurgeReason("b", "n")).To(Equal(reasonHostPort))
	g.Expect(forecast.Fits("n", corev1.ResourceList{"pods": resource.MustParse("1"), "cpu": resource.MustParse("1")})).To(BeTrue())
	g.Expect(forecast.Fits("n", corev1.ResourceList{"pods": resource.MustParse("2")})).To(BeFalse())
	g.Expect(forecast.Fits("n", corev1.ResourceList{"cpu": resource.MustParse("1001m")})).To(BeFalse())
}

func TestAPodHoldsItsResourcesUntilItIsGoneAndThenTheNomineeDoes(t *testing.T) {
	g, c := NewWithT(t), NewCluster()
	c.SetNode("n", node("n", "east"))
	victim := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{UID: "victim"}, Spec: daemonSet("a", cpu("2")+", nodeName: node").Spec.Template.Spec}
	waiting, nominee := podOf(daemonSet("b", cpu("1")), "waiting"), podOf(daemonSet("c", cpu("2")+", priority: 1"), "nominee")
	c.Observe(victim, "n", false)
	g.Expect(InsufficientResources(Requests(victim), node("n", "east"), []*corev1.Pod{victim})).To(ConsistOf(corev1.ResourceCPU))
	c.Nominate(nominee, "n")

	victim.DeletionTimestamp = &metav1.Time{}
	c.Observe(victim, "n", false)
	g.Expect(c.HasTerminatingPod("n")).To(BeTrue())
	g.Expect(c.Schedule(nominee, "n", "nominee").Victims).To(HaveLen(1))

	c.Observe(victim, "n", true)
	g.Expect(c.TakeRetries()).To(ConsistOf("nominee"))
	g.Expect(c.Schedule(waiting, "n", "waiting").Unschedulable()).To(BeTrue())
	g.Expect(c.Schedule(nominee, "n", "nominee")).To(BeZero())
}

func podOf(ds *appsv1.DaemonSet, uid string) *Pod {
	p := FromTemplate(ds, "")
	p.UID = types.UID(uid)
	return p
}

func TestPreemptionSelectsFewestVictimsOfLowestPriority(t *testing.T) {
	g, c := NewWithT(t), NewCluster()
	c.SetNode("n", node("n", "east"))
	for i, amount := range []string{"100m", "900m", "900m"} {
		c.SetPod(podOf(daemonSet("low", cpu(amount)+fmt.Sprint(", priority: ", i)), fmt.Sprint(i)), "n")
	}
	try := func(fields string) Decision { return c.Schedule(podOf(daemonSet("high", fields), "high"), "n", "key") }
	g.Expect(try(cpu("1") + ", priority: 9").Victims).To(ConsistOf(HaveField("UID", types.UID("1"))))
	g.Expect(try(cpu("2") + ", priority: 2").Unschedulable()).To(BeTrue())
	g.Expect(try(cpu("1") + ", priority: 9, preemptionPolicy: Never").Unschedulable()).To(BeTrue())
}

// A pod that isn't retried would stay Pending for good, though it fits.
func TestIncrementalViewMatchesAFreshOneAndRetriesEveryPodThatFits(t *testing.T) {
	daemonSets := []*appsv1.DaemonSet{
		daemonSet("a", cpu("1")), daemonSet("b", port), daemonSet("c", rule("podAffinity", "a", "zone")), daemonSet("d", rule("podAntiAffinity", "b", "zone")),
		daemonSet("e", spread("e", "zone", "nodeAffinityPolicy: Ignore")), daemonSet("f", rule("podAffinity", "f", "zone")), daemonSet("g", cpu("2")+", priority: 1"),
	}
	rapid.Check(t, func(t *rapid.T) {
		g, c := NewWithT(t), NewCluster()
		nodes, bound, waiting := map[string]*corev1.Node{}, map[string]candidate{}, map[string]candidate{}
		for range rapid.IntRange(1, 60).Draw(t, "steps") {
			name, ds := rapid.SampledFrom([]string{"n1", "n2", "n3"}).Draw(t, "node"), rapid.SampledFrom(daemonSets).Draw(t, "set")
			key := ds.Name + name
			switch kind := rapid.IntRange(0, 9).Draw(t, "kind"); {
			case kind == 0:
				nodes[name] = nil
				c.SetNode(name, nil)
			case kind < 4:
				nodes[name] = node(name, rapid.SampledFrom([]string{"east", "west"}).Draw(t, "zone"))
				c.SetNode(name, nodes[name])
			case c.IsBound(types.UID(key)):
				delete(bound, key)
				c.RemovePod(types.UID(key), name)
			case c.Schedule(podOf(ds, key), name, key).Reason == "":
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
			for _, key := range c.TakeRetries() {
				if w, waits := waiting[key]; waits {
					reason := c.Schedule(w.pod, w.node, key).Reason
					g.Expect(reason).To(Equal(fresh.Schedule(w.pod, w.node, key).Reason), key)
					if reason == "" {
						delete(waiting, key)
					}
				}
			}
			for key, w := range waiting {
				g.Expect(fresh.Schedule(w.pod, w.node, key).Reason).NotTo(BeEmpty(), key)
			}
		}
	})
}

// BenchmarkReplacingAPod should take the same time at each size.
func BenchmarkReplacingAPod(b *testing.B) {
	daemonSets := []*appsv1.DaemonSet{
		daemonSet("a", cpu("1")+", "+rule("podAntiAffinity", "a", corev1.LabelHostname)), daemonSet("b", rule("podAffinity", "a", "zone")),
		daemonSet("c", spread("c", corev1.LabelHostname, "nodeAffinityPolicy: Ignore")),
	}
	for _, size := range []int{100, 10_000} {
		b.Run(fmt.Sprint("nodes=", size), func(b *testing.B) {
			var nodes []*corev1.Node
			for i := range size {
				nodes = append(nodes, node(fmt.Sprint("n", i), fmt.Sprint(i%3)))
			}
			c := NewWorkload(daemonSets).Predict(nodes).cluster
			pods := append([]*Pod(nil), c.nodeInfos["n0"].pods...)
			for b.Loop() {
				for _, p := range pods {
					c.RemovePod(p.UID, "n0")
					if decision := c.Schedule(p, "n0", ""); decision.Reason != "" {
						b.Fatal(decision.Reason)
					}
					c.SetPod(p, "n0")
				}
			}
		})
	}
}
