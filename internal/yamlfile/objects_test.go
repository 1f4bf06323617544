package yamlfile

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/usage"
)

// objectsIn lists each as its kind, name and line.
func objectsIn(text string) (found []string, err error) {
	err = EachObject("f", strings.NewReader(text), MaxBytes, func(o Object) error {
		var object metav1.PartialObjectMetadata
		if o.Kind != "" {
			if _, err := o.Decode(&object); err != nil {
				return err
			}
		}
		found = append(found, fmt.Sprintf("%s %s:%d", o.Kind, object.Name, o.Line))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

func TestAllThatKubectlAndHelmPrint(t *testing.T) {
	const a, b = `{"kind": "Node", "metadata": {"name": "a"}}`, `{"kind": "Node", "metadata": {"name": "b"}}`
	for _, text := range []string{
		"# Source: x\n" + a + "\n--- " + b + "\n---\n# nothing\n---\n",
		"\ufeff\r\n" + a + "\r\n" + b,
		"[\n" + a + ",\n\t" + b + "]",
		"items:\n- " + a + "\n- " + b + "\nkind: List",
		`{"kind": "NodeList", "items": [` + "\n" + `{"metadata": {"name": "a"}},` + "\n" + `{"metadata": {"name": "b"}}]}`,
	} {
		NewWithT(t).Expect(objectsIn(text)).To(Equal([]string{"Node a:2", "Node b:3"}), text)
	}
}

func TestALargeListIsReadAnItemAtATimeWithItsLines(t *testing.T) {
	g, padding := NewWithT(t), strings.Repeat("x", large/2)
	inYAML := "apiVersion: v1\nitems:\n" + strings.Repeat("- apiVersion: v1\n  kind: Node\n  metadata: {name: a, uid: "+padding+"}\n", 3) + "kind: List\n"
	g.Expect(pieces([]byte(inYAML))).To(HaveLen(5))
	g.Expect(objectsIn(inYAML)).To(ContainElements("Node a:3", "Node a:6", "Node a:9"))
	g.Expect(objectsIn(strings.Replace(inYAML, "}\nkind", "}\n  metadata: 1\nkind", 1))).Error().To(MatchError(HavePrefix("f:12: ")))
	g.Expect(objectsIn(strings.Replace(inYAML, "}\nkind", "}\n  a: @\nkind", 1))).Error().To(MatchError(HavePrefix("f:12: ")))

	item := `{"kind": "Node", "metadata": {"name": "a", "uid": "` + padding + `"}}`
	inJSON := `{"apiVersion": "v1", "items": [` + "\n" + item + ",\n" + item + ",\n" + item + `], "kind": "List"}`
	g.Expect(pieces([]byte(inJSON))).To(HaveLen(3))
	g.Expect(objectsIn(inJSON)).To(Equal([]string{"Node a:2", "Node a:3", "Node a:4"}))
}

func TestAnyTextGivesObjectsOrAnErrorWithItsFile(t *testing.T) {
	bits := rapid.SampledFrom([]string{"kind: List\n", "kind: Node\n", "items:\n", "items: 3\n", "- ", "---\n", "{", "}", "[", "]", `"a"`, ":", "  ", "\n", "metadata: ", "&a ", "*a ", "\xff"})
	rapid.Check(t, func(t *rapid.T) {
		if _, err := objectsIn(strings.Join(rapid.SliceOf(bits).Draw(t, "bits"), "")); err != nil {
			NewWithT(t).Expect(err).To(And(Satisfy(usage.Is), MatchError(MatchRegexp(`^f:\d+: `))))
		}
	})
}
