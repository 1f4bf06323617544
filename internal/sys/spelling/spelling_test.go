package spelling

import (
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
