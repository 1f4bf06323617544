package results

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// printBenchmarks prints a table for each scenario and size, with a column for each variant.
func (s *summary) printBenchmarks() {
	type table struct {
		scenario string
		nodes    int
	}
	for _, t := range distinct(s.Benchmarks, func(b Benchmark) table { return table{b.Scenario, b.Nodes} }) {
		s.printGrid(fmt.Sprintf("%s, %d nodes", t.scenario, t.nodes), s.metricGrid(t.scenario, t.nodes))
	}
	s.printGrowth()
	s.printTrialMessages("Not run", func(t Trial) []string { return filter([]string{t.Skipped}, func(why string) bool { return why != "" }) })
	s.printTrialMessages("Warnings", func(t Trial) []string { return t.Warnings })
	s.printTrialMessages("Broken invariants", func(t Trial) []string { return collect(t.Evidence, Evidence.String) })
	s.printLegend()
}

// grid is a table whose rows and columns are in the order in which they were first set.
type grid struct {
	rows, columns []string
	cells         map[[2]string]string
}

func (g *grid) set(row, column, text string) {
	g.rows = appendUnique(g.rows, row)
	g.columns = appendUnique(g.columns, column)
	g.cells[[2]string{row, column}] = text
}

func (s *summary) printGrid(title string, g *grid) {
	s.Heading(terminal.Bold, title)
	rows := [][]string{append([]string{""}, g.columns...)}
	for _, name := range g.rows {
		cells := collect(g.columns, func(column string) string { return cmp.Or(g.cells[[2]string{name, column}], "-") })
		rows = append(rows, append([]string{name}, cells...))
	}
	s.Table(rows)
	s.Printf("\n")
}

func (s *summary) metricGrid(scenario string, nodes int) *grid {
	shown := filter(s.Benchmarks, func(b Benchmark) bool { return b.Scenario == scenario && b.Nodes == nodes && b.Metric != "process_cpu" })
	g := &grid{columns: distinct(shown, func(b Benchmark) string { return b.Variant }), cells: map[[2]string]string{}}
	order := metricOrder(shown)
	slices.SortStableFunc(shown, func(a, b Benchmark) int { return slices.Index(order, a.Metric) - slices.Index(order, b.Metric) })
	for _, b := range shown {
		g.addBenchmark(b)
	}
	for _, b := range shown {
		if len(b.InvalidReasons) > 0 {
			g.set("invalid because of", b.Variant, strings.Join(b.InvalidReasons, ", "))
		}
	}
	for _, t := range s.Trials {
		soFar := cmp.Or(g.cells[[2]string{"bottleneck", t.Variant}], "none")
		if t.Scenario == scenario && t.Nodes == nodes && t.Bottleneck != "" && soFar == "none" {
			g.set("bottleneck", t.Variant, t.Bottleneck)
		}
	}
	return g
}

// metricOrder lists each metric once. A metric that only a later variant has comes after its predecessor in that variant.
func metricOrder(benchmarks []Benchmark) (order []string) {
	for i, b := range benchmarks {
		if slices.Contains(order, b.Metric) {
			continue
		}
		at := 0
		if i > 0 && benchmarks[i-1].Variant == b.Variant {
			at = slices.Index(order, benchmarks[i-1].Metric) + 1
		}
		order = slices.Insert(order, at, b.Metric)
	}
	return order
}

func (g *grid) addBenchmark(b Benchmark) {
	name, ranks := b.Metric, stats.Percentiles()
	if b.Part != "" {
		name = "  " + strings.TrimPrefix(strings.TrimPrefix(name, "daemonset_")+" of ", "requests_by_kind of ") + b.Part
		ranks = []stats.Percentile{ranks[0], ranks[3]}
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

func (s *summary) printGrowth() {
	for _, scenario := range distinct(s.Growth, func(g Growth) string { return g.Scenario }) {
		table := &grid{cells: map[[2]string]string{}}
		for _, g := range filter(s.Growth, func(g Growth) bool { return g.Scenario == scenario }) {
			table.set(g.Metric, g.Variant, fmt.Sprintf("%.2f", g.Exponent))
		}
		s.printGrid(scenario+": growth with the nodes (0 is flat, 1 in proportion, 2 as their square)", table)
	}
}

// printTrialMessages prints each distinct message once, with the trials that have it.
func (s *summary) printTrialMessages(title string, messagesOf func(Trial) []string) {
	var messages []string
	trials := map[string][]string{}
	for _, t := range s.Trials {
		for _, message := range messagesOf(t) {
			messages = appendUnique(messages, message)
			trials[message] = appendUnique(trials[message], fmt.Sprintf("%s/%s (%d)", t.Scenario, t.Variant, t.Nodes))
		}
	}
	s.printSection(terminal.Yellow, title, collect(messages, func(message string) string {
		return message + "\n    in " + strings.Join(trials[message], ", ")
	}))
}

func (s *summary) printLegend() {
	if len(s.Benchmarks) == 0 {
		return
	}
	switch repeats := slices.Max(collect(s.Benchmarks, func(b Benchmark) int { return len(b.series().PerRepeat(0.5)) })); {
	case repeats <= 1:
		s.Printf("Each measurement is from one repeat, so its noise is unknown; --repeat 6 gives 95%% intervals.\n")
	case repeats < 6:
		s.Printf("Each measurement is the median of %d repeats, and ± covers them all; --repeat 6 gives 95%% intervals.\n", repeats)
	default:
		s.Printf("Each measurement is the median of %d repeats, and ± covers its 95%% interval.\n", repeats)
	}
	if slices.ContainsFunc(s.Benchmarks, func(b Benchmark) bool { return len(b.AtLeast) > 0 }) {
		s.Printf("> marks what had not ended when rollcall gave up.\n")
	}
	for _, reason := range distinct(s.Benchmarks, func(b Benchmark) string { return b.Unavailable }) {
		if reason != "" {
			s.Printf("n/a: %s.\n", reason)
		}
	}
}

func (s *summary) printBenchVerdict() {
	success := label{terminal.Green, "MEASURED"}
	if invalid := filter(s.Benchmarks, func(b Benchmark) bool { return len(b.InvalidReasons) > 0 }); len(invalid) > 0 {
		variants := distinct(invalid, func(b Benchmark) string { return b.Scenario + "/" + b.Variant })
		slices.Sort(variants)
		success = label{terminal.Yellow, "MEASURED, but invalid in " + strings.Join(variants, ", ")}
	}
	ran := filter(s.Trials, func(t Trial) bool { return t.Skipped == "" })
	s.printVerdict(s.labelOr(success), fmt.Sprintf("%d of %d trials ran", len(ran), len(s.Trials)))
}
