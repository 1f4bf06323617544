package lists

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOrderIsKeptAndTheInputIsNotModified(t *testing.T) {
	g := NewWithT(t)
	words := []string{"cc", "b", "aa", "b"}
	length := func(word string) int { return len(word) }
	g.Expect(Without(words, "b")).To(Equal([]string{"cc", "aa"}))
	g.Expect(Distinct(words, length)).To(Equal([]int{2, 1}))
	g.Expect(GroupBy(words, length)).To(Equal([][]string{{"cc", "aa"}, {"b", "b"}}))
	g.Expect(SortedUnion(words, []string{"a", "cc"})).To(Equal([]string{"a", "aa", "b", "cc"}))
	g.Expect(FlatMap([]string{"b a", "", "c"}, strings.Fields)).To(Equal([]string{"b", "a", "c"}))
	g.Expect(words).To(Equal([]string{"cc", "b", "aa", "b"}))
}
