package results

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// benchmarks writes a table for each scenario and size, with a column for each variant.
func (s *summary) benchmarks() {
	type table struct {
		scenario string
		nodes    int
	}
	var seen []table
	for i := range s.Benchmarks {
		if t := (table{s.Benchmarks[i].Scenario, s.Benchmarks[i].Nodes}); !slices.Contains(seen, t) {
			seen = append(seen, t)
			s.figures(t.scenario, t.nodes)
		}
	}
	s.growth()
	s.trialRemarks("Not run", func(t *Trial) []string {
		return slices.DeleteFunc([]string{t.Skipped}, func(s string) bool { return s == "" })
	})
	s.trialRemarks("Warnings", func(t *Trial) []string { return t.Warnings })
	s.trialRemarks("Broken invariants", func(t *Trial) (lines []string) {
		for _, e := range t.Evidence {
			lines = append(lines, e.String())
		}
		return lines
	})
	s.legend()
}

// grid is a table whose rows and columns stand in the order in which they were first filled.
type grid struct {
	rows, columns []string
	cells         map[[2]string]string
}

func (g *grid) set(row, column, text string) {
	if !slices.Contains(g.rows, row) {
		g.rows = append(g.rows, row)
	}
	if !slices.Contains(g.columns, column) {
		g.columns = append(g.columns, column)
	}
	if g.cells == nil {
		g.cells = map[[2]string]string{}
	}
	g.cells[[2]string{row, column}] = text
}

func (s *summary) grid(title string, g *grid) {
	s.Heading(terminal.Bold, title)
	rows := [][]string{append([]string{""}, g.columns...)}
	for _, name := range g.rows {
		row := []string{name}
		for _, column := range g.columns {
			row = append(row, cmp.Or(g.cells[[2]string{name, column}], "-"))
		}
		rows = append(rows, row)
	}
	s.Table(rows)
	s.Printf("\n")
}

func (s *summary) figures(scenario string, nodes int) {
	var shown []*Benchmark
	var metrics []string
	for i := range s.Benchmarks {
		if b := &s.Benchmarks[i]; b.Scenario == scenario && b.Nodes == nodes && b.Metric != "process_cpu" {
			// A metric that only a later variant has stands behind the one that it follows there.
			if !slices.Contains(metrics, b.Metric) {
				at := 0
				if len(shown) > 0 && shown[len(shown)-1].Variant == b.Variant {
					at = slices.Index(metrics, shown[len(shown)-1].Metric) + 1
				}
				metrics = slices.Insert(metrics, at, b.Metric)
			}
			shown = append(shown, b)
		}
	}
	var g grid
	for _, b := range shown {
		if !slices.Contains(g.columns, b.Variant) {
			g.columns = append(g.columns, b.Variant)
		}
	}
	slices.SortStableFunc(shown, func(a, b *Benchmark) int { return slices.Index(metrics, a.Metric) - slices.Index(metrics, b.Metric) })
	for _, b := range shown {
		b.fill(&g)
	}
	for _, b := range shown {
		if len(b.Flaws) > 0 {
			g.set("flawed by", b.Variant, strings.Join(b.Flaws, ", "))
		}
	}
	for _, t := range s.Trials {
		if t.Scenario == scenario && t.Nodes == nodes && t.Bottleneck != "" && cmp.Or(g.cells[[2]string{"bottleneck", t.Variant}], "none") == "none" {
			g.set("bottleneck", t.Variant, t.Bottleneck)
		}
	}
	s.grid(fmt.Sprintf("%s, %d nodes", scenario, nodes), &g)
}

func (b *Benchmark) fill(g *grid) {
	name, ranks := b.Metric, stats.Ranks()
	if b.Part != "" {
		name, ranks = "  "+strings.TrimPrefix(strings.TrimPrefix(name, "daemonset_")+" of ", "requests_by_kind of ")+b.Part, []stats.Rank{ranks[0], ranks[3]}
	}
	switch {
	case len(b.Samples) == 0:
		g.set(name, b.Variant, "n/a")
	case len(b.Repeats) == 0:
		g.set(name, b.Variant, b.series().Describe(0.5, b.Unit))
	default:
		for _, rank := range ranks {
			g.set(name+" "+rank.Name, b.Variant, b.series().Describe(rank.Q, b.Unit))
		}
		if b.Part == "" {
			g.set(name+" samples", b.Variant, strconv.Itoa(len(b.Samples)))
		}
	}
}

