package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// The limits of a scenario.
const (
	MaxNodes = 20
	MaxSteps = 100
	// maxWait bounds what a subject may rightly wait for.
	maxWait = 10 * time.Second
)

// form is the keys of a kind of step, besides do and when.
type form struct{ needs, takes []string }

var (
	templateKeys = []string{"pods", "select", "tolerate"}
	strategyKeys = []string{"maxUnavailable", "maxSurge", "onDelete", "minReadySeconds", "revisionHistoryLimit"}

	onNode = form{needs: []string{"node"}}
	forms  = map[Kind]form{
		AddNode: {[]string{"node"}, []string{"effect"}}, RemoveNode: onNode, Label: onNode, Unlabel: onNode, Relabel: onNode,
		Taint: {needs: []string{"node", "effect"}}, Untaint: onNode, Cordon: onNode, Uncordon: onNode, NotReady: onNode,
		StopKubelet: onNode, StartKubelet: onNode, Clock: {needs: []string{"node", "offset"}}, FillNode: onNode, FreeNode: onNode,
		Roll: {takes: templateKeys}, RollBack: {}, Restart: {}, Strategy: {takes: strategyKeys}, Touch: {}, AddCondition: {},
		Recreate:  {takes: append([]string{"how"}, templateKeys...)},
		DeletePod: onNode, FailPod: onNode, FinishPod: onNode, BreakPod: onNode, CrashPod: onNode, HealPod: onNode,
		LingerPod: onNode, HoldPod: onNode, ReleasePods: onNode, CopyPod: onNode, DisownPod: onNode, ForeignPod: onNode,
		Fault:      {[]string{"write", "effect"}, []string{"times"}},
		DelayWatch: {needs: []string{"of"}}, CloseWatch: {needs: []string{"of"}}, ExpireWatch: {needs: []string{"of"}}, RestartSubject: {},
	}

	taintEffects = []string{"NoSchedule", "NoExecute"}
	// faultEffects is by the write that they are aimed at.
	faultEffects = map[string][]string{
		"create-pod": {"refuse", "throttle", "time-out", "lose-reply"},
		"delete-pod": {"throttle", "time-out", "lose-reply", "overtake"},
		"status":     {"conflict", "time-out", "lose-reply"},
		"revision":   {"refuse", "time-out", "lose-reply"},
	}
	choices = map[string][]string{
		"pods":     {"ready", "never-ready", "lingering", "large"},
		"select":   {"all", "selector", "affinity", "preferred", "node-name"},
		"tolerate": {"nothing", "always", "timed"},
		"how":      {"background", "foreground", "orphan"},
		"of":       {"pods", "nodes", "daemonsets"},
		"write":    slices.Sorted(maps.Keys(faultEffects)),
		"when":     {"quiet", string(Busy), string(Now)},
	}
	budgetForm = regexp.MustCompile(`^([1-9][0-9]{0,2}|([1-9][0-9]?|100)%)$`)
)

// field is a key that a step or the settings have set.
type field struct {
	key   string
	value reflect.Value
}

func (f field) String() string { return fmt.Sprint(reflect.Indirect(f.value)) }

func fieldsOf[Part Step | Settings](part *Part) (set []field) {
	value := reflect.ValueOf(part).Elem()
	for _, f := range reflect.VisibleFields(value.Type()) {
		if key := f.Tag.Get("json"); key != "" && !value.FieldByIndex(f.Index).IsZero() {
			set = append(set, field{key, value.FieldByIndex(f.Index)})
		}
	}
	return set
}

// flaw is what is wrong with a scenario, and the keys that lead there.
type flaw struct {
	path  []string
	cause string
}

func flawAt(key, format string, args ...any) *flaw {
	return &flaw{[]string{key}, fmt.Sprintf(format, args...)}
}

func (f *flaw) under(path ...string) *flaw {
	if f != nil {
		f.path = append(path, f.path...)
	}
	return f
}

