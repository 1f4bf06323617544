package bench

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestTheLimitGrowsOnlyWhereAnEventCallsForSeveralPods(t *testing.T) {
	g := NewWithT(t)
	g.Expect(answerLimit(10*time.Second, 15, 30)).To(Equal(10 * time.Second))
	g.Expect(answerLimit(10*time.Second, 30, 30)).To(Equal(10 * time.Second))
	g.Expect(answerLimit(10*time.Second, 230, 30)).To(Equal(20 * time.Second))
}
