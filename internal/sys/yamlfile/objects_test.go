package yamlfile

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/text/encoding/unicode"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

var small = Limit{YAML: 1 << 20, JSON: 2 << 20}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("parses inputs of many megabytes")
	}
}

// objectsIn lists each object as its kind, name and position.
func objectsIn(text string, limit Limit) (found []string, err error) {
	err = (&Reader{Limit: limit}).Each("f", strings.NewReader(text), func(o Object) error {
		var object metav1.PartialObjectMetadata
		if o.Kind != "" {
			if _, err := o.Decode(&object); err != nil {
				return err
			}
		}
		found = append(found, fmt.Sprintf("%s %s %v", o.Kind, object.Name, o.Position))
		return nil
	})
	if err != nil {
		return nil, err
	}
	return found, nil
}

const a, b = `{"kind": "Node", "metadata": {"name": "a"}}`, `{"kind": "Node", "metadata": {"name": "b"}}`

func TestEveryFormatThatKubectlAndHelmPrintIsRead(t *testing.T) {
	const bare = "\n" + `{"metadata": {"name": "a"}},` + "\n" + `{"metadata": {"name": "b"}}`
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("\r\n" + a + "\r\n" + b)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	for text, lineOfB := range map[string]int{
		"# Source: x\n" + a + "\n--- # y\n" + b + "\n---\n# nothing\n---\n":                4,
		"\ufeff\r\n" + a + "\r\n" + b:                                                      3,
		"# x\r" + a + "\r---\r" + b:                                                        4,
		"\n" + `{"kind": "Node", "metadata": {"name": "a", "generation": 1.0}}` + "\n" + b: 3,
		utf16:                    3,
		"\n" + a + "\n---\n" + b: 4,
		"\n{kind: Node, metadata: {name: a}}\n---\n" + b:                                                                          4,
		"[\n" + a + ",\n\t" + b + "]":                                                                                             3,
		"items:\n- " + a + "\n- " + b + "\nkind: List":                                                                            3,
		"---\nkind: Node\nmetadata: {name: z, name: a}\n---\n" + b:                                                                5,
		`{"kind": "NodeList", "items": [` + bare + `]}`:                                                                           3,
		`{"items": [` + bare + `], "kind": "NodeList"}`:                                                                           3,
		`{"items": [{"kind": "NodeList", "items": [` + bare + `]}], "kind": "List"}{"kind": "List", "items": null}`:               3,
		"\n" + `{"kind": "Node", "items": {"x": 1}, "metadata": {"name": "a", "uid": "\/` + "\x7f" + `\ud83d\ude00"}}` + "\n" + b: 3,
	} {
		NewWithT(t).Expect(objectsIn(text, small)).To(Equal([]string{"Node a f:2", fmt.Sprint("Node b f:", lineOfB)}), text)
	}
}

func TestAnAnchorHoldsAcrossALargeList(t *testing.T) {
	skipIfShort(t)
	padded := "- apiVersion: v1\n  kind: Node\n  metadata: {name: a, uid: " + strings.Repeat("x", 5<<20) + ", labels: &shared {a: b}}\n"
	text := "kind: List\nitems:\n" + padded + "- apiVersion: v1\n  kind: Node\n  metadata: {name: b, labels: *shared}\n"
	NewWithT(t).Expect(objectsIn(text, Limit{YAML: 8 << 20, JSON: 8 << 20})).To(Equal([]string{"Node a f:3", "Node b f:6"}))
}

func TestAJSONListMayExceedTheLimitForYAML(t *testing.T) {
	skipIfShort(t)
	item := `{"metadata": {"name": "a", "uid": "` + strings.Repeat("x", 1<<19) + `"}}`
	text := `{"kind": "NodeList", "items": [` + strings.Repeat("\n"+item+",", 2) + "\n" + item + "]}"
	g := NewWithT(t)
	g.Expect(objectsIn(text, small)).To(Equal([]string{"Node a f:2", "Node a f:3", "Node a f:4"}))
	g.Expect(objectsIn(strings.Replace(text, `"}}]`, "\",\n\n oops}}]", 1), small)).Error().To(MatchError(HavePrefix("f:6: this is not valid JSON")))
}

