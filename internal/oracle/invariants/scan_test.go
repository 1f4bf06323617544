package invariants

import (
	"strconv"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// condensedBuilder builds a condensed history of one DaemonSet, with a Ready pod p0, p1 and p2 on each of three nodes.
type condensedBuilder struct {
	history.History
	now  time.Time
	ds   *appsv1.DaemonSet
	pods map[string]*corev1.Pod
}

func condensed(options ...objects.DaemonSetOption) *condensedBuilder {
	c := &condensedBuilder{History: history.History{Condensed: true}, now: time.Unix(1_800_000_000, 0), ds: objects.DaemonSet("d", "pool"), pods: map[string]*corev1.Pod{}}
	c.spec(options...)
	for _, n := range []string{"0", "1", "2"} {
		c.node("n" + n)
		c.creates("p"+n, "n"+n)
		c.ready("p"+n, 0)
	}
	c.now = c.now.Add(time.Minute)
	return c
}

func (c *condensedBuilder) add(change history.Change) {
	c.Events = append(c.Events, history.Event{At: c.now, Change: &change})
}

func (c *condensedBuilder) spec(options ...objects.DaemonSetOption) {
	c.ds = c.ds.DeepCopy()
	c.ds.Generation++
	for _, option := range options {
		option(c.ds)
	}
	c.add(history.Change{DaemonSet: c.ds})
}

func (c *condensedBuilder) reports(generation int64, ready int32) {
	c.add(history.Change{DaemonSet: &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "d", ResourceVersion: "1"}, Status: appsv1.DaemonSetStatus{
		ObservedGeneration: generation, DesiredNumberScheduled: 3, CurrentNumberScheduled: 3, NumberUnavailable: 3 - ready, UpdatedNumberScheduled: 3, NumberReady: ready, NumberAvailable: ready,
	}}})
}

func (c *condensedBuilder) closes() {
	c.Events = append(c.Events, history.Event{At: c.now, Barrier: &history.Barrier{Closing: true}})
}

func (c *condensedBuilder) node(name string, options ...objects.NodeOption) {
	c.add(history.Change{Node: objects.Node(name, "fleet", "pool", options...)})
}

func (c *condensedBuilder) creates(name, node string) {
	pod := objects.Pod(name, node)
	pod.UID, pod.Labels = types.UID(name), map[string]string{census.DaemonSetLabel: "d", daemonset.TemplateLabel: daemonset.CurrentTemplate(c.ds)}
	c.pods[name] = pod
	c.add(history.Change{Pod: pod})
}

func (c *condensedBuilder) ready(name string, clock time.Duration) {
	c.pods[name] = c.pods[name].DeepCopy()
	c.pods[name].Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(c.now.Add(clock))}}
	c.add(history.Change{Pod: c.pods[name]})
}

func (c *condensedBuilder) deletes(name string) { c.add(history.Change{Pod: c.pods[name], Gone: true}) }

// replaces takes n0 through an update, by its own clock, and a while later deletes the next pod.
func (c *condensedBuilder) replaces(clock, delay time.Duration) {
	c.node("n0", objects.Clock(clock))
	c.spec(objects.Template("v2"), objects.MinReady(10*time.Second))
	c.deletes("p0")
	c.creates("a", "n0")
	c.ready("a", clock)
	c.now = c.now.Add(delay)
	c.deletes("p1")
}

func TestScanningACondensedHistory(t *testing.T) {
	surging, v2, unlabel := objects.MaxSurge("1"), objects.Template("v2"), objects.Unlabel(objects.PoolLabel)
	for name, test := range map[string]struct {
		then func(*condensedBuilder)
		want Guarantee
	}{
		"a pod for a node that was never eligible": {func(c *condensedBuilder) { c.node("x", unlabel); c.creates("a", "x") }, EligibleNodesOnly},
		"a pod for a node that was eligible":       {func(c *condensedBuilder) { c.node("x"); c.node("x", unlabel); c.creates("a", "x") }, ""},
		"a second pod":                             {func(c *condensedBuilder) { c.creates("a", "n0") }, OnePodPerNode},
		"a surge pod of the same template":         {func(c *condensedBuilder) { c.spec(surging); c.creates("a", "n0") }, OnePodPerNode},
		"a surge pod":                              {func(c *condensedBuilder) { c.spec(surging, v2); c.creates("a", "n0") }, ""},
		"two surge pods":                           {func(c *condensedBuilder) { c.spec(surging, v2); c.creates("a", "n0"); c.creates("b", "n1") }, SurgeBudget},
		"the old pod before the new is up":         {func(c *condensedBuilder) { c.spec(surging, v2); c.creates("a", "n0"); c.deletes("p0") }, AvailabilityBudget},
		"a healthy pod deleted":                    {func(c *condensedBuilder) { c.deletes("p0") }, HealthyPodsStay},
		"from a node that came back":               {func(c *condensedBuilder) { c.node("n0", unlabel); c.node("n0"); c.deletes("p0") }, ""},
		"by rollcall": {func(c *condensedBuilder) {
			c.Events = append(c.Events, history.Event{Stimulus: &history.Stimulus{Deletes: "p0"}})
			c.deletes("p0")
		}, ""},
		"another's pod": {func(c *condensedBuilder) {
			c.pods["x"] = objects.Pod("x", "n0")
			c.add(history.Change{Pod: c.pods["x"]})
			c.deletes("x")
		}, OwnObjectsOnly},
		"two old pods at once":        {func(c *condensedBuilder) { c.spec(v2); c.deletes("p0"); c.deletes("p1") }, AvailabilityBudget},
		"the next too early":          {func(c *condensedBuilder) { c.replaces(0, 9*time.Second) }, AvailabilityBudget},
		"the next in time":            {func(c *condensedBuilder) { c.replaces(0, 10*time.Second) }, ""},
		"by a slow clock":             {func(c *condensedBuilder) { c.replaces(-time.Hour, 0) }, ""},
		"by true time":                {func(c *condensedBuilder) { c.replaces(time.Hour, 10*time.Second) }, ""},
		"a generation that goes back": {func(c *condensedBuilder) { c.reports(2, 3); c.reports(1, 3) }, GenerationNeverBack},
		"a right status":              {func(c *condensedBuilder) { c.reports(1, 3); c.closes() }, ""},
		"a wrong status":              {func(c *condensedBuilder) { c.reports(1, 2); c.closes() }, StatusMatchesPods},
	} {
		c := condensed()
		test.then(c)
		var got Guarantee
		for _, v := range Check(&c.History) {
			got += v.Guarantee
		}
		NewWithT(t).Expect(got).To(Equal(test.want), name)
	}
}

// BenchmarkScan shows that the cost of an event doesn't grow with the cluster.
func BenchmarkScan(b *testing.B) {
	for _, nodes := range []int{100, 10_000} {
		c := condensed(objects.MinReady(time.Second))
		for i := range nodes {
			name := strconv.Itoa(i + 3)
			c.node("n" + name)
			c.creates("p"+name, "n"+name)
			c.ready("p"+name, 0)
		}
		c.now = c.now.Add(time.Minute)
		c.spec(objects.Template("v2"))
		for i := range nodes {
			name := strconv.Itoa(i)
			c.deletes("p" + name)
			c.creates("q"+name, "n"+name)
			c.ready("q"+name, 0)
			c.now = c.now.Add(2 * time.Second)
		}
		b.Run(strconv.Itoa(nodes), func(b *testing.B) {
			for b.Loop() {
				NewWithT(b).Expect(Check(&c.History)).To(BeEmpty())
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(c.Events)), "ns/event")
		})
	}
}
