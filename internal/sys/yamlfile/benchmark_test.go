package yamlfile

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// The speed in MB/s should be about the same at both sizes.
func BenchmarkTenTimesTheSize(b *testing.B) {
	readNodes := func(text string) error {
		return (&Reader{Limit: Limit{YAML: 1 << 30, JSON: 1 << 30}}).Each("f", strings.NewReader(text), func(o Object) error {
			_, err := o.Decode(&corev1.Node{})
			return err
		})
	}
	lookUpEachKey := func(text string) error {
		documents, err := Parse("f", []byte(text))
		if err != nil {
			return err
		}
		for i := range strings.Count(text, "\n") {
			documents[0].Get("key" + strconv.Itoa(i))
		}
		return nil
	}
	for _, form := range []struct {
		name, start, item, end string
		read                   func(text string) error
	}{
		{"yaml-list", "kind: NodeList\nitems:\n", "- metadata: {name: n%d, labels: {a: b}}\n", "", readNodes},
		{"yaml-documents", "", "---\nkind: Node\nmetadata: {name: n%d, labels: {a: b}}\n", "", readNodes},
		{"json-list", `{"items": [`, `{"metadata": {"name": "n%d", "labels": {"a": "b"}}},`, `{}], "kind": "NodeList"}`, readNodes},
		{"keys", "", "key%d: value\n", "", lookUpEachKey},
	} {
		for _, items := range []int{2_000, 20_000} {
			var lines strings.Builder
			for i := range items {
				fmt.Fprintf(&lines, form.item, i)
			}
			text := form.start + lines.String() + form.end
			b.Run(fmt.Sprintf("%s/%d", form.name, items), func(b *testing.B) {
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					if err := form.read(text); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
