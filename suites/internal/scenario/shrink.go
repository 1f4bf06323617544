package scenario

import (
	"cmp"
	"iter"
	"slices"
)

// Smaller yields the valid scenarios that are one cut away, the deepest cuts first. Cutting again and again comes to an end.
func (s *Scenario) Smaller() iter.Seq[*Scenario] {
	return func(yield func(*Scenario) bool) {
		seen := map[string]bool{s.String(): true}
		company := []*Scenario{s.changed(func(c *Scenario) { c.Alone = false })} // The other cuts can then be tried side by side.
		for _, cut := range slices.Concat(company, s.withoutSteps(), s.withoutNodes(), s.withoutDetails()) {
			if text := cut.String(); !seen[text] && cut.check() == nil && cut.Nodes+len(cut.Steps) > 0 {
				if seen[text] = true; !yield(cut) {
					return
				}
			}
		}
	}
}

// Size orders scenarios by how much there is to read.
func (s *Scenario) Size() int {
	details := len(fieldsOf(&s.DaemonSet))
	for i := range s.Steps {
		details += len(fieldsOf(&s.Steps[i])) + s.Steps[i].Node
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

func (s *Scenario) withoutNodes() (cuts []*Scenario) {
	without := func(c *Scenario, node int) {
		if node <= c.Nodes {
			c.Nodes--
		}
		c.Steps = slices.DeleteFunc(c.Steps, func(step Step) bool { return step.Node == node })
		for i := range c.Steps {
			if c.Steps[i].Node > node {
				c.Steps[i].Node--
			}
		}
	}
	unused := func(node int) bool {
		return !slices.ContainsFunc(s.Steps, func(step Step) bool { return step.Node == node })
	}
	cuts = append(cuts, s.changed(func(c *Scenario) {
		for node := s.Nodes; node > 0 && c.Nodes > 1; node-- {
			if unused(node) {
				without(c, node)
			}
		}
	}))
	for node := MaxNodes; node > 0; node-- {
		if node <= s.Nodes || unused(node) {
			cuts = append(cuts, s.changed(func(c *Scenario) { without(c, node) }))
		}
	}
	return cuts
}

func (s *Scenario) withoutDetails() []*Scenario {
	cuts := []*Scenario{
		s.changed(func(c *Scenario) { c.DaemonSet = Settings{} }),
		s.changed(func(c *Scenario) {
			for i := range c.Steps {
				c.Steps[i].When = Quiet
			}
		}),
	}
	for i := range fieldsOf(&s.DaemonSet) {
		cuts = append(cuts, s.changed(func(c *Scenario) { fieldsOf(&c.DaemonSet)[i].value.SetZero() }))
	}
	for step := range s.Steps {
		for i := range fieldsOf(&s.Steps[step]) { // Without a key that it needs, a step isn't valid.
			cuts = append(cuts, s.changed(func(c *Scenario) { fieldsOf(&c.Steps[step])[i].value.SetZero() }))
		}
	}
	return cuts
}