func TestMistakesAreNamedWithTheirLineAndQuoteNoValue(t *testing.T) {
	const start = "kind: Node\n---\nkind: Node\n"
	for text, want := range map[string]string{
		start + "a: b: SECRET":                            "f:4: mapping values are not allowed",
		start + "a:\u00a0SECRET\nb: c":                    "f:4: this line has a no-break space",
		"```yaml\n" + start:                               "f:1: this is a Markdown fence",
		"{\n// SECRET\n\"kind\": \"Node\"}":               "f:2: neither JSON nor YAML has comments",
		"// SECRET\n{\n\"kind\": \"Node\"}":               "f:1: neither JSON nor YAML has comments",
		start + "a: *SECRET":                              "f:4: unknown anchor",
		start + "a: !!int SECRET":                         "f:3: a value doesn't fit its !!tag",
		start + "a: {{SECRET}}":                           "f:3: invalid map key",
		start + "a: {{ .Values.SECRET }}":                 "run `helm template`",
		start + "~: SECRET":                               "f:3: unsupported map key",
		start + "--- SECRET":                              "f:3: from here on",
		start + "a: &SECRET [*SECRET]":                    "f:4: this alias is inside its own anchor",
		start + "a: caf\xe9":                              "f:4: this is not UTF-8",
		start + "a: 1\nkind: Node":                        `f:5: the key "kind" is on line 3 already`,
		start + "metadata:\n  name: 1":                    "f:5: metadata.name must be of type string, but is a number; put it in quotes",
		a + "\n" + b + "\n" + `{"kind"`:                   "f:3: the file is cut short",
		"[\n{\"kind\": \"Node\",\n\"metadata\": 1}]":      "f:3: metadata must be",
		strings.Repeat("[", 20) + strings.Repeat("]", 20): "f:1: lists are nested deeper",
	} {
		NewWithT(t).Expect(objectsIn(text, small)).Error().To(And(Satisfy(usage.Is), MatchError(And(ContainSubstring(want), Not(ContainSubstring("SECRET"))))), text)
	}
}

// endless repeats a byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestAnInputPastItsLimitIsRejectedBeforeAnyObjectIsRead(t *testing.T) {
	skipIfShort(t)
	const bomb = "---\nkind: Node\na: &a [x, x, x, x, x, x, x, x]\nb: &b [*a, *a, *a, *a, *a, *a, *a, *a]\nc: [*b, *b, *b, *b, *b, *b, *b, *b]\n"
	large := Limit{YAML: 2 << 20, JSON: maxInMemory + 1<<20}
	for want, from := range map[string]io.Reader{
		"the aliases expand past the limit of 2 MiB":                  strings.NewReader(strings.Repeat(bomb, 1000)),
		"f:3: the aliases expand":                                     strings.NewReader("kind: Node\na: &a " + strings.Repeat("x", 1<<20) + "\nb: [*a, *a]"),
		"limit of 2 MiB for YAML; use -o json, whose limit is 65 MiB": io.MultiReader(strings.NewReader("kind: Node\n---\n"), endless('#')),
		"f: the file is larger than the limit of 65 MiB":              io.MultiReader(strings.NewReader(a), endless(' ')),
	} {
		err := (&Reader{Limit: large}).Each("f", from, func(Object) error { return io.ErrClosedPipe })
		NewWithT(t).Expect(err).To(And(Satisfy(usage.Is), MatchError(ContainSubstring(want))))
	}
}

func TestTheLimitHoldsForAllInputsTogether(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "f")
	reader, ignore := &Reader{Limit: Limit{YAML: 1 << 20, JSON: 1 << 20}}, func(Object) error { return nil }
	g.Expect(os.WriteFile(path, []byte("a: &a "+strings.Repeat("x", 300<<10)+"\nb: *a"), 0o644)).To(Succeed())
	g.Expect(reader.CheckFiles([]string{path, path, path, path})).To(MatchError(ContainSubstring("together larger than the limit of 1 MiB")))
	g.Expect(reader.EachInFile(path, ignore)).To(Succeed())
	g.Expect(reader.EachInFile(path, ignore)).To(MatchError(ContainSubstring("the aliases expand past")))
}

