package census

import (
	"maps"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

var start = time.Unix(1_800_000_000, 0)

func anyChange(t *rapid.T, generation *int64) *history.Change {
	node := rapid.SampledFrom([]string{"a", "b", "c"})
	change := &history.Change{Gone: rapid.IntRange(0, 4).Draw(t, "gone") == 0}
	switch template := rapid.SampledFrom([]string{"v1", "v2"}).Draw(t, "template"); rapid.IntRange(0, 5).Draw(t, "kind") {
	case 0:
		*generation++
		change.Gone, change.DaemonSet = false, objects.DaemonSet("d", "pool", objects.Template(template), objects.Requiring(objects.Term("role", corev1.NodeSelectorOpDoesNotExist)))
		change.DaemonSet.Generation = *generation
	case 1, 2:
		state := rapid.SampledFrom([]objects.NodeOption{objects.SkipContainerCreating(), objects.Label("role", ""), objects.Unlabel(objects.PoolLabel), objects.Taint("t", corev1.TaintEffectNoSchedule)})
		change.Node = objects.Node(node.Draw(t, "node"), "fleet", "pool", state.Draw(t, "state"))
	default:
		on := node.Draw(t, "on")
		change.Pod = objects.Pod(on+rapid.SampledFrom([]string{"1", "2"}).Draw(t, "pod"), on)
		change.Pod.UID, change.Pod.Labels = types.UID(change.Pod.Name), map[string]string{DaemonSetLabel: "d", daemonset.TemplateLabel: template}
		change.Pod.Status.Phase = rapid.SampledFrom([]corev1.PodPhase{corev1.PodRunning, corev1.PodRunning, corev1.PodFailed}).Draw(t, "phase")
		if since := rapid.IntRange(-1, 3).Draw(t, "ready since"); since >= 0 {
			timestamp := metav1.NewTime(start.Add(time.Duration(since) * time.Second))
			change.Pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: timestamp}}
		}
	}
	return change
}

func TestTheRunningCountsAreThoseOfACountFromScratch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c, generation, now := New(UnavailableRule(func(p *Pod) time.Time { byTimestamp, _ := p.AvailableAt(); return byTimestamp })), int64(0), start.Add(time.Second)
		c.Apply(history.Event{At: start, Change: &history.Change{DaemonSet: objects.DaemonSet("d", "pool")}})
		for range rapid.IntRange(1, 40).Draw(t, "events") {
			change := anyChange(t, &generation)
			if change.Pod != nil && c.Pods[change.Pod.UID] != nil && !c.Pods[change.Pod.UID].Gone.IsZero() {
				continue // No UID comes back.
			}
			c.Apply(history.Event{At: start, Change: change})

			state := c.DaemonSets["d"]
			var wanted, up, done, down int
			for name, node := range c.Nodes {
				if fit, _ := daemonset.FitOf(&state.Spec.Template.Spec, node); fit != daemonset.Eligible {
					continue
				}
				pods := slices.DeleteFunc(slices.Collect(maps.Values(c.Pods)), func(p *Pod) bool { return p.Node != name || !p.Gone.IsZero() })
				wanted++
				if slices.ContainsFunc(pods, (*Pod).LiveAndReady) {
					up++
				}
				if len(pods) == 1 && pods[0].LiveAndReady() && pods[0].Current() {
					done++
				}
				if !slices.ContainsFunc(pods, func(p *Pod) bool {
					since, _ := daemonset.ReadySince(p.Pod)
					return p.LiveAndReady() && !since.After(now)
				}) {
					down++
				}
			}
			NewWithT(t).Expect([]int{state.Desired, state.Ready, state.Done, state.Gauge(0, now)}).To(Equal([]int{wanted, up, done, down}))
		}
	})
}

func TestALateStatusDoesNotUndoASpecThatWasSent(t *testing.T) {
	g, c := NewWithT(t), New()
	sent := objects.DaemonSet("d", "pool", objects.Template("v2"))
	sent.Generation = 2
	c.Apply(history.Event{Change: &history.Change{DaemonSet: sent}})
	c.Apply(history.Event{Change: &history.Change{DaemonSet: &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: "d"}, Status: appsv1.DaemonSetStatus{ObservedGeneration: 1}}}})
	g.Expect(daemonset.CurrentTemplate(c.DaemonSets["d"].DaemonSet)).To(Equal("v2"))
	g.Expect(c.DaemonSets["d"].RemainingWork(nil)).To(Equal(1))
	g.Expect(c.DaemonSets["d"].RemainingWork([]string{"observedGeneration"})).To(BeZero())
}