func (s *Scenario) check() *flaw {
	if s.Nodes < 0 || s.Nodes > MaxNodes {
		return flawAt("nodes", "nodes must be from 0 to %d", MaxNodes)
	} else if len(s.Steps) > MaxSteps {
		return flawAt("steps", "there are more steps than the limit of %d", MaxSteps)
	}
	if f := cmp.Or(checkChoices(fieldsOf(&s.DaemonSet), nil), s.DaemonSet.check()); f != nil {
		return f.under("daemonSet")
	}
	waits, added := slices.Contains(s.Features(), "min-ready"), map[int]bool{}
	for i, step := range s.Steps {
		f := step.check()
		added[step.Node] = added[step.Node] || step.Do == AddNode
		switch {
		case f != nil:
		case step.Node > s.Nodes && !added[step.Node]:
			f = flawAt("node", "there is no node %d: the scenario begins with %d, and no earlier step adds it", step.Node, s.Nodes)
		case waits && step.Skew() > maxWait:
			f = flawAt("offset", "with minReadySeconds a subject may wait for a fast clock, so it can be at most %v ahead", maxWait)
		}
		if f != nil {
			return f.under("steps", strconv.Itoa(i))
		}
	}
	return nil
}

func (s Step) check() *flaw {
	form, known := forms[s.Do]
	if s.Do == "" {
		return flawAt("do", "the step doesn't say what to do, as in {do: taint, node: 1, effect: NoSchedule}")
	} else if !known {
		var kinds []string
		for _, kind := range slices.Sorted(maps.Keys(forms)) {
			kinds = append(kinds, string(kind))
		}
		return flawAt("do", "there is no step %.80q; %s", s.Do, spelling.Hint(string(s.Do), kinds))
	}
	fields, allowed := fieldsOf(&s), slices.Concat(form.needs, form.takes, []string{"when"})
	for _, f := range fields[1:] {
		if !slices.Contains(allowed, f.key) {
			return flawAt(f.key, "%s takes no %s, only %s", s.Do, f.key, strings.Join(allowed, ", "))
		}
	}
	for _, key := range form.needs {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.key == key }) {
			return flawAt(key, "%s needs %s", s.Do, strings.Replace(key, "node", "a node, counting from 1", 1))
		}
	}
	effects := taintEffects
	if s.Do == Fault {
		effects = faultEffects[s.Write]
	}
	_, offsetErr := time.ParseDuration(cmp.Or(s.Offset, "0"))
	switch f := checkChoices(fields, effects); {
	case f != nil:
		return f
	case s.Node < 0 || s.Node > MaxNodes:
		return flawAt("node", "node must be from 1 to %d", MaxNodes)
	case s.Times < 0 || s.Times > 5:
		return flawAt("times", "times must be from 1 to 5")
	case offsetErr != nil || s.Skew().Abs() > 1000*time.Hour:
		return flawAt("offset", "offset must be a time of at most 1000h, such as 2s or -1m, but is %.80q", s.Offset)
	case s.Do == Strategy && s.Settings == Settings{}:
		return flawAt("do", "strategy needs one of %s", strings.Join(strategyKeys, ", "))
	}
	return s.Settings.check()
}

// checkChoices passes over effects if it is given none, since the write is then what is wrong.
func checkChoices(fields []field, effects []string) *flaw {
	for _, f := range fields {
		valid := choices[f.key]
		if f.key == "effect" {
			valid = effects
		}
		if valid != nil && !slices.Contains(valid, f.String()) {
			return flawAt(f.key, "%s must be one of %s, but is %.80q", f.key, strings.Join(valid, ", "), f.String())
		}
	}
	return nil
}

func (s Settings) check() *flaw {
	var ways []string
	for _, f := range fieldsOf(&s) {
		switch f.key {
		case "maxUnavailable", "maxSurge", "onDelete":
			ways = append(ways, f.key)
			if len(ways) > 1 {
				return flawAt(f.key, "%s can't stand beside %s", f.key, ways[0])
			} else if f.key != "onDelete" && !budgetForm.MatchString(f.String()) {
				return flawAt(f.key, "%s must be a number from 1 to 999, or a percentage from 1%% to 100%%, but is %.80q", f.key, f.String())
			}
		case "minReadySeconds", "revisionHistoryLimit":
			if n := f.value.Elem().Int(); n < 0 || n > 10 {
				return flawAt(f.key, "%s must be from 0 to 10", f.key)
			}
		}
	}
	return nil
}
