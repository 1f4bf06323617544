package compare

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/stats"
	"github.com/rollcall/rollcall/results"
)

// maxLooks is how often a variant may be tested, each time with more repeats. Noise has that many chances, so each gets that share of alpha.
// The last look only confirms.
const maxLooks = 4

// planner chooses the repeats of a comparison from what the earlier ones showed. A look is as many repeats as a change needs to be significant.
type planner struct {
	criteria Criteria
	// began is the age of the reports at the first call, in seconds. criteria.Budget counts from there, and like them leaves out pauses.
	began *float64
	// confirming has the cases that have had a further look because they looked worse.
	confirming map[bench.Case]bool
}

func newPlanner(criteria Criteria) *planner {
	return &planner{criteria: criteria, confirming: map[bench.Case]bool{}}
}

// standing is what is known of a case so far.
type standing struct {
	bench.Case
	repeats int
	// cost is how long one more repeat takes on both sides.
	cost  time.Duration
	pairs []pair
}

func standingsOf(all []bench.Case, soFar []*results.Report, pairs []pair) []standing {
	return lists.Map(all, func(c bench.Case) standing {
		s := standing{Case: c, pairs: lists.Filter(pairs, func(p pair) bool {
			return p.newMetric.Scenario == c.Scenario && p.newMetric.Variant == c.Variant && p.newMetric.Nodes == c.Nodes
		})}
		for _, report := range soFar {
			trials := lists.Filter(report.Trials, func(t results.Trial) bool {
				return t.Scenario == c.Scenario && t.Variant == c.Variant && t.Nodes == c.Nodes
			})
			s.repeats = len(trials)
			seconds := c.Estimate.Seconds()
			if len(trials) > 0 {
				seconds, _, _ = stats.Median(lists.Map(trials, func(t results.Trial) float64 { return t.Seconds }))
			}
			s.cost += time.Duration(1.1 * seconds * float64(time.Second)) // A trial's time leaves out the saving of its results.
		}
		if len(s.pairs) > 0 { // A repeat in which a metric couldn't be read is made up for, unless that happens often.
			const maxExtra = 2
			s.repeats = max(s.repeats-maxExtra, slices.Min(lists.Map(s.pairs, pair.repeats)))
		}
		return s
	})
}

func (p pair) repeats() int { return min(len(p.oldValues), len(p.newValues)) }

// isSuspect reports whether a metric that has had looks is past the threshold without being significant, and is due another.
func (p pair) isSuspect(tests int, limit float64) bool {
	m, looks := compareMetric(p, tests, limit), p.repeats()/stats.MinSampleSize(tests)
	return looks < maxLooks-1 && m.Outcome == Unclear && m.exceeds(limit) && (looks == 1 || compareMetric(p, 1, limit).Outcome == Worse)
}

// next is bench.Options.Plan.
func (p *planner) next(all []bench.Case, soFar []*results.Report) ([]bench.Case, int) {
	now := max(soFar[0].Seconds, soFar[1].Seconds)
	p.began = cmp.Or(p.began, &now)
	pairs := new(Comparison).matchMetrics(soFar[0], soFar[1], p.criteria)
	tests := p.criteria.countTests(pairs)
	standings := standingsOf(all, soFar, pairs)
	if p.criteria.Budget > 0 {
		return p.nextWithinBudget(standings, tests, p.criteria.Budget-time.Duration((now-*p.began)*float64(time.Second)))
	}
	// One repeat of everything tells how many metrics there are, and so how long a look is.
	look := stats.MinSampleSize(tests)
	wanted := lists.Filter(standings, func(s standing) bool {
		return s.repeats == 0 || len(s.pairs) > 0 && (s.repeats%look != 0 || p.needsAnotherLook(s, tests))
	})
	if len(wanted) == 0 {
		return nil, 0
	}
	fewest := slices.Min(lists.Map(wanted, func(s standing) int { return s.repeats }))
	wanted = lists.Filter(wanted, func(s standing) bool { return s.repeats == fewest })
	cases := lists.Map(wanted, func(s standing) bench.Case { return s.Case })
	if fewest == 0 {
		return cases, 1
	}
	for _, s := range wanted {
		p.confirming[s.Case] = p.confirming[s.Case] || p.shows(s, tests, Worse)
	}
	return cases, look - fewest%look
}

func (p *planner) shows(s standing, tests int, outcome MetricOutcome) bool {
	return slices.ContainsFunc(s.pairs, func(pair pair) bool { return compareMetric(pair, tests, p.criteria.maxRatio()).Outcome == outcome })
}

