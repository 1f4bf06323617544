package trial

import (
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

const (
	// calm is the share of a core below which the subject counts as resting.
	calm = 0.05
	// quiet is how long nothing must have changed.
	quiet = 200 * time.Millisecond
	// restLimit bounds the search for the idle rate of a subject that is never calm.
	restLimit = 10 * time.Second
	noProcess = "the subject's process is not on this machine"
)

func (t *T) subjectGroup() meter.Group {
	table, err := meter.Look()
	if err != nil {
		return meter.Group{}
	}
	return t.testbed.Replicas.In(table)
}

// subjectCPU is false where the process can't be read.
func (t *T) subjectCPU() (time.Duration, bool) {
	group := t.subjectGroup()
	return t.carried + group.CPU(), !group.Empty()
}

// load is the share of a core that the subject uses over the next while.
func (t *T) load(over time.Duration) float64 {
	before, _ := t.subjectCPU()
	began := time.Now()
	t.Pause(over)
	after, _ := t.subjectCPU()
	return max(0, float64(after-before)/float64(time.Since(began)))
}

// drain waits until nothing changes, and the subject is back at about its idle rate. It reports whether that came.
func (t *T) drain() bool {
	for began := time.Now(); time.Since(began) < t.Patience(); {
		if t.load(quiet/2) < 1.5*t.idle.share+calm && time.Since(t.Changed()) >= quiet {
			return true
		}
	}
	return false
}

// idleRate is the share of a core that the subject uses when nothing happens, and by how much that may be off.
type idleRate struct{ share, noise float64 }

// idleRateOf takes readings of equal length. A subject that works in bursts may be far from their mean in any other
// stretch of time, and even readings that agree are too few to trust the mean fully.
func idleRateOf(readings []float64) (rate idleRate) {
	for _, reading := range readings {
		rate.share += reading / float64(len(readings))
	}
	rate.noise = max((slices.Max(readings)-slices.Min(readings))/2, rate.share/4)
	return rate
}

// above is the CPU time beyond the idle rate, and whether it is more than the noise of that rate could account for.
func (rate idleRate) above(cpu, elapsed time.Duration) (seconds float64, distinct bool) {
	seconds = max(0, cpu.Seconds()-rate.share*elapsed.Seconds())
	return seconds, seconds > rate.noise*elapsed.Seconds()
}

func (t *T) readIdleRate(over time.Duration) idleRate {
	readings := make([]float64, 3)
	for i := range readings {
		readings[i] = t.load(over / time.Duration(len(readings)))
	}
	return idleRateOf(readings)
}

// reportIdle sets the idle rate, and what is left without it, beside the whole CPU time.
func (t *T) reportIdle(m Spending) {
	t.ReportCPU(Cost("subject_idle", stats.Ratio), m, t.idle.share)
	t.ReportCPU(Fact("subject_cpu_above_idle", stats.Seconds), m, m.AboveIdle)
	if m.Known && !m.Distinct {
		t.Warn("subject_cpu_above_idle is lost in the noise of the subject's idle rate; go by subject_cpu, which is all that it used")
	}
	if t.idle.share >= calm {
		t.Warn("the subject uses CPU when nothing happens; subject_idle is that share of a core, and subject_cpu includes it")
	}
}

// Rest lets the subject finish its work, and takes its idle rate. One that is never calm gets until two readings agree,
// since work that is left over must not be taken for idling.
func (t *T) Rest() {
	t.enter("letting the subject rest")
	t.idle = idleRate{}
	t.drain()
	for previous, began := math.Inf(1), time.Now(); time.Since(began) < restLimit; previous = t.idle.share {
		t.idle = t.readIdleRate(3 * quiet)
		if t.idle.share < calm {
			return
		}
		t.idle = t.readIdleRate(2 * time.Second)
		if math.Abs(t.idle.share-previous) < t.idle.share/5 {
			return
		}
	}
}

// Spending is what the subject used for something.
type Spending struct {
	Began, Ended time.Time
	// CPU is all of its CPU time, in seconds, and Known says whether that could be read.
	CPU   float64
	Known bool
	// AboveIdle is CPU less the idle rate. Distinct is false if that difference is lost in the noise.
	AboveIdle float64
	Distinct  bool
}

// Spend does something, and waits until the subject has dealt with it.
func (t *T) Spend(do func()) (s Spending) {
	before, _ := t.subjectCPU()
	s.Began = time.Now()
	do()
	if !t.drain() {
		t.Flaw("never rests") // What it has still to do is missing from the figures.
	}
	after, known := t.subjectCPU()
	s.Ended = time.Now()
	s.CPU, s.Known = max(0, after-before).Seconds(), known
	s.AboveIdle, s.Distinct = t.idle.above(after-before, s.Ended.Sub(s.Began))
	return s
}

// ReportCPU reports a figure that rests on the subject's CPU time.
func (t *T) ReportCPU(m Metric, s Spending, value float64) {
	if s.Known {
		t.Report(m, value)
	} else {
		t.Unavailable(m, noProcess)
	}
}

// watchMemory samples the subject's, until peak is called.
func (t *T) watchMemory() (peak func() uint64) {
	ctx, stop := context.WithCancel(t.ctx)
	found := make(chan uint64, 1)
	go func() {
		var most uint64
		var group meter.Group
		for i := 0; ; i++ {
			if i%20 == 0 || ctx.Err() != nil { // Finding its processes costs far more than reading them.
				group = t.subjectGroup()
			}
			most = max(most, group.Memory())
			if ctx.Err() != nil {
				found <- most
				return
			}
			select {
			case <-time.After(100 * time.Millisecond):
			case <-ctx.Done():
			}
		}
	}()
	return sync.OnceValue(func() uint64 { stop(); return <-found })
}
