package stats

import (
	"math"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

var anySamples = rapid.SliceOfN(rapid.Float64Range(0, 1e6), 1, 60)

func TestAQuantileIsTheSampleOfTheNearestRank(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, samples, q := NewWithT(t), anySamples.Draw(t, "samples"), rapid.SampledFrom(Percentiles()).Draw(t, "rank").Q
		before := slices.Clone(samples)
		value := Quantile(samples, q)
		share := func(counts func(float64) bool) float64 {
			return float64(len(slices.DeleteFunc(slices.Clone(samples), func(s float64) bool { return !counts(s) }))) / float64(len(samples))
		}
		g.Expect(samples).To(And(Equal(before), ContainElement(value)))
		g.Expect(share(func(s float64) bool { return s <= value })).To(BeNumerically(">=", q))
		g.Expect(share(func(s float64) bool { return s < value })).To(BeNumerically("<", q))
	})
}

func TestTimedOutSamplesCountInTheQuantiles(t *testing.T) {
	g, s := NewWithT(t), Series{Samples: []float64{1, 10, 2, 3, 10, 10}, Repeats: []int{4, 2}, AtLeast: []int{1, 4, 5}}
	g.Expect(s.PerRepeat(0.5)).To(Equal([]float64{2, 10}))
	g.Expect(s.IsLowerBound(2)).To(BeFalse())
	g.Expect(s.IsLowerBound(10)).To(BeTrue())
}

func TestAnInconsistentSeriesDoesNotPanic(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		numbers := rapid.SliceOf(rapid.IntRange(-5, 80))
		s := Series{anySamples.Draw(t, "samples"), numbers.Draw(t, "repeats"), numbers.Draw(t, "at least")}
		for _, value := range s.PerRepeat(0.9) {
			NewWithT(t).Expect(s.Samples).To(ContainElement(value))
			s.IsLowerBound(value)
		}
	})
}

func TestTheMedianLiesInItsInterval(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		samples := anySamples.Draw(t, "samples")
		median, low, high := Median(samples)
		NewWithT(t).Expect(slices.IsSorted([]float64{slices.Min(samples), low, median, high, slices.Max(samples)})).To(BeTrue())
	})
}

func TestAPowerLawIsRecovered(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		k, c := rapid.Float64Range(-2, 3).Draw(t, "k"), rapid.Float64Range(1e-6, 1e3).Draw(t, "c")
		var xs, ys []float64
		for _, x := range rapid.SliceOfNDistinct(rapid.IntRange(1, 1000), 2, 6, rapid.ID).Draw(t, "sizes") {
			xs, ys = append(xs, float64(x)), append(ys, c*math.Pow(float64(x), k))
		}
		got, _ := FitExponent(xs, ys)
		NewWithT(t).Expect(got).To(BeNumerically("~", k, 1e-5))
	})
	for _, c := range [][2][]float64{{{5}, {1}}, {{5, 5}, {1, 2}}, {{5, 6}, {0, 2}}} {
		if _, fitted := FitExponent(c[0], c[1]); fitted {
			t.Errorf("%v was fitted", c)
		}
	}
}
