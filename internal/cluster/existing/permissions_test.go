package existing

import (
	"strings"
	"testing"

	"github.com/rollcall/rollcall/internal/sys/generated"
	"github.com/rollcall/rollcall/internal/sys/lists"
)

func TestTheTableOfPermissionsIsCurrent(t *testing.T) {
	rows := [][]string{{"when", "resources", "verbs"}}
	addRows := func(when string, permissions []permission) {
		for _, alike := range lists.GroupBy(permissions, func(p permission) string { return p.verbs }) {
			resources := lists.Map(alike, func(p permission) string { return "`" + p.resource + "`" })
			rows = append(rows, []string{when, strings.Join(resources, ", "), strings.ReplaceAll(alike[0].verbs, " ", ", ")})
		}
	}
	allowed := Consent{Disturbance: true}
	always := requiredPermissions(Footprint{}, allowed)
	further := func(f Footprint, c Consent) []permission { return lists.Without(requiredPermissions(f, c), always...) }
	addRows("always", always)
	addRows("without `--allow-disturbance`", further(Footprint{}, Consent{}))
	addRows("benchmarks", further(Footprint{Benchmarks: true}, allowed))
	addRows("`--workload`", further(Footprint{Workload: true}, allowed))
	addRows("`--fleet-shards`", further(Footprint{Shards: true}, allowed))
	generated.Table(t, "../../../docs/clusters.md", rows)
}