// podOn builds a pod of the DaemonSet "d".
func podOn(node, template string, ready bool) *corev1.Pod {
	pod := objects.Pod(node+"-"+template, node)
	pod.UID = types.UID(pod.Name)
	pod.Labels = map[string]string{DaemonSetLabel: "d", daemonset.TemplateLabel: template}
	if ready {
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
	}
	return pod
}

// rollingToV2 returns a census with the nodes a and b, and the DaemonSet "d" at the template v2.
func rollingToV2(strategy objects.DaemonSetOption, pods ...*corev1.Pod) *Census {
	c := New()
	c.Apply(history.Event{Change: &history.Change{DaemonSet: objects.DaemonSet("d", "pool", objects.Template("v2"), strategy)}})
	for _, name := range []string{"a", "b"} {
		c.Apply(history.Event{Change: &history.Change{Node: objects.Node(name, "fleet", "pool")}})
	}
	for _, pod := range pods {
		c.Apply(history.Event{At: start, Change: &history.Change{Pod: pod}})
	}
	return c
}

func TestSettled(t *testing.T) {
	oldA, oldB, newA, newB := podOn("a", "v1", true), podOn("b", "v1", true), podOn("a", "v2", true), podOn("b", "v2", true)
	pendingA := podOn("a", "v2", false)
	for name, c := range map[string]struct {
		strategy       objects.DaemonSetOption
		pods           []*corev1.Pod
		blockedA       bool
		ready, updated int32
		want           bool
	}{
		"every node updated":                {objects.MaxUnavailable("1"), []*corev1.Pod{newA, newB}, false, 2, 2, true},
		"a stale status":                    {objects.MaxUnavailable("1"), []*corev1.Pod{newA, newB}, false, 1, 2, false},
		"an old pod left":                   {objects.MaxUnavailable("1"), []*corev1.Pod{newA, oldB}, false, 2, 1, false},
		"a blocked node uses up the budget": {objects.MaxUnavailable("1"), []*corev1.Pod{pendingA, oldB}, true, 1, 1, true},
		"a blocked node leaves budget":      {objects.MaxUnavailable("2"), []*corev1.Pod{pendingA, oldB}, true, 1, 1, false},
		"a blocked surge uses up maxSurge":  {objects.MaxSurge("1"), []*corev1.Pod{oldA, pendingA, oldB}, true, 2, 0, true},
		"a blocked surge leaves budget":     {objects.MaxSurge("2"), []*corev1.Pod{oldA, pendingA, oldB}, true, 2, 0, false},
		"only a blocked surge left":         {objects.MaxSurge("2"), []*corev1.Pod{oldA, pendingA, newB}, true, 2, 1, true},
	} {
		ds := rollingToV2(c.strategy, c.pods...).DaemonSets["d"]
		if c.blockedA {
			ds.SetUnschedulable("a", "Insufficient cpu")
		}
		ds.Status = appsv1.DaemonSetStatus{
			DesiredNumberScheduled: 2, NumberReady: c.ready, NumberAvailable: c.ready, UpdatedNumberScheduled: c.updated,
		}
		NewWithT(t).Expect(ds.Settled(nil)).To(Equal(c.want), name)
	}
}

func TestADeletionIsTheSubjectsUnlessRollcallAskedForIt(t *testing.T) {
	for _, byHarness := range []bool{false, true} {
		pod := podOn("a", "v2", true)
		c := rollingToV2(objects.OnDelete(), pod)
		if byHarness {
			c.Apply(history.Event{Stimulus: &history.Stimulus{Deletes: pod.UID}})
		}
		change := c.Apply(history.Event{At: start, Change: &history.Change{Pod: pod, Gone: true}})
		NewWithT(t).Expect(change.DeletedBySubject()).To(Equal(!byHarness))
	}
}
