package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// Finding is what became of a metric.
type Finding string

// The findings.
const (
	Worse  Finding = "worse"
	Better Finding = "better"
	// Same means no worse than the threshold, at the far end of the interval.
	Same Finding = "same"
	// Unclear means that it isn't shown to be worse, nor shown not to be.
	Unclear Finding = "unclear"
	TooFew  Finding = "inconclusive"
	// Flawed means that the side which looks better did less, or did it wrong.
	Flawed Finding = "flawed"
)

// Metric is the comparison of one figure.
type Metric struct {
	ID      string  `json:"id"`
	Unit    string  `json:"unit"`
	Finding Finding `json:"finding"`
	// Old and New are medians of OldRepeats and NewRepeats values.
	Old        float64 `json:"old"`
	New        float64 `json:"new"`
	OldRepeats int     `json:"oldRepeats"`
	NewRepeats int     `json:"newRepeats"`
	// Ratio is how many times worse the new subject is, between Low and High. Each is left out where it is unbounded.
	Ratio *float64 `json:"ratio,omitempty"`
	Low   *float64 `json:"low,omitempty"`
	High  *float64 `json:"high,omitempty"`
	// Flaws are those of either side.
	Flaws []string `json:"flaws,omitempty"`
}

// pair is one figure of both runs, with a value for each repeat.
type pair struct {
	id           string
	was, now     *results.Benchmark
	old, current []float64
}

// idleFloor is the share of a core below which idle rates count as equal. A Go runtime's own timers take about half of it.
const idleFloor = 0.002

// ranked is the values as the test takes them.
func (p pair) ranked() (old, current []float64) {
	floored := func(values []float64) []float64 {
		if p.now.Metric != "subject_idle" {
			return values
		}
		raised := make([]float64, len(values))
		for i, value := range values {
			raised[i] = max(value, idleFloor)
		}
		return raised
	}
	return floored(p.old), floored(p.current)
}

// varies is false for a pair that no test could tell apart, which then needn't be corrected for.
func (p pair) varies() bool {
	all := slices.Concat(p.ranked())
	return slices.Min(all) < slices.Max(all)
}

func idOf(b *results.Benchmark) string {
	return strings.TrimSuffix(fmt.Sprintf("%s/%s/nodes=%d/%s/%s", b.Scenario, b.Variant, b.Nodes, b.Metric, b.Part), "/")
}

// tests is how many share alpha.
func (terms Terms) tests(pairs []pair) int {
	tests := len(slices.DeleteFunc(slices.Clone(pairs), func(p pair) bool { return !p.varies() }))
	if terms.TwoLooks {
		return 2 * tests
	}
	return tests
}

// suspects is the figures that look worse than the threshold allows, with too much noise to be sure.
func (terms Terms) suspects(soFar []*results.Report) (figures []*results.Benchmark) {
	pairs, limit := new(Comparison).pairs(soFar[0], soFar[1], terms), 1+terms.Threshold/100
	tests := terms.tests(pairs)
	for _, p := range pairs {
		if m := weigh(p, tests, limit); m.Finding == Unclear && (m.Ratio == nil || *m.Ratio > limit) {
			figures = append(figures, p.now)
		}
	}
	return figures
}

func (c *Comparison) metrics(old, current *results.Report, terms Terms) {
	pairs := c.pairs(old, current, terms)
	tests := terms.tests(pairs)
	fewest := math.MaxInt
	for _, p := range pairs {
		m := weigh(p, tests, 1+c.Threshold/100)
		if !terms.Alternated {
			c.allowForPace(&m, p.now, paceOf(old, current, p.now, tests))
		}
		change := Change{ID: m.ID, Kind: OfMetric, Old: stats.Format(m.Old, m.Unit), New: stats.Format(m.New, m.Unit), Why: m.interval()}
		c.Metrics = append(c.Metrics, m)
		switch m.Finding {
		case Worse:
			c.Regressions = append(c.Regressions, change)
		case Better:
			c.Improvements = append(c.Improvements, change)
		case TooFew:
			fewest = min(fewest, m.OldRepeats, m.NewRepeats)
		case Same, Unclear, Flawed:
		}
		variant := p.now.Scenario + "/" + p.now.Variant
		if fresh := onlyIn(p.now, p.was); len(fresh) > 0 {
			c.doubt(Inconclusive, "in %s only the new subject's figures are flawed: %s", variant, strings.Join(fresh, ", "))
		} else if m.Finding == Flawed && *cmp.Or(m.Ratio, new(math.Inf(1))) > 1 {
			c.doubt(Inconclusive, "in %s the new subject costs more, but the old one's figures are flawed: %s", variant, strings.Join(onlyIn(p.was, p.now), ", "))
		}
	}
	if terms.WantsMetrics && len(pairs) == 0 {
		c.doubt(Inconclusive, "the two have no benchmark that can be compared")
	}
	if fewest < math.MaxInt {
		c.doubt(Inconclusive, "too few samples: with %d metrics each side needs at least %d repeats, and has %d; pass --repeat %d",
			max(1, tests), stats.Needed(tests), fewest, max(DefaultRepeat, stats.Needed(tests)))
	}
	c.variantCoverage(old, current, terms)
}

