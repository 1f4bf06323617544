package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// MetricOutcome is the result of comparing one metric.
type MetricOutcome string

// The outcomes of a metric.
const (
	Worse  MetricOutcome = "worse"
	Better MetricOutcome = "better"
	// Same means that even the upper end of the interval is within the threshold.
	Same MetricOutcome = "same"
	// Unclear means that the metric is neither shown to be worse, nor shown not to be.
	Unclear MetricOutcome = "unclear"
	// TooFewRepeats means that no difference could have been significant.
	TooFewRepeats MetricOutcome = "inconclusive"
	// Invalid means that the side which looks better has invalid repeats: it did less work, or did it wrong.
	Invalid MetricOutcome = "flawed"
)

// Metric is the comparison of one benchmark metric.
type Metric struct {
	ID      string        `json:"id"`
	Unit    string        `json:"unit"`
	Outcome MetricOutcome `json:"finding"`
	// Old and New are medians of OldRepeats and NewRepeats values.
	Old        float64 `json:"old"`
	New        float64 `json:"new"`
	OldRepeats int     `json:"oldRepeats"`
	NewRepeats int     `json:"newRepeats"`
	// Ratio is how many times worse the new subject is, between Low and High. Each is nil if it is unbounded.
	Ratio *float64 `json:"ratio,omitempty"`
	Low   *float64 `json:"low,omitempty"`
	High  *float64 `json:"high,omitempty"`
	// InvalidReasons says why repeats of either side are invalid.
	InvalidReasons []string `json:"flaws,omitempty"`
}

// pair is one metric in the old and the new run, with one value for each repeat.
type pair struct {
	id                   string
	oldMetric, newMetric *results.Benchmark
	oldValues, newValues []float64
}

// idleFloor is the share of a core below which idle rates count as equal. A Go runtime's own timers take about half of it.
const idleFloor = 0.002

// testValues returns the values for the rank-sum test, each raised to the metric's floor.
func (p pair) testValues() (old, current []float64) {
	floor := max(p.oldMetric.Floor, p.newMetric.Floor)
	if p.newMetric.Metric == "subject_idle" {
		floor = idleFloor
	}
	raise := func(value float64) float64 { return max(value, floor) }
	return lists.Map(p.oldValues, raise), lists.Map(p.newValues, raise)
}

func metricID(b *results.Benchmark) string {
	return strings.TrimSuffix(fmt.Sprintf("%s/%s/nodes=%d/%s/%s", b.Scenario, b.Variant, b.Nodes, b.Metric, b.Part), "/")
}

func (criteria Criteria) compares(b results.Benchmark) bool {
	return !b.Informative && criteria.IncludesVariant(b.Scenario, b.Variant)
}

// countTests returns the number of tests that share alpha. A pair whose values are all equal can't be significant, and doesn't count.
func (criteria Criteria) countTests(pairs []pair) int {
	tests := len(lists.Filter(pairs, func(p pair) bool { return len(lists.SortedUnion(p.testValues())) > 1 }))
	if criteria.Planned {
		return maxLooks * max(1, tests)
	}
	return tests
}

func (m Metric) exceeds(ratio float64) bool { return m.Ratio == nil || *m.Ratio > ratio }

func (c *Comparison) compareMetrics(old, current *results.Report, criteria Criteria) {
	pairs := c.matchMetrics(old, current, criteria)
	tests := criteria.countTests(pairs)
	if criteria.Budget > 0 {
		pairs = c.leaveOut(pairs, current, tests, criteria)
	}
	fewest := math.MaxInt
	for _, p := range pairs {
		m := compareMetric(p, tests, criteria.maxRatio())
		if !criteria.Interleaved {
			c.allowForSlowdown(&m, p.newMetric, machineSlowdown(old, current, p.newMetric, tests), criteria.maxRatio())
		}
		if m.Outcome == TooFewRepeats {
			fewest = min(fewest, m.OldRepeats, m.NewRepeats)
		}
		c.addMetric(m, p)
	}
	if criteria.WantsMetrics && len(pairs) == 0 {
		c.downgrade(Inconclusive, "the two have no benchmark that can be compared")
	}
	if fewest < math.MaxInt {
		c.downgrade(Inconclusive, "too few samples: with %d metrics each side needs at least %d repeats, and has %d; pass --repeat %d",
			max(1, tests), stats.MinSampleSize(tests), fewest, max(DefaultRepeat, stats.MinSampleSize(tests)))
	}
	c.checkVariantCoverage(old, current, criteria)
}

// addMetric records a compared metric. The comparison is inconclusive if invalid repeats on one side may hide a regression.
func (c *Comparison) addMetric(m Metric, p pair) {
	c.Metrics = append(c.Metrics, m)
	change := Change{ID: m.ID, Kind: KindMetric, Old: stats.Format(m.Old, m.Unit), New: stats.Format(m.New, m.Unit), Why: m.interval()}
	switch m.Outcome {
	case Worse:
		c.Regressions = append(c.Regressions, change)
	case Better:
		c.Improvements = append(c.Improvements, change)
	}
	variant := p.newMetric.Scenario + "/" + p.newMetric.Variant
	if !c.checkNewlyInvalid(p) && m.Outcome == Invalid && m.exceeds(1) {
		c.downgrade(Inconclusive, "in %s the new subject costs more, but the old one's measurements are invalid: %s",
			variant, strings.Join(lists.Without(p.oldMetric.InvalidReasons, p.newMetric.InvalidReasons...), ", "))
	}
}

