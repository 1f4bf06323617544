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
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// The dimensions of the lanes diagram, in SVG units. charWidth is the approximate width of a character in a label.
const (
	lanesLeft, lanesRight = 110, 930
	lanesTop              = 46
	barPitch              = 20
	charWidth             = 7
	maxLanes              = 30
)

// lanesView is a diagram of a history's pods over time: a lane for each node, and in it a row of bars for each pod.
type lanesView struct {
	Height                   float64
	Lanes                    []laneView
	Bars                     []barView
	Ticks, Steps, Violations []markView
	// Omitted counts the nodes beyond maxLanes.
	Omitted int
}

type laneView struct {
	Node              string
	Y, Height, Middle float64
	Blamed            bool
}

// barView is a period that a pod spent in one state. The pod's first bar that is wide enough has its template as Label.
type barView struct {
	X, Y, Width        float64
	State, Text, Label string
}

// markView is a labelled position, whose tooltip is Text. In the lanes diagram, Y is 0 unless the mark is about one lane.
type markView struct {
	X, Y        float64
	Label, Text string
	LabelLeft   bool
}

// timedText is the state that a pod entered, or the description of a spec's step, with its time in seconds.
type timedText struct {
	at   float64
	text string
}

type podLifecycle struct {
	name, template string
	states         []timedText
}

const gone = "gone"

