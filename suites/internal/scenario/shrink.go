package scenario

import (
	"cmp"
	"slices"
)

// fewDetails is up to how many it is likely that just one matters.
const fewDetails = 14

// Smaller lists the valid scenarios that are one cut away, the deepest cuts first. Cutting again and again comes to an end.
func (s *Scenario) Smaller() []*Scenario {
	company := []*Scenario{s.changed(func(c *Scenario) { c.Alone = false })} // The other cuts can then be tried side by side.
	return s.valid(slices.Concat(company, s.withoutSteps(), s.withoutNodes(), s.withoutDetails()))
}

// Guesses lists bold cuts, for a start. A try that shows nothing is over soon, and one that does must wait its patience
// out, so it pays to try many that are unlikely: most causes need the last step and at most one more.
func (s *Scenario) Guesses() []*Scenario {
	calm := s.changed(func(c *Scenario) {
		for i, step := range slices.Backward(s.Steps) {
			if step.Disturbs() {
				c.remove(i, i+1)
			}
		}
		c.Alone = false
	})
	last := len(calm.Steps) - 1
	guesses := []*Scenario{calm.only().bare(), calm.only(last).bare(), calm.only(), calm.only(last)}
	for i := last - 1; i >= 0; i-- {
		guesses = append(guesses, calm.only(i, last))
	}
	last = len(s.Steps) - 1
	return s.valid(append(guesses, calm, s.only(last).bare(), s.only(last)))
}

func (s *Scenario) valid(cuts []*Scenario) []*Scenario {
	seen := map[string]bool{s.String(): true}
	return slices.DeleteFunc(cuts, func(cut *Scenario) bool {
		text := cut.String()
		had := seen[text]
		seen[text] = true
		return had || cut.check() != nil || cut.Nodes+len(cut.Steps) == 0
	})
}

// only keeps some steps, and the nodes that they are about. The settings of those before the first hold from the start.
func (s *Scenario) only(steps ...int) *Scenario {
	return s.changed(func(c *Scenario) {
		for i := range slices.Backward(s.Steps) {
			if !slices.Contains(steps, i) {
				c.remove(i, i+1)
			}
		}
		for i, step := range s.Steps {
			if slices.Contains(steps, i) {
				break
			}
			c.DaemonSet = c.DaemonSet.then(step.Settings)
		}
		for _, step := range c.Steps { // The step that added its node may have gone.
			if step.Do != AddNode && !slices.ContainsFunc(c.Steps, func(other Step) bool { return other.Do == AddNode && other.Node == step.Node }) {
				c.Nodes = max(c.Nodes, step.Node)
			}
		}
		c.dropUnusedNodes()
	})
}

// details is the keys that are set. The scenario must not grow or shrink while they are in use.
func (s *Scenario) details() []field {
	all := fieldsOf(&s.DaemonSet)
	for i := range s.Steps {
		all = append(all, fieldsOf(&s.Steps[i])...)
	}
	return all
}

// bare drops each detail that the scenario is valid without, except those in the given places.
func (s *Scenario) bare(except ...int) *Scenario {
	for i := range slices.Backward(s.details()) {
		if cut := s.withoutDetail(i); !slices.Contains(except, i) && cut.check() == nil {
			s = cut
		}
	}
	return s
}

func (s *Scenario) withoutDetail(i int) *Scenario {
	return s.changed(func(c *Scenario) { c.details()[i].value.SetZero() })
}

// Size orders scenarios by how much there is to read.
func (s *Scenario) Size() int {
	details := len(s.details())
	for _, step := range s.Steps {
		details += step.Node
	}
	if s.Alone {
		details++
	}
	return 100_000*len(s.Steps) + 1000*s.Nodes + details
}

func (s *Scenario) changed(change func(*Scenario)) *Scenario {
	clone := s.Clone()
	change(clone)
	return clone
}

func (s *Scenario) withoutSteps() (cuts []*Scenario) {
	n := len(s.Steps)
	for length := n; length > 0; length = min(length-1, (length+1)/2) {
		if length == n && n > 1 { // Most causes need only the last step.
			cuts = append(cuts, s.changed(func(c *Scenario) { c.remove(0, n-1) }))
		}
		for from := 0; from < n; from += length {
			cuts = append(cuts, s.changed(func(c *Scenario) { c.remove(from, min(n, from+length)) }))
		}
	}
	if n == 0 {
		return cuts
	}
	// What the first step does may as well be so from the start.
	first := s.Steps[0]
	if first.Do == AddNode && first.Node == s.Nodes+1 {
		cuts = append(cuts, s.changed(func(c *Scenario) { c.remove(0, 1); c.Nodes++ }))
	}
	for i, step := range s.Steps {
		if step.Do == Roll || step.Do == Strategy {
			cuts = append(cuts, s.changed(func(c *Scenario) { c.remove(i, i+1); c.DaemonSet = c.DaemonSet.then(step.Settings) }))
		}
	}
	return cuts
}

// remove keeps a wait for quiet that one of the steps had.
func (s *Scenario) remove(from, to int) {
	if to < len(s.Steps) && slices.ContainsFunc(s.Steps[from:to], func(step Step) bool { return step.When == Quiet }) {
		s.Steps[to].When = Quiet
	}
	s.Steps = slices.Delete(s.Steps, from, to)
}

// then is what holds after later has been set too.
func (s Settings) then(later Settings) Settings {
	if later.MaxUnavailable+later.MaxSurge != "" || later.OnDelete {
		s.MaxUnavailable, s.MaxSurge, s.OnDelete = "", "", false
	}
	return Settings{
		cmp.Or(later.Pods, s.Pods), cmp.Or(later.Select, s.Select), cmp.Or(later.Tolerate, s.Tolerate),
		cmp.Or(later.MaxUnavailable, s.MaxUnavailable), cmp.Or(later.MaxSurge, s.MaxSurge), later.OnDelete || s.OnDelete,
		cmp.Or(later.MinReadySeconds, s.MinReadySeconds), cmp.Or(later.HistoryLimit, s.HistoryLimit),
	}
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

func (s *Scenario) uses(node int) bool {
	return slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Node == node })
}

// dropUnusedNodes leaves at least one.
func (s *Scenario) dropUnusedNodes() {
	for node := MaxNodes; node > 0; node-- {
		if !s.uses(node) && (node > s.Nodes || s.Nodes > 1) {
			s.dropNode(node)
		}
	}
}

func (s *Scenario) withoutNodes() []*Scenario {
	cuts := []*Scenario{s.changed((*Scenario).dropUnusedNodes)}
	for node := MaxNodes; node > 0; node-- {
		if node <= s.Nodes || !s.uses(node) {
			cuts = append(cuts, s.changed(func(c *Scenario) { c.dropNode(node) }))
		}
	}
	return cuts
}

func (s *Scenario) withoutDetails() []*Scenario {
	cuts := []*Scenario{s.bare()}
	if details := s.details(); len(details) <= fewDetails {
		for i := range details {
			cuts = append(cuts, s.bare(i))
		}
	}
	cuts = append(cuts, s.changed(func(c *Scenario) { c.DaemonSet = Settings{} }), s.changed(func(c *Scenario) {
		for i := range c.Steps {
			c.Steps[i].When = Quiet
		}
	}))
	for i := range s.details() { // Without a key that it needs, a step isn't valid.
		cuts = append(cuts, s.withoutDetail(i))
	}
	return cuts
}
