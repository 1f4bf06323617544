package page

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
)

// The picture's measures, in its own units.
const (
	lanesLeft, lanesRight = 110, 930
	lanesTop              = 46
	barPitch              = 20
	maxLanes              = 30
)

// Lanes is the pods of a history: a lane for each node, and in it a bar for each pod.
type Lanes struct {
	Height  float64
	Lanes   []Lane
	Bars    []Bar
	Ticks   []Mark
	Steps   []Mark
	Faults  []Mark
	Omitted int
}

// Lane is a node's.
type Lane struct {
	Node              string
	Y, Height, Middle float64
	Blamed            bool
}

// Bar is a stretch of a pod's life in one state. The first that is wide enough has the template's name.
type Bar struct {
	X, Y, Width        float64
	State, Text, Label string
}

// Mark is a moment. Y is 0 unless it is about one lane.
type Mark struct {
	X, Y        float64
	Label, Text string
	// Flip puts the label to the left.
	Flip bool
}

// stretch is a state that a pod entered.
type stretch struct {
	at    float64
	state string
}

type life struct {
	name, template string
	stretches      []stretch
}

const gone = "gone"

func stateOf(c *history.Change) string {
	switch pod := c.Pod; {
	case c.Gone:
		return gone
	case daemonset.Finished(pod):
		return "finished"
	case pod.DeletionTimestamp != nil:
		return "terminating"
	case daemonset.Ready(pod):
		return "ready"
	}
	return "unready"
}

// livesOf groups the pods by node, and lists the spec's steps.
func livesOf(h *history.History, evidence []results.Evidence) (byNode map[string][]*life, steps []stretch) {
	byNode = map[string][]*life{}
	byUID := map[types.UID]*life{}
	for _, e := range h.Events {
		at := judge.Seconds(h, e.At)
		switch c := e.Change; {
		case e.Stimulus != nil:
			steps = append(steps, stretch{at, judge.Shorten(e.Stimulus.Text)})
		case c == nil || judge.Aside(c, evidence):
		case c.Node != nil:
			name := judge.Shorten(c.Node.Name)
			byNode[name] = slices.Clip(byNode[name]) // A node without pods has a lane too.
		case c.Pod != nil:
			l, node := byUID[c.Pod.UID], cmp.Or(judge.Shorten(daemonset.NodeOf(c.Pod)), "no node")
			if l == nil {
				l = &life{name: c.Pod.Name, template: daemonset.TemplateOf(c.Pod)}
				byUID[c.Pod.UID], byNode[node] = l, append(byNode[node], l)
			}
			if n := len(l.stretches); n == 0 || l.stretches[n-1].state != stateOf(c) {
				l.stretches = append(l.stretches, stretch{at, stateOf(c)})
			}
		}
	}
	return byNode, steps
}

// axis places moments. A violation can last milliseconds in a spec of many seconds, so a gap's width grows only with
// its cube root.
type axis struct{ moments, places []float64 }

func axisOf(moments []float64) axis {
	a := axis{moments: slices.Compact(slices.Sorted(slices.Values(moments))), places: []float64{0}}
	for i := 1; i < len(a.moments); i++ {
		a.places = append(a.places, a.places[i-1]+math.Cbrt(a.moments[i]-a.moments[i-1]))
	}
	return a
}

// x is for one of the moments.
func (a axis) x(moment float64) float64 {
	i, _ := slices.BinarySearch(a.moments, moment)
	return round(lanesLeft + (lanesRight-lanesLeft)*a.places[i]/cmp.Or(a.places[len(a.places)-1], 1))
}

func round(x float64) float64 { return math.Round(x*10) / 10 }