// checkNewlyInvalid reports whether only the new subject's measurements are invalid, and then makes the comparison inconclusive.
func (c *Comparison) checkNewlyInvalid(p pair) bool {
	reasons := lists.Without(p.newMetric.InvalidReasons, p.oldMetric.InvalidReasons...)
	if len(reasons) > 0 {
		c.downgrade(Inconclusive, "in %s/%s only the new subject's measurements are invalid: %s", p.newMetric.Scenario, p.newMetric.Variant, strings.Join(reasons, ", "))
	}
	return len(reasons) > 0
}

// matchMetrics pairs the metrics of the two runs. It records in c the metrics that one side lacks or that can't be compared.
func (c *Comparison) matchMetrics(old, current *results.Report, criteria Criteria) (pairs []pair) {
	differences := results.DiffSetups(old, current)
	unmatched := map[string]*results.Benchmark{}
	for _, b := range lists.Filter(old.Benchmarks, criteria.compares) {
		unmatched[metricID(&b)] = &b
	}
	for i := range current.Benchmarks {
		after := &current.Benchmarks[i]
		id := metricID(after)
		before := unmatched[id]
		delete(unmatched, id)
		switch {
		case !criteria.compares(*after):
		case before == nil:
			c.OnlyNew = append(c.OnlyNew, id)
		case differences.RuleOut(after):
			c.NotCompared = append(c.NotCompared, Change{ID: id, Kind: KindMetric, Why: differences.String()})
			c.downgrade(Inconclusive, "%s", differences)
		case whyNotComparable(before, after) != "":
			c.NotCompared = append(c.NotCompared, Change{ID: id, Kind: KindMetric, Why: whyNotComparable(before, after)})
		default:
			pairs = append(pairs, pairsOf(id, before, after)...)
		}
	}
	c.OnlyOld = append(c.OnlyOld, slices.Sorted(maps.Keys(unmatched))...)
	return pairs
}

func whyNotComparable(before, after *results.Benchmark) string {
	oldRepeats, newRepeats := len(before.Series().PerRepeat(0.5)), len(after.Series().PerRepeat(0.5))
	switch {
	case oldRepeats == 0 || newRepeats == 0:
		return cmp.Or(after.Unavailable, before.Unavailable, "there are no samples")
	case before.Method != after.Method:
		return "the two versions of rollcall measure the variant by different methods"
	case before.Unit != after.Unit:
		return "the units differ"
	case slices.Min(slices.Concat(before.Samples, after.Samples)) < 0:
		return "a sample is negative"
	case max(oldRepeats, newRepeats) > maxRepeats:
		return "there are more than 1,000 repeats"
	}
	return ""
}

const maxRepeats = 1000

// pairsOf returns one pair for a plain metric, and a pair each for the p50 and p90 of a distribution. Quantiles are taken per
// repeat, because the events of one repeat share a process and a moment, and so are not independent samples.
func pairsOf(id string, before, after *results.Benchmark) (pairs []pair) {
	if len(before.Repeats)+len(after.Repeats) == 0 {
		return []pair{{id, before, after, before.Samples, after.Samples}}
	}
	for _, rank := range stats.Percentiles()[:2] {
		pairs = append(pairs, pair{id + "/" + rank.Name, before, after, before.Series().PerRepeat(rank.Q), after.Series().PerRepeat(rank.Q)})
	}
	return pairs
}

func compareMetric(p pair, tests int, limit float64) Metric {
	m := Metric{ID: p.id, Unit: p.newMetric.Unit, OldRepeats: len(p.oldValues), NewRepeats: len(p.newValues)}
	m.Old, _, _ = stats.Median(p.oldValues)
	m.New, _, _ = stats.Median(p.newValues)
	m.InvalidReasons = lists.SortedUnion(p.oldMetric.InvalidReasons, p.newMetric.InvalidReasons)
	old, current := p.testValues()
	if p.newMetric.HigherIsBetter {
		old, current = current, old
	}
	shift := stats.EstimateShift(old, current, tests)
	finite := func(x float64) *float64 {
		if math.IsInf(x, 0) {
			return nil
		}
		return &x
	}
	m.Ratio = finite(shift.Ratio)
	if shift.HasInterval {
		m.Low, m.High = finite(shift.Low), finite(shift.High)
	}
	// A baseline with mostly invalid repeats can't show a regression, unless its value is 0.
	mostlyInvalid := 2*cmp.Or(p.oldMetric.InvalidRepeats, m.OldRepeats) >= m.OldRepeats
	invalidBaseline := mostlyInvalid && len(lists.Without(p.oldMetric.InvalidReasons, p.newMetric.InvalidReasons...)) > 0 && m.Old > 0
	worse := shift.Increased && shift.Ratio > limit
	better := shift.Decreased && shift.Ratio < 1/limit
	switch {
	case !shift.HasInterval:
		m.Outcome = TooFewRepeats
	case worse && invalidBaseline, better && len(p.newMetric.InvalidReasons)+len(p.newMetric.AtLeast) > 0:
		m.Outcome = Invalid
	case worse:
		m.Outcome = Worse
	case better:
		m.Outcome = Better
	case shift.High <= limit:
		m.Outcome = Same
	default:
		m.Outcome = Unclear
	}
	return m
}
