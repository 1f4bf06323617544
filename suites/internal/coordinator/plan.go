package coordinator

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/fixtures"
	"github.com/rollcall/rollcall/internal/output/sharding"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// planned is a selected spec. It runs unless there is a reason to skip it.
type planned struct {
	harness.Spec
	skip string
	// withGate is the subject with the spec's feature gate, if it has one.
	withGate *fixtures.Subject
}

// Select returns the specs that Run would not skip, or the error that it would return for wrong options, as far as that shows without
// looking for the subject.
func Select(catalogue []harness.Spec, o Options) ([]harness.Spec, error) {
	selected, err := plan(catalogue, o)
	runnable := lists.Filter(selected, func(p planned) bool { return p.skip == "" })
	return lists.Map(runnable, func(p planned) harness.Spec { return p.Spec }), err
}

// plan validates the options and selects specs, in the catalogue's order. All its errors are usage errors.
func plan(catalogue []harness.Spec, o Options) ([]planned, error) {
	if err := o.validate(); err != nil {
		return nil, err
	}
	focus, err := regexp.Compile(o.Focus)
	if err != nil {
		return nil, usage.Errorf("--focus: %w", err)
	}
	skip, err := regexp.Compile(o.Skip)
	if err != nil {
		return nil, usage.Errorf("--skip: %w", err)
	}
	if err := checkExpectations(catalogue, o.Expect); err != nil {
		return nil, err
	}
	var selected []planned
	for _, spec := range catalogue {
		if focus.MatchString(spec.ID) {
			selected = append(selected, planned{Spec: spec, skip: skipReason(spec, skip, o)})
		}
	}
	switch {
	case len(selected) == 0:
		return nil, usage.Errorf("--focus %q matches no spec; rollcall list shows their IDs", o.Focus)
	case !slices.ContainsFunc(selected, func(p planned) bool { return p.skip == "" }):
		return nil, usage.Errorf("no spec is left to run: %s is skipped because %s, and so are all others selected", selected[0].ID, selected[0].skip)
	}
	for _, id := range slices.Sorted(maps.Keys(o.Expect)) {
		i := slices.IndexFunc(selected, func(p planned) bool { return p.ID == id })
		if i < 0 {
			return nil, usage.Errorf("--expect: %s is outside --focus %q, so the pin could never fail", id, o.Focus)
		}
		if selected[i].skip != "" {
			return nil, usage.Errorf("--expect: %s is skipped because %s, so the pin could never fail", id, selected[i].skip)
		}
	}
	return shard(selected, o.Shard)
}

// skipReason returns why a selected spec doesn't run, or "" if it does.
func skipReason(spec harness.Spec, skip *regexp.Regexp, o Options) string {
	switch {
	case o.Skip != "" && skip.MatchString(spec.ID):
		return "it matches --skip"
	case spec.Needs != "" && !o.Target.Cluster.Can().Dedicated, spec.Needs == harness.SubjectProcess && o.Attach:
		return "it needs " + string(spec.Needs)
	case spec.Gate.ControlPlane && !o.Target.Cluster.Can().Configurable:
		return "it needs to restart the API server with a feature gate"
	case spec.Slow && !o.Slow:
		return "it is slow, and runs with --slow"
	}
	return ""
}

func idsOf(specs []harness.Spec) []string {
	return lists.Map(specs, func(s harness.Spec) string { return s.ID })
}

func checkExpectations(catalogue []harness.Spec, expect map[string]string) error {
	observed := lists.Filter(catalogue, func(s harness.Spec) bool { return len(s.Behaviours) > 0 })
	for _, id := range slices.Sorted(maps.Keys(expect)) {
		i := slices.IndexFunc(observed, func(s harness.Spec) bool { return s.ID == id })
		if i < 0 {
			return usage.Errorf("--expect: %q is not an observed spec; those are %s", id, strings.Join(idsOf(observed), ", "))
		}
		if allowed := observed[i].Behaviours; !slices.Contains(allowed, expect[id]) {
			return usage.Errorf("--expect: %s has no behaviour %q; it has %s", id, expect[id], strings.Join(allowed, " and "))
		}
	}
	return nil
}

// shard returns one part of the specs. It assigns them round-robin, phase by phase, to spread out the specs that run alone.
func shard(specs []planned, which string) ([]planned, error) {
	if which == "" {
		return specs, nil
	}
	index, count, err := sharding.Parse(which)
	if err != nil {
		return nil, usage.Errorf("--shard: %w", err)
	}
	if count > len(specs) {
		return nil, usage.Errorf("--shard: %d shards are too many for %d specs", count, len(specs))
	}
	ordered := slices.SortedStableFunc(slices.Values(specs), startOrder)
	return slices.DeleteFunc(slices.Clone(specs), func(p planned) bool {
		return slices.IndexFunc(ordered, func(other planned) bool { return other.ID == p.ID })%count != index-1
	}), nil
}