func (s *summary) growth() {
	var order []string
	grids := map[string]*grid{}
	for _, g := range s.Growth {
		if grids[g.Scenario] == nil {
			order, grids[g.Scenario] = append(order, g.Scenario), &grid{}
		}
		grids[g.Scenario].set(g.Metric, g.Variant, fmt.Sprintf("%.2f", g.Exponent))
	}
	for _, scenario := range order {
		s.grid(scenario+": growth with the nodes (0 is flat, 1 in proportion, 2 as their square)", grids[scenario])
	}
}

// trialRemarks says each thing once, and of which trials.
func (s *summary) trialRemarks(title string, remarks func(*Trial) []string) {
	var order []string
	trials := map[string][]string{}
	for i := range s.Trials {
		t := &s.Trials[i]
		for _, remark := range remarks(t) {
			if trials[remark] == nil {
				order = append(order, remark)
			}
			if name := fmt.Sprintf("%s/%s (%d)", t.Scenario, t.Variant, t.Nodes); !slices.Contains(trials[remark], name) {
				trials[remark] = append(trials[remark], name)
			}
		}
	}
	if len(order) == 0 {
		return
	}
	s.Heading(terminal.Yellow, title)
	for _, remark := range order {
		s.Printf("  %s\n      in %s\n", remark, strings.Join(trials[remark], ", "))
	}
	s.Printf("\n")
}

func (s *summary) legend() {
	if len(s.Benchmarks) == 0 {
		return
	}
	var reasons []string
	repeats, cut := 0, false
	for i := range s.Benchmarks {
		b := &s.Benchmarks[i]
		repeats, cut = max(repeats, len(b.series().PerRepeat(0.5))), cut || len(b.AtLeast) > 0
		if b.Unavailable != "" && !slices.Contains(reasons, b.Unavailable) {
			reasons = append(reasons, b.Unavailable)
		}
	}
	switch {
	case repeats <= 1:
		s.Printf("Each figure is from one repeat, so its noise is unknown; --repeat 6 gives 95%% intervals.\n")
	case repeats < 6:
		s.Printf("Each figure is the median of %d repeats, and ± covers them all; --repeat 6 gives 95%% intervals.\n", repeats)
	default:
		s.Printf("Each figure is the median of %d repeats, and ± covers its 95%% interval.\n", repeats)
	}
	if cut {
		s.Printf("> marks what had not ended when rollcall gave up.\n")
	}
	for _, reason := range reasons {
		s.Printf("n/a: %s.\n", reason)
	}
}

func (s *summary) benchVerdict() {
	measured, flawed := 0, map[string]bool{}
	for _, t := range s.Trials {
		if t.Skipped == "" {
			measured++
		}
	}
	for i := range s.Benchmarks {
		if b := &s.Benchmarks[i]; len(b.Flaws) > 0 {
			flawed[b.Scenario+"/"+b.Variant] = true
		}
	}
	colour, words := terminal.Green, "MEASURED"
	switch {
	case s.stoppedBy(Interrupted):
		colour, words = terminal.Yellow, "INTERRUPTED"
	case s.weigh() == Failed:
		colour, words = terminal.Red, "FAIL"
	case s.weigh() == NoVerdict:
		colour, words = terminal.Red, "NO VERDICT"
	case len(flawed) > 0:
		colour, words = terminal.Yellow, "MEASURED, with flaws in "+strings.Join(slices.Sorted(maps.Keys(flawed)), ", ")
	}
	s.where()
	s.Coloured(colour, words)
	s.Printf(": %d of %d trials ran (%.0fs)\n", measured, len(s.Trials), s.Seconds)
}
