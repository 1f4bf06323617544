package results

import "slices"

// filter returns the items for which keep is true.
func filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// collect returns the result of f for each item.
func collect[T, R any](items []T, f func(T) R) (all []R) {
	for _, item := range items {
		all = append(all, f(item))
	}
	return all
}

// distinct returns each key once, in order of first appearance.
func distinct[T any, K comparable](items []T, key func(T) K) (keys []K) {
	for _, item := range items {
		keys = appendUnique(keys, key(item))
	}
	return keys
}

func appendUnique[T comparable](items []T, item T) []T {
	if slices.Contains(items, item) {
		return items
	}
	return append(items, item)
}