// pairs matches the figures, and lists those that it is not sound to compare.
func (c *Comparison) pairs(old, current *results.Report, terms Terms) (pairs []pair) {
	compared := func(b *results.Benchmark) bool { return !b.Informative && terms.Metric(b.Scenario, b.Variant) }
	before, unsound := map[string]*results.Benchmark{}, obstacleBetween(old, current)
	for i := range old.Benchmarks {
		if b := &old.Benchmarks[i]; compared(b) {
			before[idOf(b)] = b
		}
	}
	for i := range current.Benchmarks {
		now := &current.Benchmarks[i]
		id := idOf(now)
		was := before[id]
		delete(before, id)
		switch {
		case !compared(now):
		case was == nil:
			c.OnlyNew = append(c.OnlyNew, id)
		case unsound.bars(now):
			c.NotCompared = append(c.NotCompared, Change{ID: id, Kind: OfMetric, Why: unsound.String()})
			c.doubt(Inconclusive, "%s", unsound)
		case unfit(was, now) != "":
			c.NotCompared = append(c.NotCompared, Change{ID: id, Kind: OfMetric, Why: unfit(was, now)})
		default:
			pairs = append(pairs, ranksOf(id, was, now)...)
		}
	}
	c.OnlyOld = append(c.OnlyOld, slices.Sorted(maps.Keys(before))...)
	return pairs
}

func perRepeat(b *results.Benchmark, q float64) []float64 {
	return stats.Series{Samples: b.Samples, Repeats: b.Repeats}.PerRepeat(q)
}

func unfit(was, now *results.Benchmark) string {
	switch {
	case len(perRepeat(was, 0.5)) == 0 || len(perRepeat(now, 0.5)) == 0:
		return cmp.Or(now.Unavailable, was.Unavailable, "there are no samples")
	case was.Unit != now.Unit:
		return "the units differ"
	case slices.Min(slices.Concat(was.Samples, now.Samples)) < 0:
		return "a sample is negative"
	case max(len(perRepeat(was, 0.5)), len(perRepeat(now, 0.5))) > maxRepeats:
		return "there are more than 1,000 repeats"
	}
	return ""
}

const maxRepeats = 1000

// ranksOf compares a distribution by its median and its tail, each taken for every repeat: the events of one repeat
// share a process and a moment, and are no independent samples.
func ranksOf(id string, was, now *results.Benchmark) (pairs []pair) {
	if len(was.Repeats)+len(now.Repeats) == 0 {
		return []pair{{id, was, now, was.Samples, now.Samples}}
	}
	for _, rank := range stats.Ranks()[:2] {
		pairs = append(pairs, pair{id + "/" + rank.Name, was, now, perRepeat(was, rank.Q), perRepeat(now, rank.Q)})
	}
	return pairs
}

// onlyIn is the flaws that one figure has and the other doesn't.
func onlyIn(one, other *results.Benchmark) []string {
	return slices.DeleteFunc(slices.Clone(one.Flaws), func(flaw string) bool { return slices.Contains(other.Flaws, flaw) })
}

func weigh(p pair, tests int, limit float64) Metric {
	m := Metric{ID: p.id, Unit: p.now.Unit, OldRepeats: len(p.old), NewRepeats: len(p.current)}
	m.Old, _, _ = stats.Median(p.old)
	m.New, _, _ = stats.Median(p.current)
	m.Flaws = slices.Compact(slices.Sorted(slices.Values(slices.Concat(p.was.Flaws, p.now.Flaws))))
	old, current := p.ranked()
	shift := stats.ShiftOf(old, current, tests)
	if p.now.HigherIsBetter {
		shift = stats.ShiftOf(current, old, tests)
	}
	finite := func(x float64) *float64 {
		if math.IsInf(x, 0) {
			return nil
		}
		return &x
	}
	m.Ratio = finite(shift.Ratio)
	if shift.Enough {
		m.Low, m.High = finite(shift.Low), finite(shift.High)
	}
	// A subject that mostly did less is no measure for one that does it all, except in what it had none of.
	cutCorners := len(onlyIn(p.was, p.now)) > 0 && 2*cmp.Or(p.was.FlawedRepeats, len(p.old)) >= len(p.old) && m.Old > 0
	worse, better := shift.Up && shift.Ratio > limit, shift.Down && shift.Ratio < 1/limit
	switch {
	case !shift.Enough:
		m.Finding = TooFew
	case worse && cutCorners, better && len(p.now.Flaws)+len(p.now.AtLeast) > 0:
		m.Finding = Flawed
	case worse:
		m.Finding = Worse
	case better:
		m.Finding = Better
	case shift.High <= limit:
		m.Finding = Same
	default:
		m.Finding = Unclear
	}
	return m
}

func (m Metric) interval() string {
	text := func(x *float64) string {
		if x == nil {
			return "∞"
		}
		return stats.Format(*x, stats.Ratio)
	}
	if m.Finding == TooFew {
		return "×" + text(m.Ratio)
	}
	return fmt.Sprintf("×%s [%s, %s]", text(m.Ratio), text(m.Low), text(m.High))
}

func (m Metric) bound() string {
	if m.High == nil {
		return "no bound"
	}
	return fmt.Sprintf("no worse than %+.0f%%", math.Ceil(100*(*m.High-1)-1e-9)+0)
}
