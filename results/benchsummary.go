package results

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// printBenchmarks prints a table for each scenario and size, with a column for each variant.
func (s *summary) printBenchmarks() {
	title := func(b Benchmark) string { return fmt.Sprintf("%s, %d nodes", b.Scenario, b.Nodes) }
	for _, group := range lists.GroupBy(s.Benchmarks, title) {
		s.printGrid(title(group[0]), s.metricGrid(group))
	}
	s.printGrowth()
	s.printTrialMessages("Not run", func(t Trial) []string { return lists.Without([]string{t.Skipped}, "") })
	s.printTrialMessages("Warnings", func(t Trial) []string { return t.Warnings })
	s.printTrialMessages("Broken invariants", func(t Trial) []string { return lists.Map(t.Evidence, Evidence.String) })
	s.printLegend()
}

func (s *summary) printGrid(title string, g *layout.Grid) {
	s.Heading(terminal.Bold, title)
	s.Table(g.Table("", "-"))
	s.Printf("\n")
}

// metricGrid arranges the benchmarks of one scenario and size.
func (s *summary) metricGrid(benchmarks []Benchmark) *layout.Grid {
	shown := lists.Filter(benchmarks, func(b Benchmark) bool { return b.Metric != "process_cpu" })
	g := &layout.Grid{Columns: lists.Distinct(shown, func(b Benchmark) string { return b.Variant })}
	order := metricOrder(shown)
	slices.SortStableFunc(shown, func(a, b Benchmark) int { return slices.Index(order, a.Metric) - slices.Index(order, b.Metric) })
	for _, b := range shown {
		addBenchmark(g, b)
	}
	for _, b := range shown {
		if len(b.InvalidReasons) > 0 {
			g.Set("invalid because of", b.Variant, strings.Join(b.InvalidReasons, ", "))
		}
	}
	for _, t := range s.Trials {
		soFar := cmp.Or(g.Get("bottleneck", t.Variant), "none")
		if t.Scenario == benchmarks[0].Scenario && t.Nodes == benchmarks[0].Nodes && t.Bottleneck != "" && soFar == "none" {
			g.Set("bottleneck", t.Variant, t.Bottleneck)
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

func addBenchmark(g *layout.Grid, b Benchmark) {
	name, ranks := b.Metric, stats.Percentiles()
	if b.Part != "" {
		name = "  " + strings.TrimPrefix(strings.TrimPrefix(name, "daemonset_")+" of ", "requests_by_kind of ") + b.Part
		ranks = []stats.Percentile{ranks[0], ranks[3]}
	}
	if len(b.Samples) == 0 || len(b.Repeats) == 0 {
		g.Set(name, b.Variant, b.Series().Describe(0.5, b.Unit))
		return
	}
	for _, rank := range ranks {
		g.Set(name+" "+rank.Name, b.Variant, b.Series().Describe(rank.Q, b.Unit))
	}
	if b.Part == "" {
		g.Set(name+" samples", b.Variant, strconv.Itoa(len(b.Samples)))
	}
}

func (s *summary) printGrowth() {
	for _, group := range lists.GroupBy(s.Growth, func(g Growth) string { return g.Scenario }) {
		table := &layout.Grid{}
		for _, g := range group {
			table.Set(g.Metric, g.Variant, fmt.Sprintf("%.2f", g.Exponent))
		}
		s.printGrid(group[0].Scenario+": growth with the nodes (0 is flat, 1 in proportion, 2 as their square)", table)
	}
}

// printTrialMessages prints each distinct message once, with the trials that have it.
func (s *summary) printTrialMessages(title string, messagesOf func(Trial) []string) {
	var messages []string
	trials := map[string][]string{}
	for _, t := range s.Trials {
		for _, message := range messagesOf(t) {
			messages = lists.AppendUnique(messages, message)
			trials[message] = lists.AppendUnique(trials[message], fmt.Sprintf("%s/%s (%d)", t.Scenario, t.Variant, t.Nodes))
		}
	}
	layout.Section(s.Page, terminal.Yellow, title, lists.Map(messages, func(message string) string {
		return message + "\n    in " + strings.Join(trials[message], ", ")
	}))
}

func (s *summary) printLegend() {
	if len(s.Benchmarks) == 0 {
		return
	}
	switch repeats := slices.Max(lists.Map(s.Benchmarks, func(b Benchmark) int { return len(b.Series().PerRepeat(0.5)) })); {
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
	for _, reason := range lists.Without(lists.Distinct(s.Benchmarks, func(b Benchmark) string { return b.Unavailable }), "") {
		s.Printf("n/a: %s.\n", reason)
	}
}

func (s *summary) printBenchVerdict() {
	success := label{terminal.Green, "MEASURED"}
	if invalid := lists.Filter(s.Benchmarks, func(b Benchmark) bool { return len(b.InvalidReasons) > 0 }); len(invalid) > 0 {
		variants := lists.SortedUnion(lists.Map(invalid, func(b Benchmark) string { return b.Scenario + "/" + b.Variant }))
		success = label{terminal.Yellow, "MEASURED, but invalid in " + strings.Join(variants, ", ")}
	}
	ran := lists.Filter(s.Trials, func(t Trial) bool { return t.Skipped == "" })
	s.printVerdict(s.labelOr(success), fmt.Sprintf("%d of %d trials ran", len(ran), len(s.Trials)))
}
