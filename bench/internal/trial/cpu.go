package trial

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/sys/proc/meter"
)

// idleThreshold is the share of a core below which the subject counts as idle.
const idleThreshold = 0.05

func (t *T) subjectProcesses() meter.Group {
	table, err := meter.ListProcesses()
	if err != nil {
		return meter.Group{}
	}
	return t.testbed.Replicas.In(table)
}

// subjectCPU returns the subject's CPU time so far. known is false if its processes can't be read.
func (t *T) subjectCPU() (cpu time.Duration, known bool) {
	group := t.subjectProcesses()
	return t.earlierCPU + group.CPU(), !group.Empty()
}

// sampleLoad sleeps, and returns the share of a core that the subject used meanwhile.
func (t *T) sampleLoad(window time.Duration) float64 {
	before, _ := t.subjectCPU()
	start := time.Now()
	t.Sleep(window)
	after, _ := t.subjectCPU()
	return max(0, float64(after-before)/float64(time.Since(start)))
}

// waitUntilIdle waits until no object changes and the subject is near its idle rate. It returns false on a timeout.
func (t *T) waitUntilIdle() bool {
	for start := time.Now(); time.Since(start) < t.Timeouts.Progress; {
		load := t.sampleLoad(quietPeriod / 2)
		if load < 1.5*t.idle.share+idleThreshold && time.Since(t.LastChange()) >= quietPeriod {
			return true
		}
	}
	return false
}

// idleRate is the share of a core that the subject uses when nothing happens, and the uncertainty of that share.
type idleRate struct{ share, noise float64 }

// idleRateOf averages readings of equal length. A subject that works in bursts may be far from the mean at any other time, and
// even readings that agree are too few to trust fully, so the noise is at least a quarter of the mean.
func idleRateOf(readings ...float64) (rate idleRate) {
	for _, reading := range readings {
		rate.share += reading / float64(len(readings))
	}
	rate.noise = max((slices.Max(readings)-slices.Min(readings))/2, rate.share/4)
	return rate
}

// above returns the CPU time beyond the idle rate, and whether that is more than the rate's noise could explain.
func (rate idleRate) above(cpu, elapsed time.Duration) (seconds float64, significant bool) {
	seconds = max(0, cpu.Seconds()-rate.share*elapsed.Seconds())
	return seconds, seconds > rate.noise*elapsed.Seconds()
}

func (t *T) sampleIdleRate(window time.Duration) idleRate {
	return idleRateOf(t.sampleLoad(window/3), t.sampleLoad(window/3), t.sampleLoad(window/3))
}

// MeasureIdleRate waits for the subject to finish its work, and measures its idle rate. A subject that is always busy is sampled
// until two readings agree, since leftover work must not count as idling. Measure calls MeasureIdleRate; MeasureCPU doesn't.
func (t *T) MeasureIdleRate() {
	t.setPhase("measuring the subject's idle rate")
	t.idle = idleRate{}
	t.waitUntilIdle()
	previous := math.Inf(1)
	for start := time.Now(); time.Since(start) < idleRateTimeout; previous = t.idle.share {
		t.idle = t.sampleIdleRate(3 * quietPeriod)
		if t.idle.share < idleThreshold {
			return
		}
		t.idle = t.sampleIdleRate(2 * time.Second)
		if math.Abs(t.idle.share-previous) < t.idle.share/5 {
			return
		}
	}
}

// CPUUsage is the CPU time that the subject used from Start to End.
type CPUUsage struct {
	Start, End time.Time
	// CPU is the total in seconds. Known is false if the subject's processes can't be read.
	CPU   float64
	Known bool
	// AboveIdle is CPU less the idle rate. Significant is false if that difference is lost in the rate's noise.
	AboveIdle   float64
	Significant bool
}

// MeasureCPU calls do, waits until the subject is idle, and returns its CPU usage. Unlike Measure, it may be called many times.
func (t *T) MeasureCPU(do func()) (usage CPUUsage) {
	before, _ := t.subjectCPU()
	usage.Start = time.Now()
	do()
	idle := t.waitUntilIdle()
	if !idle {
		t.MarkInvalid(neverIdle) // The work that is still to come is missing from the measurement.
	}
	after, known := t.subjectCPU()
	usage.End = time.Now()
	usage.CPU, usage.Known = max(0, after-before).Seconds(), known
	usage.AboveIdle, usage.Significant = t.idle.above(after-before, usage.End.Sub(usage.Start))
	return usage
}

// repeat calls do in the background, at once and then once in each period. stop waits for the last call to return.
func (t *T) repeat(period time.Duration, do func()) (stop func()) {
	ctx, cancel := context.WithCancel(t.ctx)
	var running sync.WaitGroup
	running.Go(func() { wait.NonSlidingUntil(do, period, ctx.Done()) })
	return func() {
		cancel()
		running.Wait()
	}
}

// watchMemory samples the subject's memory until stop is called, which returns the peak.
func (t *T) watchMemory() (stop func() uint64) {
	var peak, samples uint64
	var group meter.Group
	stopSampling := t.repeat(100*time.Millisecond, func() {
		if samples%50 == 0 { // Finding the processes costs far more than reading them.
			group = t.subjectProcesses()
		}
		samples++
		peak = max(peak, group.Memory())
	})
	return sync.OnceValue(func() uint64 {
		stopSampling()
		return max(peak, t.subjectProcesses().Memory())
	})
}