func TestAMergeKeyMayNameSeveralMappings(t *testing.T) {
	g := NewWithT(t)
	documents, err := Parse("f", []byte("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}"))
	g.Expect(err).NotTo(HaveOccurred())
	var got map[string]map[string]int
	g.Expect(documents[0].DecodeStrict(&got)).To(Succeed())
	g.Expect(got["c"]).To(Equal(map[string]int{"x": 3, "y": 1, "z": 2}))
}

func TestAnyTextGivesObjectsOrAnErrorWithItsFile(t *testing.T) {
	bits := rapid.SampledFrom([]string{
		"kind: List\n", "kind: Node\n", "items:\n", "items: 3\n", "- ", "---\n", "{", "}", "[", "]", `"a"`, ":", ",", "  ", "\n", "metadata: ", "&a ", "*a ", "\xff",
		a, `{"kind": "List", "items":`, "null",
	})
	rapid.Check(t, func(t *rapid.T) {
		if _, err := objectsIn(strings.Join(rapid.SliceOf(bits).Draw(t, "bits"), ""), small); err != nil {
			NewWithT(t).Expect(err).To(And(Satisfy(usage.Is), MatchError(MatchRegexp(`^f:\d+: `))))
		}
	})
}

func TestIntegerNotations(t *testing.T) {
	g := NewWithT(t)
	read := func(text string) (numbers []int, err error) {
		documents, err := Parse("f", []byte(text))
		g.Expect(err).NotTo(HaveOccurred())
		err = documents[0].DecodeStrict(&numbers)
		return numbers, err
	}
	g.Expect(read(`[10, "10", 10.0, 010, 0xa, 1_0]`)).To(HaveEach(10))
	for _, text := range []string{"[1.5]", "[1.000]", "[.nan]", "[[1]]", "[99999999999999999999]"} {
		_, err := read(text)
		g.Expect(err).To(MatchError(ContainSubstring("must be a whole number")), text)
	}
}

func TestEachFormatHasItsOwnLimit(t *testing.T) {
	g, limit := NewWithT(t), Limit{YAML: 40, JSON: 100}
	g.Expect(objectsIn(a+b, limit)).To(HaveLen(2))
	g.Expect(objectsIn(a+b+a, limit)).Error().To(MatchError(HavePrefix("f: the file is larger than the limit")))
	g.Expect(objectsIn("---\n"+a, limit)).Error().To(MatchError(ContainSubstring("for YAML; use -o json")))
	g.Expect(objectsIn(a+"\n---\n"+b, limit)).Error().To(MatchError(HavePrefix("f:2: this is not valid JSON")))
}

func TestAQuotaRejectsAnInputBeforeAnyObjectIsVisited(t *testing.T) {
	tooMany := errors.New("too many")
	for text, want := range map[string]error{
		"[" + a + "," + b + "]":         tooMany,
		"kind: Node\n---\n{kind: Node}": tooMany,
		"kind: Node\n---\nkind: Pod\n":  io.ErrClosedPipe,
	} {
		reader := &Reader{Limit: small, Quota: &Quota{Kind: "Node", Max: 1, Err: tooMany}}
		NewWithT(t).Expect(reader.Each("f", strings.NewReader(text), func(Object) error { return io.ErrClosedPipe })).To(MatchError(want), text)
	}
}

func TestUnknownFieldsAndMisspelledKindsAreReported(t *testing.T) {
	g := NewWithT(t)
	var objects []Object
	g.Expect(EachGenerated("f", []byte(`{"kind": "Daemonset", "metadata": {"nam": "a"}}`), func(o Object) error {
		objects = append(objects, o)
		return nil
	})).To(Succeed())
	g.Expect(objects[0].Decode(&metav1.PartialObjectMetadata{})).To(ConsistOf("metadata.nam"))
	g.Expect(objects[0].CheckKind("DaemonSet")).To(MatchError(`f: there is no kind "Daemonset"; the nearest is "DaemonSet"`))
	g.Expect(objects[0].CheckKind("Node")).To(Succeed())
}

func TestAFileForAnotherLibraryNeedNotBeYAMLButCountsTowardsTheLimit(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "f")
	const text = "a: b: &c *d"
	g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
	reader := &Reader{Limit: Limit{YAML: 20, JSON: 20}}
	g.Expect(reader.ReadFile(path)).To(BeEquivalentTo(text))
	g.Expect(reader.ReadFile(path)).Error().To(MatchError(ContainSubstring("together larger")))
}
