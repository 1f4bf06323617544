package scenario

import (
	"cmp"
	"slices"
)

// fewFields is the number of set fields up to which it is likely that only one of them matters.
const fewFields = 14

// ShrinkCandidates returns the valid scenarios that are one simplification away, the largest simplifications first.
// Each has a smaller Size, so repeated shrinking ends.
func (s *Scenario) ShrinkCandidates() []*Scenario {
	shared := []*Scenario{s.changed(func(c *Scenario) { c.Alone = false })} // Later candidates can then run in parallel.
	return s.distinctValid(slices.Concat(shared, s.withoutSteps(), s.withoutNodes(), s.withoutFields()))
}

// InitialShrinkCandidates returns drastic simplifications to try first: most failures need the last step and at most one more. It pays to try
// many unlikely ones, since a scenario that passes ends quickly, whereas one that fails must wait for a timeout.
func (s *Scenario) InitialShrinkCandidates() []*Scenario {
	shared := s.changed(func(c *Scenario) {
		c.Alone = false
		for i, step := range slices.Backward(s.Steps) {
			if step.DisruptsSubject() {
				c.removeSteps(i, i+1)
			}
		}
	})
	last := len(shared.Steps) - 1
	noStep, lastStep := shared.onlySteps(), shared.onlySteps(last)
	guesses := []*Scenario{noStep.withoutOptionalFields(), lastStep.withoutOptionalFields(), noStep, lastStep}
	for i := last - 1; i >= 0; i-- {
		guesses = append(guesses, shared.onlySteps(i, last))
	}
	lastStep = s.onlySteps(len(s.Steps) - 1)
	return s.distinctValid(append(guesses, shared, lastStep.withoutOptionalFields(), lastStep))
}

func (s *Scenario) distinctValid(candidates []*Scenario) []*Scenario {
	seen := map[string]bool{s.String(): true}
	return slices.DeleteFunc(candidates, func(candidate *Scenario) bool {
		text := candidate.String()
		duplicate := seen[text]
		seen[text] = true
		return duplicate || candidate.validate() != nil || candidate.Nodes+len(candidate.Steps) == 0
	})
}

// onlySteps keeps the steps at the given indexes, and their nodes. Settings from before the first kept step become initial settings.
func (s *Scenario) onlySteps(steps ...int) *Scenario {
	return s.changed(func(c *Scenario) {
		for i := range slices.Backward(s.Steps) {
			if !slices.Contains(steps, i) {
				c.removeSteps(i, i+1)
			}
		}
		for i, step := range s.Steps {
			if slices.Contains(steps, i) {
				break
			}
			c.DaemonSet = c.DaemonSet.merged(step.Settings)
		}
		for _, step := range c.Steps { // The step that added its node may have been removed.
			if !slices.ContainsFunc(c.Steps, func(other Step) bool { return other.Do == AddNode && other.Node == step.Node }) {
				c.Nodes = max(c.Nodes, step.Node)
			}
		}
		c.dropUnusedNodes()
	})
}

// fields returns the fields that are set in the settings and steps. They point into s.Steps, which must not be resized meanwhile.
func (s *Scenario) fields() []field {
	all := fieldsOf(&s.DaemonSet)
	for i := range s.Steps {
		all = append(all, fieldsOf(&s.Steps[i])...)
	}
	return all
}

// withoutOptionalFields clears every field that the scenario is valid without, except those at the given indexes.
func (s *Scenario) withoutOptionalFields(except ...int) *Scenario {
	for i := range slices.Backward(s.fields()) {
		if candidate := s.withoutField(i); !slices.Contains(except, i) && candidate.validate() == nil {
			s = candidate
		}
	}
	return s
}

func (s *Scenario) withoutField(i int) *Scenario {
	return s.changed(func(c *Scenario) { c.fields()[i].value.SetZero() })
}

// Size measures how much there is to read in a scenario. Steps weigh most, then nodes, then fields.
func (s *Scenario) Size() int {
	fields := len(s.fields())
	for _, step := range s.Steps {
		fields += step.Node
	}
	if s.Alone {
		fields++
	}
	return 100_000*len(s.Steps) + 1000*s.Nodes + fields
}

