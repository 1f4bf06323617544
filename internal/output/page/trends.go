package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// lineage is the same for the runs of one subject, whose builds may differ. Each minor release of Kubernetes is a
// subject of its own.
func lineage(s results.Subject) string {
	if parts := strings.SplitN(s.Version, ".", 3); s.Name == kubebin.ControllerManager && len(parts) == 3 {
		return s.Name + " " + parts[0] + "." + parts[1]
	}
	return s.Name
}

func trends(runs []*Run) Section {
	section := Section{ID: "trends", Title: "Trends", Intro: "The runs of one subject, oldest first. They were not measured in turns, so a change in a time may be the machine's."}
	var subjects groups[*Run]
	for _, run := range slices.SortedStableFunc(slices.Values(runs), func(a, b *Run) int { return a.Started.Compare(b.Started) }) {
		subjects.add(lineage(run.Subject), run)
	}
	for _, name := range subjects.keys {
		own := subjects.values[name]
		dates := scale{format: func(i float64) string { return own[int(i)].Started.UTC().Format("Jan 2 15:04") }}
		passed, failed := series{name: "pass", dotted: true}, series{name: "fail or error", dotted: true}
		for i, run := range own {
			dates.ticks = append(dates.ticks, float64(i))
			tones := map[Tone]float64{}
			for j := range run.Specs {
				tones[cellOf(&run.Specs[j], run.Report).Tone]++
			}
			if len(run.Specs) > 0 {
				passed.points, failed.points = append(passed.points, point{float64(i), tones[Good]}), append(failed.points, point{float64(i), tones[Bad] + tones[Doubt]})
			}
		}
		add := func(title, unit string, lines ...series) {
			if len(lines[0].points) < 2 || !slices.ContainsFunc(lines, func(s series) bool { return slices.ContainsFunc(s.points, func(p point) bool { return p.y > 0 }) }) {
				return
			}
			chart := chartOf(title, dates, scale{unit: unit}, lines)
			chart.Note = name
			if slices.ContainsFunc(own, func(r *Run) bool { return r.Machine != own[0].Machine }) {
				chart.Note += ", on different machines"
			}
			section.Charts = append(section.Charts, chart)
		}
		add("specs", stats.Count, passed, failed)
		costs := groupFigures(own, func(b *results.Benchmark) string {
			if _, has := median(b); !has || b.Informative {
				return ""
			}
			return fmt.Sprintf("%s/%s: %s, %d nodes", b.Scenario, b.Variant, b.Metric, b.Nodes)
		})
		for _, title := range costs.keys {
			s := series{name: "median", dotted: true}
			for _, m := range costs.values[title] {
				value, _ := median(m.Benchmark)
				s.points = append(s.points, point{float64(slices.Index(own, m.run)), value})
				if len(m.Flaws) > 0 {
					s.name = flawed("median", m.Benchmark)
				}
			}
			add(title, costs.values[title][0].Unit, s)
		}
	}
	return section
}
