// Package spelling helps to word messages: it suggests the name that a user probably meant, and pluralizes nouns.
package spelling

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

const maxListedNames = 40

// Hint returns the end of a message about an unknown name. It suggests a valid name if one is similar, and lists them otherwise.
func Hint(given string, valid []string) string {
	if len(valid) == 0 {
		return "there are none"
	}
	ranked := slices.SortedStableFunc(slices.Values(valid), func(a, b string) int { return distance(given, a) - distance(given, b) })
	// A typo changes at most about a third of a name.
	if distance(given, ranked[0]) <= max(1, (min(len(given), len(ranked[0]))+1)/3) {
		return fmt.Sprintf("the nearest is %q", ranked[0])
	}
	for _, name := range ranked {
		if len(given) >= 3 && strings.Contains(strings.ToLower(name), strings.ToLower(given)) {
			return fmt.Sprintf("the nearest is %q", name)
		}
	}
	if len(valid) > maxListedNames {
		return fmt.Sprintf("the %d choices include %s", len(valid), strings.Join(ranked[:5], ", "))
	}
	return "the choices are " + strings.Join(valid, ", ")
}

func distance(given, name string) int {
	return levenshtein.ComputeDistance(strings.ToLower(given[:min(len(given), 200)]), strings.ToLower(name))
}

// Plural formats a count with a noun whose plural ends in s, as in "1 pod" and "2 pods".
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
