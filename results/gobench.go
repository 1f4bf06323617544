package results

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"unicode"

	"golang.org/x/perf/benchfmt"

	"github.com/rollcall/rollcall/internal/sys/stats"
)

// WriteGoBench writes the benchmarks in Go's format, for benchstat: a line for each repeat of each metric. A measurement that is
// invalid, or only a lower bound, has flawed=true in its name, so that it is never compared with a valid one.
func (r *Report) WriteGoBench(w io.Writer) error {
	out := benchfmt.NewWriter(w)
	var config []benchfmt.Config
	for _, pair := range [][2]string{{"goos", r.Machine.OS}, {"goarch", r.Machine.Arch}, {"cpu", r.Machine.CPU}, {"cluster", r.Cluster.Kind}} {
		config = append(config, benchfmt.Config{Key: pair[0], Value: []byte(strings.Join(strings.Fields(pair[1]), " ")), File: true})
	}
	for _, b := range r.Benchmarks {
		name := fmt.Sprintf("Rollcall/scenario=%s/variant=%s/nodes=%d", sanitize(b.Scenario), sanitize(b.Variant), b.Nodes)
		if b.Part != "" {
			name += "/part=" + sanitize(b.Part)
		}
		if len(b.InvalidReasons)+len(b.AtLeast) > 0 {
			name += "/flawed=true"
		}
		for _, rank := range b.Quantiles() {
			unit := strings.TrimSuffix(b.Metric+"-"+rank.Name, "-") + "-" + cmp.Or(map[string]string{stats.Seconds: "sec"}[b.Unit], b.Unit)
			for _, value := range b.Series().PerRepeat(rank.Q) {
				values := []benchfmt.Value{{Value: value, Unit: sanitize(unit)}}
				if err := out.Write(&benchfmt.Result{Config: config, Name: benchfmt.Name(name), Iters: 1, Values: values}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// sanitize replaces the characters that have a meaning in Go's benchmark format.
func sanitize(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) || r == '/' || r == '=' {
			return '_'
		}
		return r
	}, text)
}
