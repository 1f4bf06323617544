package coordinator

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

func TestWithCopiesNoSpecWaitsForSilenceAndEveryLimitHolds(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		g := NewWithT(rt)
		queue, _ := plan(anyCatalogue.Draw(rt, "catalogue"), Options{})
		slices.SortStableFunc(queue, longestFirst)
		small := rapid.IntRange(1, 4)
		l := limits{active: small.Draw(rt, "active"), shared: small.Draw(rt, "shared"), copies: small.Draw(rt, "copies"), spill: rapid.Bool().Draw(rt, "spill")}
		ss := newSlots(l, nil)
		for len(queue) > 0 {
			if ss.nextToStart(queue) < 0 {
				g.Expect(ss.held).NotTo(BeEmpty(), "nothing runs, and nothing may start")
				ss.held[rapid.IntRange(0, len(ss.held)-1).Draw(rt, "ends")].release()
				continue
			}
			i, s, err := ss.acquire(t.Context(), queue)
			g.Expect(err).NotTo(HaveOccurred())
			queue = slices.Delete(queue, i, i+1)
			own := lists.Filter(ss.held, func(s *slot) bool { return s.ownCopy })
			g.Expect(len(own) <= l.copies && len(ss.held)-len(own) <= l.shared && ss.count(active) <= l.active).To(BeTrue())
			switch s.phase {
			case harness.Serial:
				g.Expect(ss.held).To(HaveLen(1))
				g.Expect(s.ownCopy).To(BeFalse())
			case harness.Parallel:
				g.Expect(s.ownCopy && !l.spill).To(BeFalse())
			default:
				g.Expect(s.ownCopy).To(BeTrue())
				g.Expect(s.beginQuiet(t.Context())).To(Succeed()) // It would block if it waited for another.
			}
		}
	})
}

func TestLessFreeMemoryMeansFewerCopies(t *testing.T) {
	const gib, size = 1 << 30, 128 << 20
	for free, want := range map[uint64]int{0: 0, gib: 0, 2 * gib: 4, 3 * gib: 12, 64 * gib: 12} {
		NewWithT(t).Expect(copiesThatFit(free, true, size)).To(Equal(want), "%d", free)
	}
	NewWithT(t).Expect(copiesThatFit(0, false, size)).To(Equal(12))
	NewWithT(t).Expect(copiesThatFit(64*gib, true, 2*gib)).To(BeZero())
}