func podState(c *history.Change) string {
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

// readLifecycles returns the pods of a history by node, and the spec's steps.
func readLifecycles(h *history.History, evidence []results.Evidence) (byNode map[string][]*podLifecycle, steps []timedText) {
	byNode = map[string][]*podLifecycle{}
	byUID := map[types.UID]*podLifecycle{}
	for _, e := range h.Events {
		at := judge.Seconds(h, e.At)
		switch c := e.Change; {
		case e.Stimulus != nil:
			steps = append(steps, timedText{at, judge.ShortenNames(e.Stimulus.Text)})
		case c == nil || judge.IsNoise(c, evidence):
		case c.Node != nil:
			name := judge.ShortenNames(c.Node.Name)
			byNode[name] = slices.Clip(byNode[name]) // This creates the key, so that a node without pods has a lane too.
		case c.Pod != nil:
			pod := byUID[c.Pod.UID]
			if pod == nil {
				pod = &podLifecycle{name: c.Pod.Name, template: daemonset.TemplateOf(c.Pod)}
				byUID[c.Pod.UID] = pod
				node := cmp.Or(judge.ShortenNames(daemonset.NodeOf(c.Pod)), "no node")
				byNode[node] = append(byNode[node], pod)
			}
			if n := len(pod.states); n == 0 || pod.states[n-1].text != podState(c) {
				pod.states = append(pod.states, timedText{at, podState(c)})
			}
		}
	}
	return byNode, steps
}

// timeAxis maps a fixed set of times to positions. A violation can last milliseconds in a spec of many seconds, so the
// width of a gap grows only with the cube root of its duration.
type timeAxis struct{ times, offsets []float64 }

func newTimeAxis(pods []*podLifecycle, steps []timedText, evidence []results.Evidence) timeAxis {
	states := lists.FlatMap(pods, func(pod *podLifecycle) []timedText { return pod.states })
	eventTimes := lists.Map(append(states, steps...), func(event timedText) float64 { return event.at })
	evidenceTimes := lists.Map(evidence, func(e results.Evidence) float64 { return e.Seconds })
	a := timeAxis{times: lists.SortedUnion([]float64{0}, eventTimes, evidenceTimes), offsets: []float64{0}}
	a.times = append(a.times, a.end()+0.1) // The margin makes the last state visible.
	for i := 1; i < len(a.times); i++ {
		a.offsets = append(a.offsets, a.offsets[i-1]+math.Cbrt(a.times[i]-a.times[i-1]))
	}
	return a
}

func (a timeAxis) end() float64 { return a.times[len(a.times)-1] }

// x returns the position of a time, which must be one of the axis's times.
func (a timeAxis) x(seconds float64) float64 {
	i, _ := slices.BinarySearch(a.times, seconds)
	return round(lanesLeft + (lanesRight-lanesLeft)*a.offsets[i]/cmp.Or(a.offsets[len(a.offsets)-1], 1))
}

func round(x float64) float64 { return math.Round(x*10) / 10 }

// newLanes draws a history. Beyond maxLanes it drops the last nodes, except those that the evidence names.
func newLanes(h *history.History, evidence []results.Evidence) *lanesView {
	byNode, steps := readLifecycles(h, evidence)
	nodes := slices.SortedFunc(maps.Keys(byNode), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	l := &lanesView{Omitted: max(0, len(nodes)-maxLanes), Height: lanesTop}
	for i := len(nodes) - 1; i >= 0 && len(nodes) > maxLanes; i-- {
		if !judge.NamesNode(evidence, nodes[i]) {
			delete(byNode, nodes[i])
			nodes = slices.Delete(nodes, i, i+1)
		}
	}
	axis := newTimeAxis(slices.Concat(slices.Collect(maps.Values(byNode))...), steps, evidence)
	for _, node := range nodes {
		l.addLane(laneView{Node: node, Y: l.Height, Blamed: judge.MentionsNode(evidence, node)}, byNode[node], axis)
	}
	for _, seconds := range axis.times {
		if n := len(l.Ticks); n == 0 || axis.x(seconds)-l.Ticks[n-1].X >= 70 {
			l.Ticks = append(l.Ticks, markView{X: axis.x(seconds), Label: fmt.Sprintf("%.2f s", seconds)})
		}
	}
	l.addSteps(steps, axis)
	l.addViolations(evidence, axis)
	l.Height += 22
	return l
}

// addLane draws a node's pods. A pod gets a new row only if every other row is taken when the pod appears.
func (l *lanesView) addLane(lane laneView, pods []*podLifecycle, axis timeAxis) {
	freeFrom := []float64{0}
	for _, pod := range pods {
		row := slices.IndexFunc(freeFrom, func(from float64) bool { return from <= pod.states[0].at })
		if row < 0 {
			row = len(freeFrom)
			freeFrom = append(freeFrom, 0)
		}
		freeFrom[row] = l.addBars(pod, lane.Y+4+float64(row*barPitch), axis)
	}
	lane.Height = float64(len(freeFrom)*barPitch + 4)
	lane.Middle = lane.Y + lane.Height/2
	l.Lanes = append(l.Lanes, lane)
	l.Height += lane.Height
}

// addBars draws a bar for each state of a pod, and returns the time at which the last bar ends.
func (l *lanesView) addBars(pod *podLifecycle, y float64, axis timeAxis) (end float64) {
	label := pod.template
	for i, state := range pod.states {
		if state.text == gone {
			return state.at
		}
		end = axis.end()
		if i+1 < len(pod.states) {
			end = pod.states[i+1].at
		}
		bar := barView{X: axis.x(state.at), Y: y, Width: max(1, round(axis.x(end)-axis.x(state.at))), State: state.text}
		bar.Text = fmt.Sprintf("%s (%s) is %s from %.2f s", pod.name, pod.template, state.text, state.at)
		if bar.Width > float64(charWidth*len(label)+8) {
			bar.Label, label = label, ""
		}
		l.Bars = append(l.Bars, bar)
	}
	return end
}

// addSteps numbers the spec's steps. Steps that are too close to draw apart share a number.
func (l *lanesView) addSteps(steps []timedText, axis timeAxis) {
	for _, s := range steps {
		if n := len(l.Steps); n > 0 && axis.x(s.at)-l.Steps[n-1].X < 18 {
			l.Steps[n-1].Text += "; " + s.text
		} else {
			l.Steps = append(l.Steps, markView{X: axis.x(s.at), Label: strconv.Itoa(n + 1), Text: fmt.Sprintf("%.2f s: %s", s.at, s.text)})
		}
	}
}

// addViolations marks each piece of evidence. Labels would overlap, so it labels only the first that names a node, or else the first.
func (l *lanesView) addViolations(evidence []results.Evidence, axis timeAxis) {
	labelled := max(0, slices.IndexFunc(evidence, func(e results.Evidence) bool { return e.Node != "" }))
	for i, e := range evidence {
		mark := markView{X: axis.x(e.Seconds), Text: e.Message}
		mark.LabelLeft = mark.X > (lanesLeft+lanesRight)/2
		if at := slices.IndexFunc(l.Lanes, func(lane laneView) bool { return lane.Node == e.Node }); at >= 0 {
			mark.Y = l.Lanes[at].Middle
		}
		if i == labelled {
			what := strings.TrimSuffix(cmp.Or(e.Invariant, "the promise")+" broken on "+e.Node, " on ")
			mark.Label = fmt.Sprintf("✗ %s at %.2f s", what, e.Seconds)
		}
		l.Violations = append(l.Violations, mark)
	}
}
