package bench

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/census"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

func TestNodeSecondsWithoutADaemonAndRolloutTimes(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(1000+second, 0) }
	node := func(name string) *history.Change { return &history.Change{Node: objects.Node(name, "fleet", "pool")} }
	spec := func(template string, generation int64) *history.Change {
		ds := objects.DaemonSet("d", "pool", objects.Template(template))
		ds.Generation = generation
		return &history.Change{DaemonSet: ds}
	}
	pod := func(node, template string) *history.Change {
		pod := objects.Pod(node+template, node)
		pod.UID, pod.Labels = types.UID(pod.Name), map[string]string{census.DaemonSetLabel: "d", daemonset.TemplateLabel: template}
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		return &history.Change{Pod: pod}
	}
	gone := func(c *history.Change) *history.Change { c.Gone = true; return c }
	events := []history.Event{
		{At: at(-9), Change: node("a")}, {At: at(-9), Change: spec("v1", 1)}, {At: at(-5), Change: pod("a", "v1")},
		{At: at(1), Change: node("b")}, {At: at(4), Change: gone(node("b"))}, // 3 s
		{At: at(6), Change: spec("v2", 2)}, {At: at(7), Change: gone(pod("a", "v1"))}, {At: at(9), Change: pod("a", "v2")}, // 2 s
		{At: at(11), Change: spec("v3", 3)}, {At: at(13), Change: node("c")}, // 7 s
	}
	packed := &history.History{Events: history.Pack(events).Unpack()}
	uncovered, rollouts := replayChurn(packed, []time.Time{at(5), at(10)}, at(0), at(20))
	NewWithT(t).Expect(uncovered).To(Equal([]trial.Sample{{DaemonSet: "d", Value: 12}}))
	NewWithT(t).Expect(rollouts).To(Equal([]trial.Sample{{Value: 2}, {Value: 10, AtLeast: true}}))
}

func TestThePeakRateOfCreates(t *testing.T) {
	NewWithT(t).Expect(mostInOneSecond([]float64{2.4, 0, 1.5, 1.9, 2.5, 9})).To(Equal(3))
}
