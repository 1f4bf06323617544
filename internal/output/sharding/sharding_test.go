package sharding

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"
)

func TestCountingFromZeroOrOneCoversEveryShard(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, first := rapid.IntRange(1, 50).Draw(t, "count"), rapid.IntRange(0, 1).Draw(t, "first")
		seen := map[int]bool{}
		for i := first; i < first+count; i++ {
			index, total, err := Parse(fmt.Sprintf("%d/%d", i, count))
			if err != nil || total != count || index < 1 || index > count || seen[index] {
				t.Fatalf("%d gives %d/%d, %v", i, index, total, err)
			}
			seen[index] = true
		}
	})
}

func TestInvalidShardsAreRejected(t *testing.T) {
	for _, text := range []string{"", "1", "1/", "/2", "3/2", "-1/2", "0/0", "1/2/3", "a/b", " 1/2", "01/2"} {
		if _, _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
