// Package lists has the functions on slices that the standard library lacks. None of them but AppendUnique modifies its input.
package lists

import (
	"cmp"
	"slices"
)

// Filter returns the items for which keep is true.
func Filter[T any](items []T, keep func(T) bool) []T {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !keep(item) })
}

// Without returns the items that are not among the unwanted ones.
func Without[T comparable](items []T, unwanted ...T) []T {
	return Filter(items, func(item T) bool { return !slices.Contains(unwanted, item) })
}

// Map returns the result of f for each item.
func Map[T, R any](items []T, f func(T) R) (all []R) {
	for _, item := range items {
		all = append(all, f(item))
	}
	return all
}

// FlatMap concatenates the results of f for all items.
func FlatMap[T, R any](items []T, f func(T) []R) []R { return slices.Concat(Map(items, f)...) }

// AppendUnique appends each of more that items doesn't have yet.
func AppendUnique[T comparable](items []T, more ...T) []T {
	for _, item := range more {
		if !slices.Contains(items, item) {
			items = append(items, item)
		}
	}
	return items
}

// Distinct returns the key of each item once, in order of first appearance.
func Distinct[T any, K comparable](items []T, key func(T) K) []K {
	return AppendUnique(nil, Map(items, key)...)
}

// SortedUnion returns the items of all lists in ascending order, without duplicates.
func SortedUnion[T cmp.Ordered](lists ...[]T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(lists...))))
}

// GroupBy returns the items that share a key as one group, in the order in which the keys first appear.
func GroupBy[T any, K comparable](items []T, keyOf func(T) K) (groups [][]T) {
	index := map[K]int{}
	for _, item := range items {
		key := keyOf(item)
		if _, seen := index[key]; !seen {
			index[key] = len(groups)
			groups = append(groups, nil)
		}
		groups[index[key]] = append(groups[index[key]], item)
	}
	return groups
}
