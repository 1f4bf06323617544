package scenario

import (
	"math/rand/v2"
	"slices"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Source makes up scenarios. The same seed and number give the same one, for subjects with the same capabilities.
type Source struct {
	Seed uint64
	Can  func(workload.Capability) bool
}

// A scenario draws on two or three themes. Fewer kinds of step meet more often, and undo each other less.
type theme struct {
	weight int
	steps  []Kind
}

var themes = []theme{
	{8, []Kind{Roll, Roll, Roll, Roll, Roll, Restart, Strategy, Touch}},
	{3, []Kind{AddNode, RemoveNode}},
	{3, []Kind{Unlabel, Unlabel, Relabel}},
	{3, []Kind{Taint}},
	{2, []Kind{Cordon, NotReady}},
	{2, []Kind{FillNode}},
	{3, []Kind{DeletePod, FailPod, FailPod, FinishPod}},
	{2, []Kind{BreakPod, CrashPod}},
	{3, []Kind{LingerPod, HoldPod, StopKubelet}},
	{3, []Kind{Clock}},
	{3, []Kind{Recreate, Recreate}},
	{3, []Kind{CopyPod, DisownPod, ForeignPod, AddCondition}},
	{4, []Kind{Fault}},
}

// sequels has, for a kind of step, those that test the state which it leaves or end that state. They are done to the same node.
var sequels = map[Kind][]Kind{
	Roll: {Roll, RollBack, Strategy, AddNode}, Recreate: {Roll},
	AddNode: {RemoveNode}, RemoveNode: {AddNode, Roll}, Unlabel: {Label, Roll},
	Taint: {DeletePod, Roll, Untaint}, Cordon: {DeletePod, Roll, Uncordon}, NotReady: {DeletePod, Roll},
	FillNode: {Roll, Roll, FreeNode, RemoveNode}, StopKubelet: {DeletePod, Roll, StartKubelet, RemoveNode}, Clock: {DeletePod, Roll, Roll},
	FailPod: {FailPod, Roll}, FinishPod: {FinishPod}, BreakPod: {Roll, HealPod}, CrashPod: {Roll, HealPod},
	LingerPod: {DeletePod, Roll, ReleasePods}, HoldPod: {DeletePod, FailPod, FinishPod, Roll, ReleasePods},
	ForeignPod: {DeletePod, Recreate}, AddCondition: {Roll},
}

// author is a scenario in the making, and roughly what its steps will have done.
type author struct {
	*rand.Rand
	can func(workload.Capability) bool
	*Scenario
	kinds []Kind
	// present is the nodes that exist, and open the sequels that haven't come yet.
	present []int
	open    []Step
	// waits allows minReadySeconds, and so rules out a clock that is far ahead.
	waits bool
}

// Make gives a solo scenario watch faults and restarts, and now and then only silence.
func (src Source) Make(number uint64, solo bool) *Scenario {
	stream := 2 * number
	if solo {
		stream++
	}
	a := &author{Rand: rand.New(rand.NewPCG(src.Seed, stream)), can: src.Can, Scenario: &Scenario{FormatVersion: FormatVersion}}
	a.Nodes, a.waits = pick(a, 1, 2, 2, 2, 3, 3, 3, 4, 5), a.can(workload.MinReady) && a.one(4)
	for node := range a.Nodes {
		a.present = append(a.present, node+1)
	}
	var hat []theme
	for _, t := range themes {
		hat = append(hat, slices.Repeat([]theme{t}, t.weight)...)
	}
	for range 2 + a.IntN(2) {
		a.kinds = append(a.kinds, pick(a, hat...).steps...)
	}
	a.waits = a.waits || a.can(workload.MinReady) && slices.Contains(a.kinds, Clock) && a.one(2)
	a.begin()
	length := 5 + a.IntN(7)
	a.Alone = solo && a.one(4)
	if solo && !a.Alone {
		length = a.IntN(3)
	}
	for len(a.Steps) < length {
		a.add(a.next(), pick(a, Quiet, Quiet, Quiet, Busy, Busy, Now))
	}
	if solo && !a.Alone {
		a.disturb()
		a.disturb()
	}
	return a.Scenario
}

func pick[T any](a *author, among ...T) T { return among[a.IntN(len(among))] }

func (a *author) one(in int) bool { return a.IntN(in) == 0 }

func (a *author) begin() {
	a.DaemonSet = a.template()
	if a.DaemonSet.Pods == "never-ready" && !a.one(3) {
		a.DaemonSet.Pods = ""
	}
	if slices.Contains(a.kinds, Unlabel) {
		a.DaemonSet.Select = pick(a, "selector", "selector", "affinity", "affinity", "preferred")
	}
	if !a.one(4) {
		a.DaemonSet = a.DaemonSet.then(a.strategy())
	}
	if a.waits {
		a.DaemonSet.MinReadySeconds = new(pick(a, 1, 1, 2))
	}
	if a.can(workload.ControllerRevisions) && a.one(5) {
		a.DaemonSet.HistoryLimit = new(a.IntN(2))
	}
}

func (a *author) template() (s Settings) {
	s.Pods = pick(a, "", "", "ready", "ready", "ready", "never-ready", "never-ready", "never-ready", "lingering", "lingering")
	if a.one(6) {
		s.Select = pick(a, choices["select"]...)
	}
	if slices.Contains(a.kinds, Taint) && a.one(3) {
		s.Tolerate = pick(a, choices["tolerate"]...)
	}
	return s
}

// strategy is empty if the subject lacks what was drawn.
func (a *author) strategy() (s Settings) {
	switch budget, way := pick(a, "1", "1", "2", "2", "50%", "34%"), a.IntN(8); {
	case way == 0 && a.can(workload.OnDelete):
		s.OnDelete = true
	case way <= 3 && a.can(workload.Surge):
		s.MaxSurge = budget
	case a.can(workload.Budget):
		s.MaxUnavailable = budget
	}
	return s
}

// next takes up a sequel about as often as it draws on the themes, and a recent one rather than an old one.
func (a *author) next() Step {
	if len(a.open) == 0 || a.IntN(5) < 2 {
		return Step{Do: pick(a, a.kinds...)}
	}
	i := max(a.IntN(len(a.open)), a.IntN(len(a.open)))
	step := a.open[i]
	a.open = slices.Delete(a.open, i, i+1)
	return step
}

// add fills in the details of a step, which may have its node already.
func (a *author) add(step Step, when Pace) {
	step.When, step.Node = when, a.nodeFor(step)
	switch step.Do {
	case AddNode:
		a.present = append(a.present, step.Node)
		if slices.Contains(a.kinds, Taint) && a.one(3) {
			step.Effect = pick(a, taintEffects...)
		}
	case RemoveNode:
		a.present = slices.DeleteFunc(a.present, func(node int) bool { return node == step.Node })
	case Taint:
		step.Effect = pick(a, "NoSchedule", "NoSchedule", "NoExecute")
	case Clock:
		step.Offset = pick(a, "1h", "-1m")
		if a.waits {
			step.Offset = pick(a, "2s", "2s", "-1m")
		}
	case Roll:
		step.Settings = a.template()
		if slices.Contains(a.Features(), string(FillNode)) && !a.one(4) {
			step.Pods = "large"
		}
	case Strategy:
		step.Settings = a.strategy()
		if step.Settings == (Settings{}) {
			step.Do = Touch
		}
	case Recreate:
		step.How = pick(a, "", "foreground", "orphan")
		if step.How == "orphan" && !a.can(workload.Adoption) {
			step.How = ""
		}
		if a.one(2) {
			step.Settings = a.template()
		}
	case AddCondition:
		if !a.can(conditions) {
			step.Do = Touch
		}
	case DisownPod:
		if !a.can(workload.Adoption) {
			step.Do = DeletePod
		}
	case Fault:
		a.fault(step)
		return
	}
	a.Steps = append(a.Steps, step)
	for _, i := range a.Perm(len(sequels[step.Do])) {
		a.open = append(a.open, Step{Do: sequels[step.Do][i], Node: step.Node})
	}
}

// nodeFor gives add-node a node that has left, or a new one.
func (a *author) nodeFor(step Step) int {
	switch {
	case !slices.Contains(forms[step.Do].needs, "node"):
		return 0
	case step.Do == AddNode:
		node := 1
		for slices.Contains(a.present, node) {
			node++
		}
		return node
	case slices.Contains(a.present, step.Node):
		return step.Node
	case len(a.present) > 0:
		return pick(a, a.present...)
	}
	return 1
}

// fault is followed by a step that calls for the write.
func (a *author) fault(step Step) {
	step.Write = pick(a, "create-pod", "create-pod", "delete-pod", "delete-pod", "status", "revision")
	if step.Write == "revision" && !a.can(workload.ControllerRevisions) {
		step.Write = "status"
	}
	step.Effect, step.Times = pick(a, faultEffects[step.Write]...), pick(a, 0, 2, 3)
	a.Steps = append(a.Steps, step)
	next := Roll
	if step.Write == "create-pod" || step.Write == "status" {
		next = pick(a, Roll, AddNode, DeletePod)
	}
	a.add(Step{Do: next}, Now)
}

// disturb has changes happen that the subject can't see yet, or only after it has lost its place.
func (a *author) disturb() {
	change := func(when Pace) {
		if a.one(3) {
			a.add(a.next(), when)
		} else {
			a.add(Step{Do: pick(a, Roll, Roll, Roll, AddNode, DeletePod, DeletePod, Strategy)}, when)
		}
	}
	if a.one(3) {
		change(Quiet)
		a.Steps = append(a.Steps, Step{Do: RestartSubject, When: pick(a, Quiet, Busy, Now)})
		change(pick(a, Quiet, Now))
		return
	}
	watch := pick(a, "pods", "pods", "pods", "nodes", "daemonsets")
	a.Steps = append(a.Steps, Step{Do: DelayWatch, Of: watch, When: pick(a, Quiet, Quiet, Busy)})
	for range 2 + a.IntN(2) {
		change(Busy)
	}
	if a.one(2) {
		a.Steps = append(a.Steps, Step{Do: pick(a, CloseWatch, ExpireWatch, ExpireWatch), Of: watch, When: Busy})
	}
}
