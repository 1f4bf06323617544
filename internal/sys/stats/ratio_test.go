package stats

import (
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestCriticalValuesAgreeWithEnumeratingAllOrderings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, n, p := rapid.IntRange(1, 7).Draw(t, "m"), rapid.IntRange(1, 7).Draw(t, "n"), rapid.Float64Range(1e-4, 0.3).Draw(t, "p")
		var pairs []int
		for order := range uint(1) << (m + n) {
			if bits.OnesCount(order) != m {
				continue
			}
			u := 0
			for i := range m + n {
				if order>>i&1 == 0 {
					u += bits.OnesCount(order >> i)
				}
			}
			pairs = append(pairs, u)
		}
		slices.Sort(pairs)
		NewWithT(t).Expect(criticalU(m, n, p)).To(Equal(pairs[int(p*(1+1e-9)*float64(len(pairs)))] - 1))
	})
}

func TestMinimumSampleSize(t *testing.T) {
	NewWithT(t).Expect([]int{MinSampleSize(1), MinSampleSize(6), MinSampleSize(7), MinSampleSize(300), MinSampleSize(4000)}).To(Equal([]int{4, 5, 6, 8, 10}))
	NewWithT(t).Expect(criticalU(51, 50, 0.001)).To(BeNumerically("~", criticalU(50, 50, 0.001), 25))
}

func TestSwappingTheSamplesInvertsTheShift(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, values := NewWithT(t), rapid.SliceOfN(rapid.Float64Range(1e-3, 1e3), 6, 12)
		a, b := values.Draw(t, "a"), values.Draw(t, "b")
		there, back := EstimateShift(a, b, 3), EstimateShift(b, a, 3)
		g.Expect(slices.IsSorted([]float64{there.Low, there.Ratio * (1 + 1e-9), there.High * (1 + 2e-9)})).To(BeTrue())
		g.Expect([]float64{there.Ratio * back.Ratio, there.Low * back.High}).To(HaveEach(BeNumerically("~", 1, 1e-9)))
		g.Expect(EstimateShift(a, a, 3).Low).To(BeNumerically("<=", 1))
	})
}

func TestZerosAndTooFewValues(t *testing.T) {
	g, zeros, ones := NewWithT(t), make([]float64, 5), []float64{1, 1, 1, 1, 1}
	g.Expect(EstimateShift(zeros, zeros, 1)).To(Equal(Shift{Ratio: 1, Low: 1, High: 1, HasInterval: true}))
	g.Expect(EstimateShift(zeros, ones, 1).Low).To(Equal(math.Inf(1)))
	g.Expect(EstimateShift(ones, zeros, 1).High).To(BeZero())
	g.Expect(EstimateShift(zeros, ones, 7).HasInterval).To(BeFalse())
}

// Eight of ten against none of ten is 45 of the 125,970 ways to place eight among twenty.
func TestCountsThatAreMostlyTied(t *testing.T) {
	g, never, mostly := NewWithT(t), make([]float64, 10), []float64{1, 1, 1, 0, 1, 1, 1, 0, 1, 1}
	g.Expect(tiedPValue(never, mostly)).To(BeNumerically("~", 45.0/125970, 1e-12))
	shift := EstimateShift(never, mostly, 20)
	g.Expect(shift.Increased).To(BeTrue())
	g.Expect(shift.Decreased).To(BeFalse())
}

// The noise has a spread of 8%, and one value in twenty is doubled.
func TestFalsePositiveRateAndPowerForA25PercentRegression(t *testing.T) {
	const tries, tests = 400, 8
	random := rand.New(rand.NewPCG(1, 1))
	draw := func(level float64) (values []float64) {
		for range 10 {
			values = append(values, level*math.Exp(0.08*random.NormFloat64())*float64(1+random.IntN(20)/19))
		}
		return values
	}
	alarms, caught := 0, 0
	for range tries {
		for range tests {
			if EstimateShift(draw(1), draw(1), tests).Low > 1 {
				alarms++
				break
			}
		}
		if EstimateShift(draw(1), draw(1.25), tests).Low > 1 {
			caught++
		}
	}
	NewWithT(t).Expect(alarms).To(BeNumerically("<", tries/25))
	NewWithT(t).Expect(caught).To(BeNumerically(">", tries*8/10))
}