// needsAnotherLook reports whether a case that has had a look is still open: a metric is worse for the first time, with an interval that reaches
// below the threshold, or is past the threshold but not significant.
// For a third look, or for a gain, it must at least be significant taken alone.
func (p *planner) needsAnotherLook(s standing, tests int) bool {
	looks, limit := s.repeats/stats.MinSampleSize(tests), p.criteria.maxRatio()
	if p.shows(s, tests, Worse) {
		beyondDoubt := slices.ContainsFunc(s.pairs, func(pair pair) bool {
			m := compareMetric(pair, tests, limit)
			return m.Outcome == Worse && (m.Low == nil || *m.Low > limit)
		})
		// Under a budget, most of the metrics that share alpha are never tested, which leaves little of it for false alarms.
		return !beyondDoubt && looks < maxLooks && !p.confirming[s.Case] && p.criteria.Budget == 0
	}
	return looks < maxLooks && slices.ContainsFunc(s.pairs, func(pair pair) bool {
		return pair.isSuspect(tests, limit) || looks == 1 && compareMetric(pair, 1, limit).Outcome == Better && !p.shows(s, tests, Better)
	})
}

// nextWithinBudget spends up to half of the budget on one repeat of each case, the quickest first. Then it follows up what looks worse, a repeat
// at a time, so that noise soon drops out; then what is open after a look, and what looks better; and then as many others as fit.
func (p *planner) nextWithinBudget(standings []standing, tests int, left time.Duration) ([]bench.Case, int) {
	look := stats.MinSampleSize(tests)
	toNextLook := func(s standing) int { return look - s.repeats%look }
	costOfLook := func(s standing) time.Duration { return s.cost * time.Duration(toNextLook(s)) }
	slices.SortStableFunc(standings, func(a, b standing) int { return cmp.Compare(costOfLook(a), costOfLook(b)) })
	if i := slices.IndexFunc(standings, func(s standing) bool { return s.repeats == 0 && left-s.cost >= p.criteria.Budget/2 }); i >= 0 {
		return []bench.Case{standings[i].Case}, 1
	}
	standings = lists.Filter(standings, func(s standing) bool { return len(s.pairs) > 0 })
	unjudged := lists.Filter(standings, func(s standing) bool { return s.repeats < look })
	if s, found := p.mostSuspect(unjudged, worseSide, func(s standing) bool { return s.cost <= left }); found {
		return []bench.Case{s.Case}, 1
	}
	fits := func(s standing) bool { return costOfLook(s) <= left }
	open := func(s standing) bool {
		return s.repeats >= look && fits(s) && (s.repeats%look != 0 || p.needsAnotherLook(s, tests))
	}
	if i := slices.IndexFunc(standings, open); i >= 0 {
		return []bench.Case{standings[i].Case}, toNextLook(standings[i])
	}
	if s, found := p.mostSuspect(unjudged, betterSide, fits); found {
		return []bench.Case{s.Case}, 1
	}
	if i := slices.IndexFunc(unjudged, fits); i >= 0 {
		return []bench.Case{unjudged[i].Case}, toNextLook(unjudged[i])
	}
	return nil, 0
}

// mostSuspect returns the affordable case that leans furthest to one side, for what its repeats cost.
func (p *planner) mostSuspect(standings []standing, side direction, affordable func(standing) bool) (most standing, found bool) {
	highest := 0.0
	for _, s := range lists.Filter(standings, affordable) {
		for _, pair := range s.pairs {
			if score := pair.leaning(side, p.criteria.maxRatio()) / s.cost.Seconds(); score > highest {
				most, found, highest = s, true, score
			}
		}
	}
	return most, found
}

type direction bool

const worseSide, betterSide direction = true, false

// leaning says how strongly a few repeats hint at a change past the limit, or is 0 if they don't. It only steers the repeats, and judges nothing.
// Counts and bytes hold still from one repeat to the next. Times and memory don't, so they must differ by more, and weigh less.
func (p pair) leaning(side direction, limit float64) float64 {
	if side == betterSide && len(p.newMetric.InvalidReasons) > 0 {
		return 0
	}
	lower, higher := p.testValues()
	if (side == worseSide) == p.newMetric.HigherIsBetter {
		lower, higher = higher, lower
	}
	ordered := 0
	for _, low := range lower {
		ordered += len(lists.Filter(higher, func(high float64) bool { return high > low }))
	}
	weight, unit := 1.0, p.newMetric.Unit
	if steady := unit == stats.Count || unit == stats.Bytes && !strings.Contains(p.newMetric.Metric, "memory"); !steady {
		weight, limit = 0.3, max(limit, 1+0.5/math.Sqrt(float64(len(lower))))
	}
	ratio := stats.EstimateShift(lower, higher, 1).Ratio
	if ratio <= limit || 5*ordered < 4*len(lower)*len(higher) {
		return 0
	}
	return weight * math.Log(min(ratio, 10))
}
