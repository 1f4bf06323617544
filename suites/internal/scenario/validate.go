package scenario

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// The limits of a scenario.
const (
	MaxNodes = 20
	maxSteps = 100
	// maxClockAhead bounds a clock offset under minReadySeconds, since a subject may wait for the node's clock.
	maxClockAhead = 10 * time.Second
	// maxFaultDuration bounds how long a fault lasts.
	maxFaultDuration = time.Minute
)

// stepKeys lists the keys of a kind of step, besides "do" and "when".
type stepKeys struct{ required, optional []string }

var (
	templateKeys = []string{"pods", "select", "tolerate"}
	strategyKeys = []string{"maxUnavailable", "maxSurge", "onDelete", "minReadySeconds", "revisionHistoryLimit"}

	onNode     = stepKeys{required: []string{"node"}}
	onWatch    = stepKeys{required: []string{"of"}}
	keysByKind = map[Kind]stepKeys{
		AddNode: {[]string{"node"}, []string{"effect"}}, RemoveNode: {[]string{"node"}, []string{"podGC"}}, CollectPods: {},
		Label: onNode, Unlabel: onNode, Relabel: onNode,
		Taint: {required: []string{"node", "effect"}}, Untaint: onNode, Cordon: onNode, Uncordon: onNode, NotReady: onNode,
		StopKubelet: onNode, StartKubelet: onNode, Clock: {required: []string{"node", "offset"}}, FillNode: onNode, FreeNode: onNode,
		Roll: {optional: templateKeys}, RollBack: {}, Restart: {}, Strategy: {optional: strategyKeys}, Touch: {}, AddCondition: {},
		Patch: {required: []string{"patch"}}, ExpectPods: {required: []string{"nodes"}}, ExpectUntouched: {optional: []string{"nodes"}},
		ExpectStatus: {required: []string{"field", "value"}},
		Recreate:     {optional: append([]string{"how"}, templateKeys...)},
		DeletePod:    onNode, FailPod: onNode, FinishPod: onNode, BreakPod: onNode, CrashPod: onNode, HealPod: onNode,
		LingerPod: onNode, HoldPod: onNode, ReleasePods: onNode, CopyPod: onNode, DisownPod: onNode, ForeignPod: onNode,
		StrayPod: onNode, AddNeighbour: {required: []string{"in"}}, RollNeighbour: {optional: []string{"pods"}}, RemoveNeighbour: {},
		Fault:      {[]string{"write", "effect"}, []string{"times", "lasts"}},
		DelayWatch: onWatch, CloseWatch: onWatch, ExpireWatch: onWatch, RestartSubject: {},
	}

	taintEffects = []string{"NoSchedule", "NoExecute"}
	// faultEffects lists the valid effects of a fault step for each kind of write.
	faultEffects = map[string][]string{
		"create-pod": {"refuse", "throttle", "time-out", "lose-reply"},
		"delete-pod": {"throttle", "time-out", "lose-reply", "overtake"},
		"status":     {"conflict", "time-out", "lose-reply"},
		"revision":   {"refuse", "time-out", "lose-reply"},
	}
	// lastingEffects can last. A client that is throttled waits inside one request, and the other effects let the write happen.
	lastingEffects = []string{"refuse", "time-out", "conflict"}
	choices        = map[string][]string{
		"pods":     {"ready", "never-ready", "lingering", "large"},
		"select":   {"all", "selector", "affinity", "preferred", "node-name"},
		"tolerate": {"nothing", "always", "timed"},
		"how":      {"background", "foreground", "orphan"},
		"of":       {"pods", "nodes", "daemonsets"},
		"in":       {"same-namespace", OtherNamespace},
		"podGC":    {"late"},
		"write":    slices.Sorted(maps.Keys(faultEffects)),
		"when":     {"quiet", string(Busy), string(Now)},
	}
	budgetPattern = regexp.MustCompile(`^([1-9][0-9]{0,2}|([1-9][0-9]?|100)%)$`)
	statusPath    = regexp.MustCompile(`^status(\.[\w-]+)+$`)
)

