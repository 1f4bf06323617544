package trial

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestWhatIsLeftAboveTheIdleRate(t *testing.T) {
	for name, c := range map[string]struct {
		readings []float64
		cpu      time.Duration
		above    float64
		distinct bool
	}{
		"waits for events":              {[]float64{0, 0, 0}, time.Second, 1, true},
		"polls, and does nothing else":  {[]float64{0.02, 0.02, 0.02}, 190 * time.Millisecond, 0, false},
		"polls, and a little more":      {[]float64{0.02, 0.02, 0.02}, 210 * time.Millisecond, 0.01, false},
		"polls in bursts":               {[]float64{0, 0.06, 0}, 400 * time.Millisecond, 0.2, false},
		"polls, and works hard besides": {[]float64{0, 0.06, 0}, 2200 * time.Millisecond, 2, true},
	} {
		above, distinct := idleRateOf(c.readings).above(c.cpu, 10*time.Second)
		NewWithT(t).Expect(above).To(BeNumerically("~", c.above, 1e-9), name)
		NewWithT(t).Expect(distinct).To(Equal(c.distinct), name)
	}
}

func TestOnlyTheQueueOfDaemonSetsCountsAsSyncs(t *testing.T) {
	for want, others := range map[string][]string{
		"daemonset":            {"daemonset-node-updates", "garbage_collector_graph_changes"},
		"daemonset-controller": {"daemonset-nodes", "cloneset-controller"},
		"ExtendedDaemonSet":    {"ExtendedDaemonSetSetting"},
		"":                     {"daemonset_pod_events", "deployment"},
	} {
		g, text := NewWithT(t), "# TYPE workqueue_work_duration_seconds histogram\n"
		for i, name := range append([]string{want}, others...) {
			text += fmt.Sprintf("workqueue_work_duration_seconds_count{controller=\"daemonset\",name=%q} %d\n", name, 3+10*i)
		}
		own, err := parseOwnMetrics([]byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		syncs, has := own.since(&ownMetrics{queues: map[string]queueWork{want: {items: 1}}}).syncs()
		g.Expect(has).To(Equal(want != ""), want)
		g.Expect(syncs.items).To(Equal(2*One(has)), want)
		g.Expect(own.queues).To(HaveKey(others[0]))
	}
}

func TestTheGapsBetweenWavesAreInNoTime(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(seconds, 0) }
	g, waves := NewWithT(t), Waves{gaps: [][2]time.Time{{at(1), at(3)}, {at(4), at(6)}}}
	g.Expect(waves.Elapsed(at(0), at(1))).To(Equal(time.Second))
	g.Expect(waves.Elapsed(at(0), at(7))).To(Equal(3 * time.Second))
	g.Expect(waves.Elapsed(at(3), at(7))).To(Equal(2 * time.Second))
}