func (s *Scenario) changed(change func(*Scenario)) *Scenario {
	clone := s.Clone()
	change(clone)
	return clone
}

func (s *Scenario) withoutSteps() (candidates []*Scenario) {
	addWithout := func(from, to int) *Scenario {
		candidates = append(candidates, s.changed(func(c *Scenario) { c.removeSteps(from, to) }))
		return candidates[len(candidates)-1]
	}
	n := len(s.Steps)
	if n > 1 {
		addWithout(0, n-1) // Most failures need only the last step.
	}
	for length := n; length > 0; length = min(length-1, (length+1)/2) {
		for from := 0; from < n; from += length {
			addWithout(from, min(n, from+length))
		}
	}
	// These move the effect of a step into the initial state.
	if n > 0 && s.Steps[0].Do == AddNode && s.Steps[0].Node == s.Nodes+1 {
		addWithout(0, 1).Nodes++
	}
	for i, step := range s.Steps {
		if step.Do == Roll || step.Do == Strategy {
			addWithout(i, i+1).DaemonSet = s.DaemonSet.merged(step.Settings)
		}
	}
	return candidates
}

// removeSteps removes s.Steps[from:to]. If one of them waited for a steady state, the next step does so instead.
func (s *Scenario) removeSteps(from, to int) {
	if to < len(s.Steps) && slices.ContainsFunc(s.Steps[from:to], func(step Step) bool { return step.When == Quiet }) {
		s.Steps[to].When = Quiet
	}
	s.Steps = slices.Delete(s.Steps, from, to)
}

func (s Settings) merged(later Settings) Settings {
	if later.MaxUnavailable+later.MaxSurge != "" || later.OnDelete {
		s.MaxUnavailable, s.MaxSurge, s.OnDelete = "", "", false
	}
	return Settings{
		cmp.Or(later.Pods, s.Pods), cmp.Or(later.Select, s.Select), cmp.Or(later.Tolerate, s.Tolerate),
		cmp.Or(later.MaxUnavailable, s.MaxUnavailable), cmp.Or(later.MaxSurge, s.MaxSurge), later.OnDelete || s.OnDelete,
		cmp.Or(later.MinReadySeconds, s.MinReadySeconds), cmp.Or(later.HistoryLimit, s.HistoryLimit),
	}
}

func (s *Scenario) usesNode(node int) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Node == node })
}

func (s *Scenario) dropNode(node int) {
	if node <= s.Nodes {
		s.Nodes--
	}
	s.Steps = slices.DeleteFunc(s.Steps, func(step Step) bool { return step.Node == node })
	for i := range s.Steps {
		if s.Steps[i].Node > node {
			s.Steps[i].Node--
		}
	}
}

// dropUnusedNodes removes the nodes that no step uses, but keeps at least one initial node.
func (s *Scenario) dropUnusedNodes() {
	for node := MaxNodes; node > 0; node-- {
		if !s.usesNode(node) && (node > s.Nodes || s.Nodes > 1) {
			s.dropNode(node)
		}
	}
}

func (s *Scenario) withoutNodes() []*Scenario {
	candidates := []*Scenario{s.changed((*Scenario).dropUnusedNodes)}
	for node := MaxNodes; node > 0; node-- {
		if node <= s.Nodes || !s.usesNode(node) {
			candidates = append(candidates, s.changed(func(c *Scenario) { c.dropNode(node) }))
		}
	}
	return candidates
}

func (s *Scenario) withoutFields() []*Scenario {
	candidates := []*Scenario{s.withoutOptionalFields()}
	if fields := s.fields(); len(fields) <= fewFields {
		for i := range fields {
			candidates = append(candidates, s.withoutOptionalFields(i))
		}
	}
	candidates = append(candidates, s.changed(func(c *Scenario) { c.DaemonSet = Settings{} }), s.changed(func(c *Scenario) {
		for i := range c.Steps {
			c.Steps[i].When = Quiet
		}
	}))
	for i := range s.fields() { // distinctValid removes the candidates that lose a required key.
		candidates = append(candidates, s.withoutField(i))
	}
	return candidates
}
