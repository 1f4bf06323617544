package scenario

import (
	"math/rand/v2"
	"slices"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// Generator produces random scenarios. The same seed and number give the same scenario for subjects with the same capabilities,
// so the order of the random draws in this file must not change.
type Generator struct {
	Seed uint64
	Can  func(workload.Capability) bool
}

// themes are groups of related kinds of step. A scenario uses only two or three, so that its steps interact more and undo each other less.
var themes = []struct {
	weight int
	steps  []Kind
}{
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
	{4, []Kind{AddNeighbour, AddNeighbour, StrayPod}},
}

// followUps lists, for a kind of step, the kinds that test or end the state which it leaves. They act on the same node.
var followUps = map[Kind][]Kind{
	Roll: {Roll, RollBack, Strategy, AddNode}, Recreate: {Roll},
	AddNode: {RemoveNode}, RemoveNode: {AddNode, Roll, Roll, CollectPods}, Unlabel: {Label, Roll},
	Taint: {DeletePod, Roll, Untaint}, Cordon: {DeletePod, Roll, Uncordon}, NotReady: {DeletePod, Roll},
	FillNode: {Roll, Roll, FreeNode, RemoveNode}, StopKubelet: {DeletePod, Roll, StartKubelet, RemoveNode}, Clock: {DeletePod, Roll, Roll},
	FailPod: {FailPod, Roll}, FinishPod: {FinishPod}, BreakPod: {Roll, HealPod}, CrashPod: {Roll, HealPod},
	LingerPod: {DeletePod, Roll, ReleasePods}, HoldPod: {DeletePod, FailPod, FinishPod, Roll, ReleasePods},
	ForeignPod: {DeletePod, Recreate}, AddCondition: {Roll},
	AddNeighbour: {RollNeighbour, Roll, Recreate, RemoveNeighbour}, StrayPod: {DeletePod, Roll},
}

// builder is a scenario under construction, with an approximation of the state that its steps will leave.
type builder struct {
	*rand.Rand
	*Scenario
	can func(workload.Capability) bool
	// kinds holds the steps of the scenario's themes, and present the nodes that exist.
	kinds   []Kind
	present []int
	// pending holds the follow-up steps that have not been added yet.
	pending []Step
	// minReady says that the DaemonSet has minReadySeconds, which rules out a clock that is far ahead.
	minReady bool
}

// Generate returns the scenario with the given number. With ownSubject it needs a subject of its own: it has watch faults
// or restarts of the subject, or sometimes only Alone set.
func (g Generator) Generate(number uint64, ownSubject bool) *Scenario {
	stream := 2 * number
	if ownSubject {
		stream++
	}
	b := &builder{Rand: rand.New(rand.NewPCG(g.Seed, stream)), can: g.Can, Scenario: &Scenario{FormatVersion: formatVersion}}
	b.Nodes = pick(b, 1, 2, 2, 2, 3, 3, 3, 4, 5)
	for node := range b.Nodes {
		b.present = append(b.present, node+1)
	}
	b.chooseThemes()
	b.chooseInitialSettings()
	length := 5 + b.IntN(7)
	b.Alone = ownSubject && b.oneIn(4)
	disrupted := ownSubject && !b.Alone
	if disrupted {
		length = b.IntN(3)
	}
	for len(b.Steps) < length {
		b.add(b.nextStep(), pick(b, Quiet, Quiet, Quiet, Busy, Busy, Now))
	}
	if disrupted {
		b.addDisruption()
		b.addDisruption()
	}
	return b.Scenario
}

// Vary returns a scenario that begins as the parent does, and goes on with steps of its kinds and of one more theme.
func (g Generator) Vary(parent *Scenario, number uint64) *Scenario {
	b := &builder{Rand: rand.New(rand.NewPCG(^g.Seed, number)), can: g.Can, Scenario: parent.Clone()}
	b.minReady = slices.Contains(parent.Features(), "min-ready")
	b.kinds = slices.Clone(pick(b, themes...).steps)
	for _, step := range parent.Steps {
		if !step.DisruptsSubject() {
			b.kinds = append(b.kinds, step.Do)
		}
	}
	b.Steps = b.Steps[:min(maxInherited, len(b.Steps)-b.IntN(len(b.Steps)/2+1))]
	for node := 1; node <= MaxNodes; node++ {
		if b.hasNode(node) {
			b.present = append(b.present, node)
		}
	}
	for length := len(b.Steps) + 2 + b.IntN(3); len(b.Steps) < length; {
		b.add(b.nextStep(), pick(b, Quiet, Quiet, Quiet, Busy, Busy, Now))
	}
	return b.Scenario
}

// maxInherited is how many steps a scenario takes over from its parent, so that scenarios don't grow from one generation to the next.
const maxInherited = 10

// hasNode reports whether a node exists after the last step.
func (s *Scenario) hasNode(node int) bool {
	exists := node <= s.Nodes
	for _, step := range s.Steps {
		if step.Node == node && (step.Do == AddNode || step.Do == RemoveNode) {
			exists = step.Do == AddNode
		}
	}
	return exists
}

func (b *builder) chooseThemes() {
	b.minReady = b.can(workload.MinReady) && b.oneIn(4)
	var weighted [][]Kind
	for _, t := range themes {
		weighted = append(weighted, slices.Repeat([][]Kind{t.steps}, t.weight)...)
	}
	for range 2 + b.IntN(2) {
		b.kinds = append(b.kinds, pick(b, weighted...)...)
	}
	b.minReady = b.minReady || b.can(workload.MinReady) && slices.Contains(b.kinds, Clock) && b.oneIn(2)
}

func pick[T any](b *builder, among ...T) T { return among[b.IntN(len(among))] }

func (b *builder) oneIn(n int) bool { return b.IntN(n) == 0 }

func (b *builder) chooseInitialSettings() {
	b.DaemonSet = b.template()
	if b.DaemonSet.Pods == "never-ready" && !b.oneIn(3) {
		b.DaemonSet.Pods = ""
	}
	if slices.Contains(b.kinds, Unlabel) {
		b.DaemonSet.Select = pick(b, "selector", "selector", "affinity", "affinity", "preferred")
	}
	if !b.oneIn(4) {
		b.DaemonSet = b.DaemonSet.merged(b.strategy())
	}
	if b.minReady {
		b.DaemonSet.MinReadySeconds = new(pick(b, 1, 1, 2))
	}
	if b.can(workload.ControllerRevisions) && b.oneIn(5) {
		b.DaemonSet.HistoryLimit = new(b.IntN(2))
	}
}

func (b *builder) template() (s Settings) {
	s.Pods = pick(b, "", "", "ready", "ready", "ready", "never-ready", "never-ready", "never-ready", "lingering", "lingering")
	if b.oneIn(6) {
		s.Select = pick(b, choices["select"]...)
	}
	if slices.Contains(b.kinds, Taint) && b.oneIn(3) {
		s.Tolerate = pick(b, choices["tolerate"]...)
	}
	return s
}

// strategy returns a random update strategy among those that the subject supports, or empty settings.
func (b *builder) strategy() (s Settings) {
	budget := pick(b, "1", "1", "2", "2", "50%", "34%")
	draw := b.IntN(8)
	switch {
	case draw == 0 && b.can(workload.OnDelete):
		s.OnDelete = true
	case draw <= 3 && b.can(workload.Surge):
		s.MaxSurge = budget
	case b.can(workload.Budget):
		s.MaxUnavailable = budget
	}
	return s
}

// nextStep returns a follow-up about as often as a step of the themes, and prefers recent follow-ups.
func (b *builder) nextStep() Step {
	if len(b.pending) == 0 || b.IntN(5) < 2 {
		return Step{Do: pick(b, b.kinds...)}
	}
	i := max(b.IntN(len(b.pending)), b.IntN(len(b.pending)))
	step := b.pending[i]
	b.pending = slices.Delete(b.pending, i, i+1)
	return step
}

// add fills in the details of a step, which may have its node already, and appends it to the scenario.
func (b *builder) add(step Step, when Timing) {
	step.When = when
	step.Node = b.nodeFor(step)
	switch step.Do {
	case AddNode:
		b.present = append(b.present, step.Node)
		if slices.Contains(b.kinds, Taint) && b.oneIn(3) {
			step.Effect = pick(b, taintEffects...)
		}
	case RemoveNode:
		b.present = slices.DeleteFunc(b.present, func(node int) bool { return node == step.Node })
		step.PodGC = pick(b, "", "late")
	case CollectPods:
		if !slices.Contains(b.Features(), "late-pod-gc") {
			return
		}
	case AddNeighbour:
		step.In = pick(b, choices["in"]...)
		if slices.Contains(b.Features(), string(AddNeighbour)) {
			step = Step{Do: RollNeighbour, When: when}
		}
	case RollNeighbour:
		step.Pods = pick(b, "ready", "never-ready")
	case Taint:
		step.Effect = pick(b, "NoSchedule", "NoSchedule", "NoExecute")
	case Clock:
		step.Offset = pick(b, "1h", "-1m")
		if b.minReady {
			step.Offset = pick(b, "2s", "2s", "-1m")
		}
	case Roll:
		step.Settings = b.template()
		if slices.Contains(b.Features(), string(FillNode)) && !b.oneIn(4) {
			step.Pods = "large"
		}
	case Strategy:
		step.Settings = b.strategy()
		if step.Settings == (Settings{}) {
			step.Do = Touch
		}
	case Recreate:
		step.How = pick(b, "", "foreground", "orphan")
		if step.How == "orphan" && !b.can(workload.Adoption) {
			step.How = ""
		}
		if b.oneIn(2) {
			step.Settings = b.template()
		}
	case AddCondition:
		if !b.can(reportsConditions) {
			step.Do = Touch
		}
	case DisownPod:
		if !b.can(workload.Adoption) {
			step.Do = DeletePod
		}
	case Fault:
		b.addFault(step)
		return
	}
	b.Steps = append(b.Steps, step)
	for _, i := range b.Perm(len(followUps[step.Do])) {
		b.pending = append(b.pending, Step{Do: followUps[step.Do][i], Node: step.Node})
	}
}

// nodeFor returns the node for a step, or 0 if the step takes none. For add-node it is the lowest number that is not in use.
func (b *builder) nodeFor(step Step) int {
	switch {
	case !slices.Contains(keysByKind[step.Do].required, "node"):
		return 0
	case step.Do == AddNode:
		node := 1
		for slices.Contains(b.present, node) {
			node++
		}
		return node
	case slices.Contains(b.present, step.Node):
		return step.Node
	case len(b.present) > 0:
		return pick(b, b.present...)
	}
	return 1
}

// addFault appends a fault, and then a step that makes the subject send the write that will fail.
func (b *builder) addFault(step Step) {
	step.Write = pick(b, "create-pod", "create-pod", "delete-pod", "delete-pod", "status", "revision")
	if step.Write == "revision" && !b.can(workload.ControllerRevisions) {
		step.Write = "status"
	}
	step.Effect = pick(b, faultEffects[step.Write]...)
	step.Times = pick(b, 0, 2, 3)
	if slices.Contains(lastingEffects, step.Effect) && b.oneIn(3) {
		step.Times, step.Lasts = 0, "1s"
	}
	b.Steps = append(b.Steps, step)
	next := Roll
	if step.Write == "create-pod" || step.Write == "status" {
		next = pick(b, Roll, AddNode, DeletePod)
	}
	b.add(Step{Do: next}, Now)
}

// addDisruption appends changes around a restart of the subject, or during a delay of a watch that may then be closed or expired.
func (b *builder) addDisruption() {
	change := func(when Timing) {
		if b.oneIn(3) {
			b.add(b.nextStep(), when)
		} else {
			b.add(Step{Do: pick(b, Roll, Roll, Roll, AddNode, DeletePod, DeletePod, Strategy)}, when)
		}
	}
	if b.oneIn(3) {
		change(Quiet)
		b.Steps = append(b.Steps, Step{Do: RestartSubject, When: pick(b, Quiet, Busy, Now)})
		change(pick(b, Quiet, Now))
		return
	}
	watch := pick(b, "pods", "pods", "pods", "nodes", "daemonsets")
	b.Steps = append(b.Steps, Step{Do: DelayWatch, Of: watch, When: pick(b, Quiet, Quiet, Busy)})
	for range 2 + b.IntN(2) {
		change(Busy)
	}
	if b.oneIn(2) {
		b.Steps = append(b.Steps, Step{Do: pick(b, CloseWatch, ExpireWatch, ExpireWatch), Of: watch, When: Busy})
	}
}