// field is a key that is set in a Step or in Settings, with its addressable value.
type field struct {
	key   string
	value reflect.Value
}

// String returns the value as a file has it.
func (f field) String() string {
	value := reflect.Indirect(f.value)
	if value.Kind() == reflect.Slice || f.key == "value" {
		text, _ := json.Marshal(value.Interface()) // It is a text, numbers, or JSON already.
		return string(text)
	}
	return fmt.Sprint(value)
}

func fieldsOf[Part Step | Settings](part *Part) (fields []field) {
	value := reflect.ValueOf(part).Elem()
	for i := range value.NumField() {
		if settings, embedded := value.Field(i).Addr().Interface().(*Settings); embedded {
			fields = append(fields, fieldsOf(settings)...)
		} else if !value.Field(i).IsZero() {
			fields = append(fields, field{value.Type().Field(i).Tag.Get("json"), value.Field(i)})
		}
	}
	return fields
}

// fieldError says why the value of a key is invalid. parent is the path to the mapping that holds the key.
type fieldError struct {
	parent       []string
	key, message string
}

func errorAt(key, format string, args ...any) *fieldError {
	return &fieldError{key: key, message: fmt.Sprintf(format, args...)}
}

func (s *Scenario) validate() *fieldError {
	if s.Nodes < 0 || s.Nodes > MaxNodes {
		return errorAt("nodes", "nodes must be from 0 to %d", MaxNodes)
	} else if len(s.Steps) > maxSteps {
		return errorAt("steps", "there are more steps than the limit of %d", maxSteps)
	}
	if e := cmp.Or(validateChoices(fieldsOf(&s.DaemonSet), nil), s.DaemonSet.validate()); e != nil {
		return &fieldError{[]string{"daemonSet"}, e.key, e.message}
	}
	minReady := slices.ContainsFunc(s.allSteps(), func(step Step) bool { return step.MinReadySeconds != nil })
	const noSuchNode = "there is no node %d: the scenario begins with %d, and no earlier step adds it"
	added := map[int]bool{}
	unknown := func(node int) bool { return node < 1 || node > s.Nodes && !added[node] }
	for i, step := range s.Steps {
		e := step.validate()
		added[step.Node] = added[step.Node] || step.Do == AddNode
		switch {
		case e != nil:
		case step.Node > 0 && unknown(step.Node):
			e = errorAt("node", noSuchNode, step.Node, s.Nodes)
		case step.Nodes != nil && slices.ContainsFunc(*step.Nodes, unknown):
			e = errorAt("nodes", noSuchNode, (*step.Nodes)[slices.IndexFunc(*step.Nodes, unknown)], s.Nodes)
		case minReady && step.ClockOffset() > maxClockAhead:
			e = errorAt("offset", "with minReadySeconds a subject may wait for a fast clock, so it can be at most %v ahead", maxClockAhead)
		}
		if e != nil {
			return &fieldError{[]string{"steps", strconv.Itoa(i)}, e.key, e.message}
		}
	}
	return nil
}

func (s Step) validateKeys() *fieldError {
	keys, known := keysByKind[s.Do]
	if s.Do == "" {
		return errorAt("do", "the step doesn't say what to do, as in {do: taint, node: 1, effect: NoSchedule}")
	} else if !known {
		kinds := lists.Map(slices.Sorted(maps.Keys(keysByKind)), func(kind Kind) string { return string(kind) })
		return errorAt("do", "there is no step %.80q; %s", s.Do, spelling.Hint(string(s.Do), kinds))
	}
	fields := fieldsOf(&s)
	allowed := slices.Concat(keys.required, keys.optional, []string{"when"})
	for _, f := range fields[1:] {
		if !slices.Contains(allowed, f.key) {
			return errorAt(f.key, "%s takes no %s, only %s", s.Do, f.key, strings.Join(allowed, ", "))
		}
	}
	for _, key := range keys.required {
		if !slices.ContainsFunc(fields, func(f field) bool { return f.key == key }) {
			return errorAt(key, "%s needs %s", s.Do, strings.Replace(key, "node", "a node, counting from 1", 1))
		}
	}
	return nil
}

