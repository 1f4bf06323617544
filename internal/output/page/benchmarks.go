package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

func seriesOf(b *results.Benchmark) stats.Series {
	return stats.Series{Samples: b.Samples, Repeats: b.Repeats, AtLeast: b.AtLeast}
}

// median is that of the repeats.
func median(b *results.Benchmark) (value float64, has bool) {
	values := seriesOf(b).PerRepeat(0.5)
	if len(values) > 0 {
		value, _, _ = stats.Median(values)
	}
	return value, len(values) > 0
}

// groups keeps values by key, in the order in which the keys came.
type groups[Value any] struct {
	keys   []string
	values map[string][]Value
}

func (g *groups[Value]) add(key string, value Value) {
	if g.values == nil {
		g.values = map[string][]Value{}
	}
	if g.values[key] == nil {
		g.keys = append(g.keys, key)
	}
	g.values[key] = append(g.values[key], value)
}

// measured is a figure and its run.
type measured struct {
	*results.Benchmark
	run *Run
}

// groupFigures passes over those whose key is "".
func groupFigures(runs []*Run, key func(*results.Benchmark) string) (g groups[measured]) {
	for _, run := range runs {
		for i := range run.Benchmarks {
			if k := key(&run.Benchmarks[i]); k != "" {
				g.add(k, measured{&run.Benchmarks[i], run})
			}
		}
	}
	return g
}

// figureTables has one for each variant and size, with a column for each run.
func figureTables(runs []*Run) (tables []Table) {
	variants := groupFigures(runs, func(b *results.Benchmark) string {
		return fmt.Sprintf("%s/%s, %d nodes", b.Scenario, b.Variant, b.Nodes)
	})
	for _, title := range variants.keys {
		heading := []string{"metric"}
		var rows groups[[2]string]
		for _, m := range variants.values[title] {
			if !slices.Contains(heading[1:], m.run.Label) {
				heading = append(heading, m.run.Label)
				if len(m.Flaws) > 0 {
					rows.add("flawed by", [2]string{m.run.Label, strings.Join(m.Flaws, ", ")})
				}
			}
			name, ranks := strings.TrimSpace(m.Metric+" "+m.Part), []stats.Rank{{Q: 0.5}}
			if len(m.Repeats) > 0 {
				ranks = stats.Ranks()
			}
			for _, rank := range ranks {
				rows.add(strings.TrimSpace(name+" "+rank.Name), [2]string{m.run.Label, seriesOf(m.Benchmark).Describe(rank.Q, m.Unit)})
			}
		}
		table := Table{Title: title, Rows: [][]string{heading}}
		for _, name := range rows.keys {
			row := append([]string{name}, make([]string, len(heading)-1)...)
			for _, cell := range rows.values[name] {
				row[1+slices.Index(heading[1:], cell[0])] = cell[1]
			}
			table.Rows = append(table.Rows, row)
		}
		tables = append(tables, table)
	}
	return tables
}

// nameAmong names a line by what sets it apart: its variant if there is one run, and else its run.
func nameAmong(runs []*Run, m measured) (chart, line string) {
	if len(slices.DeleteFunc(slices.Clone(runs), func(r *Run) bool { return len(r.Benchmarks) == 0 })) == 1 {
		return m.Scenario, m.Variant
	}
	return m.Scenario + "/" + m.Variant, m.run.Label
}

func flawed(line string, b *results.Benchmark) string {
	if len(b.Flaws) == 0 {
		return line
	}
	return line + " (flawed: " + strings.Join(b.Flaws, ", ") + ")"
}

