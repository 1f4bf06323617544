// Package spelling finds the name that a user probably meant.
package spelling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid name that is the fewest edits away. There must be at least one.
func Nearest(given string, valid []string) string {
	given = strings.ToLower(given[:min(len(given), 200)])
	distance := func(name string) int { return levenshtein.ComputeDistance(given, strings.ToLower(name)) }
	return slices.MinFunc(valid, func(a, b string) int { return cmp.Compare(distance(a), distance(b)) })
}

// Plural counts a noun that takes an s.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
