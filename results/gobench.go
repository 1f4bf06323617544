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

// WriteGoBench writes the benchmarks in Go's format, for benchstat: a line for each repeat of each metric. A figure that
// is flawed, or only a lower bound, has that in its name, so it is never set against a sound one.
func (r *Report) WriteGoBench(w io.Writer) error {
	out := benchfmt.NewWriter(w)
	var config []benchfmt.Config
	for _, pair := range [][2]string{{"goos", r.Machine.OS}, {"goarch", r.Machine.Arch}, {"cpu", r.Machine.CPU}, {"cluster", r.Cluster.Kind}} {
		config = append(config, benchfmt.Config{Key: pair[0], Value: []byte(strings.Join(strings.Fields(pair[1]), " ")), File: true})
	}
	for i := range r.Benchmarks {
		b := &r.Benchmarks[i]
		name := fmt.Sprintf("Rollcall/scenario=%s/variant=%s/nodes=%d", word(b.Scenario), word(b.Variant), b.Nodes)
		if b.Part != "" {
			name += "/part=" + word(b.Part)
		}
		if len(b.Flaws)+len(b.AtLeast) > 0 {
			name += "/flawed=true"
		}
		ranks := []stats.Rank{{Q: 0.5}}
		if len(b.Repeats) > 0 {
			ranks = stats.Ranks()
		}
		for _, rank := range ranks {
			unit := strings.TrimSuffix(b.Metric+"-"+rank.Name, "-") + "-" + cmp.Or(map[string]string{stats.Seconds: "sec"}[b.Unit], b.Unit)
			for _, value := range b.series().PerRepeat(rank.Q) {
				if err := out.Write(&benchfmt.Result{Config: config, Name: benchfmt.Name(name), Iters: 1, Values: []benchfmt.Value{{Value: value, Unit: word(unit)}}}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// word keeps a text from being read as the format's own punctuation.
func word(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.IsControl(r) || r == '/' || r == '=' {
			return '_'
		}
		return r
	}, text)
}
