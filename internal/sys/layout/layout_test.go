package layout

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestGridKeepsTheOrderOfFirstUse(t *testing.T) {
	var grid Grid
	grid.Set("memory", "new", "1")
	grid.Set("cpu", "old", "2")
	grid.Set("memory", "new", "3")
	NewWithT(t).Expect(grid.Table("metric", "-")).To(Equal([][]string{{"metric", "new", "old"}, {"memory", "3", "-"}, {"cpu", "-", "2"}}))
}

func TestTruncate(t *testing.T) {
	g := NewWithT(t)
	lines := []string{"a", "b", "c"}
	g.Expect(Truncate(lines, 1, "all.json")).To(Equal([]string{"a", "and 2 more, which all.json lists"}))
	g.Expect(Truncate(lines, 3, "all.json")).To(Equal([]string{"a", "b", "c"}))
}