func distributions(runs []*Run) Section {
	section := Section{ID: "distributions", Title: "Distributions", Intro: "The share of the events or pods that were done by each time. A line that ends below 100% has some that never were."}
	var charts groups[series]
	all := groupFigures(runs, func(b *results.Benchmark) string {
		if len(b.Repeats) == 0 || len(b.Samples) == 0 || b.Part != "" {
			return ""
		}
		return "all"
	})
	for _, m := range all.values["all"] {
		chart, line := nameAmong(runs, m)
		s, sorted := series{name: flawed(line, m.Benchmark)}, slices.Sorted(slices.Values(m.Samples))
		ended := max(0, len(sorted)-len(m.AtLeast))
		for step, steps := 0, min(ended, 100); step < steps; step++ {
			rank := (step + 1) * ended / steps
			s.points = append(s.points, point{sorted[rank-1], float64(step*ended/steps) / float64(len(sorted))}, point{sorted[rank-1], float64(rank) / float64(len(sorted))})
		}
		if ended < len(sorted) {
			s.points = append(s.points, point{sorted[max(0, ended-1)] / float64(2-min(1, ended)), float64(ended) / float64(len(sorted))}, point{sorted[len(sorted)-1], float64(ended) / float64(len(sorted))})
		}
		charts.add(fmt.Sprintf("%s: %s, %d nodes", chart, m.Metric, m.Nodes), s)
	}
	for _, title := range charts.keys {
		share := scale{ticks: []float64{0, 0.25, 0.5, 0.75, 1}, format: func(v float64) string { return fmt.Sprintf("%.0f%%", 100*v) }}
		section.Charts = append(section.Charts, chartOf(title, scale{log: true, unit: stats.Seconds}, share, charts.values[title]))
	}
	return section
}

func sweeps(runs []*Run) Section {
	section := Section{ID: "sweeps", Title: "Cost against cluster size", Intro: "Both axes are logarithmic, so a cost that grows as a power of the nodes is a straight line."}
	var charts groups[series]
	units, sizes := map[string]string{}, map[string][]float64{}
	for _, run := range runs {
		costs := groupFigures([]*Run{run}, func(b *results.Benchmark) string {
			if value, _ := median(b); b.Informative || b.HigherIsBetter || value <= 0 {
				return ""
			}
			return b.Scenario + "/" + b.Variant + "/" + b.Metric
		})
		for _, key := range costs.keys {
			figures := slices.SortedFunc(slices.Values(costs.values[key]), func(a, b measured) int { return a.Nodes - b.Nodes })
			if len(figures) < 2 {
				continue
			}
			chart, line := nameAmong(runs, figures[0])
			title, s := chart+": "+figures[0].Metric, series{name: line, dotted: true}
			for _, m := range figures {
				value, _ := median(m.Benchmark)
				s.points = append(s.points, point{float64(m.Nodes), value})
				if len(m.Flaws) > 0 {
					s.name = flawed(line, m.Benchmark)
				}
				units[title], sizes[title] = m.Unit, append(sizes[title], float64(max(1, m.Nodes)))
			}
			charts.add(title, s)
		}
	}
	for _, title := range charts.keys {
		nodes := scale{log: true, unit: stats.Count, ticks: slices.Compact(slices.Sorted(slices.Values(sizes[title])))}
		section.Charts = append(section.Charts, chartOf(title, nodes, scale{log: true, unit: units[title]}, charts.values[title]))
	}
	return section
}

func rollouts(runs []*Run) Section {
	section := Section{ID: "rollouts", Title: "Rollouts against their budget", Intro: "Nodes, by the true time, in the first repeat."}
	for _, run := range runs {
		for _, t := range run.Trials {
			for _, r := range t.Rollouts {
				if t.Repeat > 1 || len(r.Steps) == 0 {
					continue
				}
				updated, down := series{name: "updated"}, series{name: "unavailable"}
				for i, step := range r.Steps {
					before := r.Steps[max(0, i-1)]
					updated.points = append(updated.points, point{step.Seconds, float64(before.Updated)}, point{step.Seconds, float64(step.Updated)})
					down.points = append(down.points, point{step.Seconds, float64(before.Unavailable)}, point{step.Seconds, float64(step.Unavailable)})
				}
				last := r.Steps[len(r.Steps)-1]
				budget := series{name: fmt.Sprint("budget of ", r.Budget), points: []point{{0, float64(r.Budget)}, {last.Seconds, float64(r.Budget)}}}
				chart := chartOf(fmt.Sprintf("%s: %s on %d nodes", t.Variant, r.DaemonSet, r.Nodes), scale{unit: stats.Seconds}, scale{unit: stats.Count}, []series{updated, down, budget})
				chart.Note = run.Label
				if peak := slices.MaxFunc(r.Steps, func(a, b results.RolloutState) int { return a.Unavailable - b.Unavailable }); peak.Unavailable > r.Budget {
					chart.Note += fmt.Sprintf(". ✗ %d were unavailable at %.2f s", peak.Unavailable, peak.Seconds)
				}
				if last.Updated < r.Nodes {
					chart.Note += fmt.Sprintf(". ✗ It stalled with %d updated", last.Updated)
				}
				section.Charts = append(section.Charts, chart)
			}
		}
	}
	return section
}
