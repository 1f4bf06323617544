package harness

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestHowManyPodsMakeARunaway(t *testing.T) {
	for _, c := range []struct {
		generated                    bool
		nodes, steps, evicted, limit int
	}{{true, 0, 0, 0, 10}, {true, 3, 0, 0, 30}, {true, 3, 2, 5, 90}, {false, 3, 0, 0, 90}, {false, 3, 0, 500, 590}} {
		run := &T{spec: Spec{Generated: c.generated}, scenario: scenarioState{stepStarts: make([]time.Time, c.steps)}}
		created := &run.progress.created
		for range c.nodes {
			created.count(nil, nodeChange("1"))
		}
		for range c.limit {
			created.count(nil, podChange())
		}
		for range c.evicted {
			evicted := podChange()
			evicted.Pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, Reason: "Evicted"}
			created.count(podChange(), evicted)
			created.count(evicted, evicted)
		}
		NewWithT(t).Expect(run.isRunaway()).To(BeFalse(), "%+v", c)
		created.count(nil, podChange())
		NewWithT(t).Expect(run.isRunaway()).To(BeTrue(), "%+v", c)
	}
}
