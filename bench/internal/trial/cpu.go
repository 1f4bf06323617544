package trial

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/rollcall/rollcall/internal/meter"
	"github.com/rollcall/rollcall/internal/stats"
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
	return t.venue.Copies.In(table)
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
		if t.load(quiet/2) < 1.5*t.idle+calm && time.Since(t.Changed()) >= quiet {
			return true
		}
	}
	return false
}

// reportIdle keeps a subject that spins from looking cheap. What is below calm is noise, and counts as 0.
func (t *T) reportIdle(m Spending) {
	if t.ReportCPU(Cost("subject_idle", stats.Ratio), m, t.idle*One(t.idle >= calm)); t.idle >= calm {
		t.Warn("the subject uses CPU when nothing happens; subject_idle is that share of a core, and is taken off its other figures")
	}
}

// Rest lets the subject finish its work, and takes its idle rate. One that is never calm gets until two readings agree,
// since work that is left over and taken for idling would make all that follows look cheap.
func (t *T) Rest() {
	t.enter("letting the subject rest")
	t.idle = 0
	t.drain()
	for previous, began := math.Inf(1), time.Now(); time.Since(began) < restLimit; previous = t.idle {
		if t.idle = t.load(3 * quiet); t.idle < calm {
			return
		}
		if t.idle = t.load(2 * time.Second); math.Abs(t.idle-previous) < t.idle/5 {
			return
		}
	}
}

// Spending is what the subject used for something.
type Spending struct {
	Began, Ended time.Time
	// CPU is in seconds, less the idle rate, and Known says whether it could be read.
	CPU   float64
	Known bool
}

// Spend does something, and waits until the subject has dealt with it.
func (t *T) Spend(do func()) (s Spending) {
	before, _ := t.subjectCPU()
	s.Began = time.Now()
	if do(); !t.drain() {
		t.Flaw("never rests") // What it has still to do is missing from the figures.
	}
	after, known := t.subjectCPU()
	s.Ended = time.Now()
	s.CPU, s.Known = max(0, (after-before).Seconds()-t.idle*s.Ended.Sub(s.Began).Seconds()), known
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
			if most = max(most, group.Memory()); ctx.Err() != nil {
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
