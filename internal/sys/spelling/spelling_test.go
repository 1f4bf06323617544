package spelling

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
)

func TestOnlyANearNameIsSuggested(t *testing.T) {
	valid := []string{"name", "maxSurge", "numberReady", "taint"}
	const list = "the choices are name, maxSurge, numberReady, taint"
	for given, want := range map[string]string{
		"tiant":     `the nearest is "taint"`,
		"MAX_SURGE": `the nearest is "maxSurge"`,
		"ready":     `the nearest is "numberReady"`,
		"namespace": list,
		"a":         list,
		"":          list,
	} {
		NewWithT(t).Expect(Hint(given, valid)).To(Equal(want), given)
	}
}

func TestALongOrEmptyListIsNotPrinted(t *testing.T) {
	g := NewWithT(t)
	g.Expect(Hint("a", nil)).To(Equal("there are none"))
	g.Expect(Hint("zzzz", slices.Repeat([]string{"a"}, 41))).To(Equal("the 41 choices include a, a, a, a, a"))
}

func TestPlural(t *testing.T) {
	NewWithT(t).Expect([]string{Plural(0, "pod"), Plural(1, "pod"), Plural(2, "pod")}).To(HaveExactElements("0 pods", "1 pod", "2 pods"))
}
