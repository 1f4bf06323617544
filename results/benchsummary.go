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

// maxColumns keeps a table of variants within a terminal's width.
const maxColumns = 6

// printBenchmarks prints a table for each scenario, with a column for each variant; or in a sweep for each variant, with a column for each size.
func (s *summary) printBenchmarks() {
	sizes := lists.GroupBy(s.Benchmarks, func(b Benchmark) string { return fmt.Sprint(b.variantID(), " ", b.Nodes) })
	sweep := len(sizes) > len(lists.Distinct(s.Benchmarks, Benchmark.variantID))
	title := func(column []Benchmark) string { return column[0].Scenario + onlyIf(sweep, "/"+column[0].Variant) }
	for _, columns := range lists.GroupBy(sizes, title) {
		for chunk := range slices.Chunk(columns, maxColumns) {
			s.Heading(terminal.Bold, strings.TrimSuffix(title(chunk[0])+": "+QuestionOf(chunk[0][0].Scenario), ": "))
			s.Table(s.metricGrid(slices.Concat(chunk...), sweep).Table("", "-"))
			s.Printf("\n")
		}
	}
	if s.verbose {
		s.printTrialMessages("Not run", func(t Trial) []string { return lists.Without([]string{t.Skipped}, "") })
		s.printTrialMessages("Warnings", func(t Trial) []string { return t.Warnings })
	}
	s.printTrialMessages("Broken invariants", func(t Trial) []string { return lists.Map(t.Evidence, Evidence.String) })
	s.printLegend()
}

// metricGrid arranges the benchmarks of one table. Unless the summary is verbose, it leaves out the parts of a metric.
func (s *summary) metricGrid(benchmarks []Benchmark, sweep bool) *layout.Grid {
	column := func(variant string, nodes int) string {
		if sweep {
			return fmt.Sprint(nodes, " nodes")
		}
		return variant
	}
	g := &layout.Grid{}
	for _, b := range lists.Filter(benchmarks, func(Benchmark) bool { return !sweep }) {
		g.Set("nodes", b.Variant, strconv.Itoa(b.Nodes))
	}
	shown := lists.Filter(benchmarks, func(b Benchmark) bool { return b.Metric != "process_cpu" && (s.verbose || b.Part == "") })
	order := metricOrder(shown)
	slices.SortStableFunc(shown, func(a, b Benchmark) int { return slices.Index(order, a.Metric) - slices.Index(order, b.Metric) })
	for _, b := range shown {
		s.addBenchmark(g, column(b.Variant, b.Nodes), b)
	}
	for _, b := range shown {
		if len(b.InvalidReasons) > 0 {
			g.Set("invalid because of", column(b.Variant, b.Nodes), strings.Join(b.InvalidReasons, ", "))
		}
		for _, growth := range s.Growth {
			if growth.Scenario == b.Scenario && growth.Variant == b.Variant && growth.Metric == b.Metric && b.Part == "" {
				g.Set(b.Metric+onlyIf(len(b.Repeats) > 0, " p50"), "exponent", fmt.Sprintf("%.2f", growth.Exponent))
			}
		}
	}
	for _, t := range s.Trials {
		inTable := slices.ContainsFunc(benchmarks, func(b Benchmark) bool {
			return b.Scenario == t.Scenario && b.Variant == t.Variant && b.Nodes == t.Nodes
		})
		if at := column(t.Variant, t.Nodes); inTable && t.Bottleneck != "" && cmp.Or(g.Get("bottleneck", at), "none") == "none" {
			g.Set("bottleneck", at, t.Bottleneck)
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

func (s *summary) addBenchmark(g *layout.Grid, column string, b Benchmark) {
	name, ranks := b.Metric, stats.Percentiles()
	if b.Part != "" {
		name = "  " + strings.TrimPrefix(strings.TrimPrefix(name, "daemonset_")+" of ", "requests_by_kind of ") + b.Part
	}
	if b.Part != "" || !s.verbose {
		ranks = []stats.Percentile{ranks[0], ranks[3]}
	}
	if len(b.Samples) == 0 || len(b.Repeats) == 0 {
		g.Set(name, column, b.Series().Describe(0.5, b.Unit))
		return
	}
	for _, rank := range ranks {
		g.Set(name+" "+rank.Name, column, b.Series().Describe(rank.Q, b.Unit))
	}
	if b.Part == "" && s.verbose {
		g.Set(name+" samples", column, strconv.Itoa(len(b.Samples)))
	}
}

// printTrialMessages prints each distinct message once, with the trials that have it.
func (s *summary) printTrialMessages(title string, messagesOf func(Trial) []string) {
	entries := lists.Map(s.trialMessages(messagesOf), func(m trialMessage) string { return m.text + "\n    in " + strings.Join(m.trials, ", ") })
	if !s.verbose {
		entries = layout.Truncate(entries, 2, "--verbose")
	}
	layout.Section(s.Page, terminal.Yellow, title, entries)
}

func (s *summary) printLegend() {
	if len(s.Benchmarks) == 0 {
		return
	}
	switch fewest, most := s.repeatRange(); {
	case fewest < most:
		s.Printf("Each measurement is the median of %d to %d repeats, and ± covers its 95%% interval, or with fewer than six them all.\n", fewest, most)
	case most >= 6:
		s.Printf("Each measurement is the median of %d repeats, and ± covers its 95%% interval.\n", most)
	case most > 1:
		s.Printf("Each measurement is the median of %d repeats, and ± covers them all.\n", most)
	}
	if len(s.Growth) > 0 {
		s.Printf("An exponent of 0 is flat, 1 is in proportion to the nodes, and 2 is as their square.\n")
	}
	if slices.ContainsFunc(s.Benchmarks, func(b Benchmark) bool { return len(b.AtLeast) > 0 }) {
		s.Printf("> marks what had not ended when rollcall gave up.\n")
	}
	for _, reason := range lists.Without(lists.Distinct(s.Benchmarks, func(b Benchmark) string { return b.Unavailable }), "") {
		s.Printf("n/a: %s.\n", reason)
	}
	if !s.verbose {
		s.Printf("--verbose adds each DaemonSet, each kind of request and more percentiles.\n")
	}
	s.Printf("\n")
}
