package yamlfile

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

type settings struct {
	Name    string            `json:"name"`
	Enabled bool              `json:"enabled"`
	Limit   *int              `json:"limit"`
	Args    []string          `json:"args"`
	Env     map[string]string `json:"env"`
	Raw     json.RawMessage   `json:"raw"`
}

func decodeSettings(text string) (s settings, _ error) {
	documents, err := Parse("f", []byte(text))
	if err != nil {
		return s, err
	}
	err = documents[0].DecodeStrict(&s)
	return s, err
}

func TestStrictDecoding(t *testing.T) {
	for text, want := range map[string]settings{
		"{name: 1.10, enabled: true, limit: 3}":     {Name: "1.10", Enabled: true, Limit: new(3)},
		"args: [true, 010]\nlimit:":                 {Args: []string{"true", "010"}},
		"name: &n a\nenv: {A: *n}":                  {Name: "a", Env: map[string]string{"A": "a"}},
		"raw: {1: 2026-01-01}":                      {Raw: []byte(`{"1":"2026-01-01"}`)},
		`{"name": "a\/b", "limit": null}`:           {Name: "a/b"},
		"---\n# Only a comment.\n---\nname: second": {Name: "second"},
	} {
		NewWithT(t).Expect(decodeSettings(text)).To(Equal(want), text)
	}
}

func TestStrictDecodingErrors(t *testing.T) {
	for text, want := range map[string]string{
		"[a]":                   "f:1: the file must be keys with values, but is a list",
		"\nnam: a":              `f:2: there is no key "nam"; the nearest is "name"`,
		"{\n\n\"nam\": 1}":      `f:3: there is no key "nam"`,
		"name: a\nname: b":      `f:2: the key "name" is on line 1 already`,
		"name: {a: b}":          "f:1: name must be a text, but is keys with values",
		"enabled: maybe":        `f:1: enabled must be true or false, but is "maybe"`,
		"args: a":               "f:1: args must be a list",
		"args:\n- a\n-":         "f:3: an item of args is empty",
		"env: {A: [b]}":         "f:1: A must be a text",
		"raw: a":                "f:1: raw must be keys with values",
		"raw: {a: .nan}":        "f:1: this can't be written as JSON",
		"<<: [a]":               "f:1: expected keys with values",
		"name: a\n\tb: c":       "f:2: found a tab",
		"name: a\nlimit: \x00b": "f:2: this is not UTF-8",
		strings.Repeat("[", 101) + strings.Repeat("]", 101): "f:1: the nesting is deeper than the limit of 100",
		strings.Repeat("#", MaxBytes+1):                     "f: the file is larger than the limit of 1 MiB",
	} {
		_, err := decodeSettings(text)
		NewWithT(t).Expect(err).To(And(Satisfy(usage.Is), MatchError(HavePrefix(want))), "%.80s", text)
	}
}

func TestGetFindsTheLineOfTheLongestPrefixThatExists(t *testing.T) {
	g := NewWithT(t)
	documents, err := Parse("f", []byte("\na:\n  b:\n  - c\n  - d\nsingle:\n- x: 1\n  y: 2"))
	g.Expect(err).NotTo(HaveOccurred())
	for path, line := range map[string]int{"a": 2, "a b": 3, "a b 1": 5, "a b 9": 4, "a missing": 3, "single y": 8} {
		g.Expect(documents[0].Get(strings.Fields(path)...).Line).To(Equal(line), path)
	}
}

func TestAFileIsReadWithoutItsByteOrderMark(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "f.YAML")
	g.Expect(Read(path)).Error().To(And(Satisfy(usage.Is), MatchError(os.ErrNotExist)))
	g.Expect(os.WriteFile(path, []byte("\ufeffa: 1\n---\nb: 2"), 0o644)).To(Succeed())
	g.Expect(HasExtension(path)).To(BeTrue())
	g.Expect(Read(path)).To(HaveLen(2))
	g.Expect(ReadText(path, MaxBytes)).To(HavePrefix("a: 1"))
}
