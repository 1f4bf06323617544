package testenv

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// gatesValue is the value of --feature-gates. As in Kubernetes, it may be given more than once, and the last setting of a gate wins.
type gatesValue struct{ gates *map[string]bool }

func (gatesValue) Type() string { return "gates" }

func (v gatesValue) String() string {
	setting := func(name string) string { return fmt.Sprintf("%s=%t", name, (*v.gates)[name]) }
	return strings.Join(lists.Map(slices.Sorted(maps.Keys(*v.gates)), setting), ",")
}

func (v gatesValue) Set(text string) error {
	gates := map[string]bool{}
	maps.Copy(gates, *v.gates)
	for setting := range strings.FieldsFuncSeq(text, func(r rune) bool { return r == ',' }) {
		name, value, _ := strings.Cut(setting, "=")
		enabled, err := strconv.ParseBool(strings.TrimSpace(value))
		if err != nil {
			return fmt.Errorf("%q is not NAME=true or NAME=false", setting)
		}
		gates[strings.TrimSpace(name)] = enabled
	}
	*v.gates = gates
	return nil
}
