// Package sharding parses the I/N notation for one shard of a run.
package sharding

import "fmt"

// Parse parses I/N, and returns an index from 1 to count. 0/N is another name for N/N, so that an Indexed Job's indexes,
// which count from 0, cover every shard too.
func Parse(text string) (index, count int, err error) {
	_, err = fmt.Sscanf(text, "%d/%d", &index, &count)
	if err != nil || text != fmt.Sprintf("%d/%d", index, count) || count < 1 || index < 0 || index > count {
		return 0, 0, fmt.Errorf("%q is not I/N with I from 1 to N", text)
	}
	if index == 0 {
		index = count
	}
	return index, count, nil
}