func (s Step) validate() *fieldError {
	effects := taintEffects
	if s.Do == Fault {
		effects = faultEffects[s.Write]
	}
	if e := cmp.Or(s.validateKeys(), validateChoices(fieldsOf(&s), effects)); e != nil {
		return e
	}
	_, offsetErr := time.ParseDuration(cmp.Or(s.Offset, "0"))
	switch {
	case s.Node < 0 || s.Node > MaxNodes:
		return errorAt("node", "node must be from 1 to %d", MaxNodes)
	case s.Times < 0 || s.Times > 5:
		return errorAt("times", "times must be from 1 to 5; for more, give lasts instead, as in lasts: 12s")
	case s.Lasts != "" && (s.Duration() <= 0 || s.Duration() > maxFaultDuration):
		return errorAt("lasts", "lasts must be a time of at most %v, such as 12s, but is %.80q", maxFaultDuration, s.Lasts)
	case s.Lasts != "" && s.Times > 0:
		return errorAt("lasts", "a fault that lasts hits every write meanwhile, so it takes no times")
	case s.Lasts != "" && !slices.Contains(lastingEffects, s.Effect):
		return errorAt("lasts", "only the effects %s can last", strings.Join(lastingEffects, ", "))
	case offsetErr != nil || s.ClockOffset().Abs() > 1000*time.Hour:
		return errorAt("offset", "offset must be a time of at most 1000h, such as 2s or -1m, but is %.80q", s.Offset)
	case s.Do == Strategy && s.Settings == Settings{}:
		return errorAt("do", "strategy needs one of %s", strings.Join(strategyKeys, ", "))
	}
	return cmp.Or(s.Settings.validate(), s.validateExpectation())
}

func (s Step) validateExpectation() *fieldError {
	counters := lists.Map(lists.Without(workload.StatusFields(), workload.Conditions), func(f workload.Field) string { return string(f) })
	switch {
	case s.Do == ExpectStatus && !slices.Contains(counters, s.Field) && !statusPath.MatchString(s.Field):
		return errorAt("field", "%.80q is neither a counter nor a path such as status.state; %s", s.Field, spelling.Hint(s.Field, counters))
	case s.Do == ExpectUntouched && s.Nodes != nil && len(*s.Nodes) == 0:
		return errorAt("nodes", "with no nodes this could never fail; leave the key out to mean all")
	case s.Nodes != nil && len(lists.SortedUnion(*s.Nodes)) < len(*s.Nodes):
		return errorAt("nodes", "a node is listed twice")
	}
	return nil
}

// validateChoices checks the fields that have a fixed set of values. effects is nil if a fault's write is invalid.
func validateChoices(fields []field, effects []string) *fieldError {
	for _, f := range fields {
		valid := choices[f.key]
		if f.key == "effect" {
			valid = effects
		}
		if valid != nil && !slices.Contains(valid, f.String()) {
			return errorAt(f.key, "%s must be one of %s, but is %.80q", f.key, strings.Join(valid, ", "), f.String())
		}
	}
	return nil
}

func (s Settings) validate() *fieldError {
	var strategies []string
	for _, f := range fieldsOf(&s) {
		switch f.key {
		case "maxUnavailable", "maxSurge", "onDelete":
			strategies = append(strategies, f.key)
			if len(strategies) > 1 {
				return errorAt(f.key, "%s can't be combined with %s", f.key, strategies[0])
			}
			if f.key != "onDelete" && !budgetPattern.MatchString(f.String()) {
				return errorAt(f.key, "%s must be a number from 1 to 999, or a percentage from 1%% to 100%%, but is %.80q", f.key, f.String())
			}
		case "minReadySeconds", "revisionHistoryLimit":
			if n := f.value.Elem().Int(); n < 0 || n > 10 {
				return errorAt(f.key, "%s must be from 0 to 10", f.key)
			}
		}
	}
	return nil
}