func lanesOf(h *history.History, evidence []results.Evidence) *Lanes {
	byNode, steps := livesOf(h, evidence)
	nodes := slices.SortedFunc(maps.Keys(byNode), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	l := &Lanes{Omitted: max(0, len(nodes)-maxLanes), Height: lanesTop}
	for i := len(nodes) - 1; i >= 0 && len(nodes) > maxLanes; i-- {
		if !judge.Blames(evidence, nodes[i]) {
			nodes = slices.Delete(nodes, i, i+1)
		}
	}
	moments := []float64{0}
	for _, node := range nodes {
		for _, pod := range byNode[node] {
			for _, s := range pod.stretches {
				moments = append(moments, s.at)
			}
		}
	}
	for _, s := range steps {
		moments = append(moments, s.at)
	}
	for _, e := range evidence {
		moments = append(moments, e.Seconds)
	}
	end := slices.Max(moments) + 0.1 // So that the last state shows.
	a := axisOf(append(moments, end))
	for _, node := range nodes {
		l.addLane(Lane{Node: node, Y: l.Height, Blamed: judge.Blames(evidence, node)}, byNode[node], a, end)
	}
	for _, moment := range a.moments {
		if n := len(l.Ticks); n == 0 || a.x(moment)-l.Ticks[n-1].X >= 70 {
			l.Ticks = append(l.Ticks, Mark{X: a.x(moment), Label: fmt.Sprintf("%.2f s", moment)})
		}
	}
	l.addSteps(steps, a)
	l.addFaults(evidence, a)
	l.Height += 22
	return l
}

// addLane puts a pod on a new row only while the others are taken.
func (l *Lanes) addLane(lane Lane, pods []*life, a axis, end float64) {
	free := []float64{0}
	for _, pod := range pods {
		row := slices.IndexFunc(free, func(from float64) bool { return from <= pod.stretches[0].at })
		if row < 0 {
			row, free = len(free), append(free, 0)
		}
		label := pod.template
		for i, s := range pod.stretches {
			free[row] = s.at
			if s.state == gone {
				break
			}
			free[row] = end
			if i+1 < len(pod.stretches) {
				free[row] = pod.stretches[i+1].at
			}
			bar := Bar{X: a.x(s.at), Y: lane.Y + 4 + float64(row*barPitch), Width: max(1, round(a.x(free[row])-a.x(s.at))), State: s.state}
			bar.Text = fmt.Sprintf("%s (%s) is %s from %.2f s", pod.name, pod.template, s.state, s.at)
			if bar.Width > float64(7*len(label)+8) {
				bar.Label, label = label, ""
			}
			l.Bars = append(l.Bars, bar)
		}
	}
	lane.Height = float64(len(free)*barPitch + 4)
	lane.Middle = lane.Y + lane.Height/2
	l.Lanes, l.Height = append(l.Lanes, lane), l.Height+lane.Height
}

// addSteps numbers the spec's steps, and gives those that are too close to tell apart one number.
func (l *Lanes) addSteps(steps []stretch, a axis) {
	for _, s := range steps {
		text := fmt.Sprintf("%.2f s: %s", s.at, s.state)
		if n := len(l.Steps); n > 0 && a.x(s.at)-l.Steps[n-1].X < 18 {
			l.Steps[n-1].Text += "; " + s.state
		} else {
			l.Steps = append(l.Steps, Mark{X: a.x(s.at), Label: strconv.Itoa(n + 1), Text: text})
		}
	}
}

// addFaults words only the first that is about a node, or else the first, since labels would run into each other.
func (l *Lanes) addFaults(evidence []results.Evidence, a axis) {
	worded := max(0, slices.IndexFunc(evidence, func(e results.Evidence) bool { return e.Node != "" }))
	for i, e := range evidence {
		mark := Mark{X: a.x(e.Seconds), Text: e.Message}
		mark.Flip = mark.X > (lanesLeft+lanesRight)/2
		if at := slices.IndexFunc(l.Lanes, func(lane Lane) bool { return lane.Node == e.Node }); at >= 0 {
			mark.Y = l.Lanes[at].Middle
		}
		if i == worded {
			mark.Label = fmt.Sprintf("✗ %s at %.2f s", strings.TrimSuffix(cmp.Or(e.Invariant, "the promise")+" broken on "+e.Node, " on "), e.Seconds)
		}
		l.Faults = append(l.Faults, mark)
	}
}
