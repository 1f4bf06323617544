package kubeapi

import "time"

const (
	// A flood is more than floodEvents within floodWindow: 200 a second.
	floodEvents, floodWindow = 100, 500 * time.Millisecond
	// floodPause is how long a reader that has caught up with a flood lets events gather.
	floodPause = 20 * time.Millisecond
	// minWait tells a read that had to wait from one that found its data.
	minWait = 200 * time.Microsecond
)

// pacer makes a reader take a flood of events in batches, since waking up for one costs more than handling it. It delays no other event.
type pacer struct {
	windowBegan time.Time
	// events counts those of this window, and earlier those of the one before.
	events, earlier int
	caughtUp        bool
}

// read calls next, which reads one event.
func (p *pacer) read(next func()) {
	if p.caughtUp && max(p.events, p.earlier) > floodEvents {
		time.Sleep(floodPause)
	}
	began := time.Now()
	next()
	now := time.Now()
	p.caughtUp = now.Sub(began) > minWait
	if age := now.Sub(p.windowBegan); age > 2*floodWindow {
		p.windowBegan, p.events, p.earlier = now, 0, 0
	} else if age > floodWindow {
		p.windowBegan, p.events, p.earlier = now, 0, p.events
	}
	p.events++
}
