package profile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	yaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

var specIDs = []string{"placement/long-name", "rollout/on-delete"}

const sample = "testdata/v1/profile.yaml"

func TestEveryKeyOfTheV1FormatIsRead(t *testing.T) {
	g := NewWithT(t)
	p, err := Load(sample, specIDs)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.Version).To(Equal("1.10"))
	g.Expect(p.Command).To(HaveExactElements("sleep", "600", "--kubeconfig=$(KUBECONFIG)", "--note=a/b 😀"))
	g.Expect(p.Environment(Variables{Scratch: "/s"})).To(HaveKeyWithValue("CERTS", "/s/certs"))
	g.Expect(p.KnownDeviations).To(HaveKey("placement/long-name"))
	g.Expect(p.Mapping).To(Equal(workload.Mapping{
		Kind:         workload.Kind{Group: "example.com", Version: "v1", Kind: "Fleetwide"},
		Through:      &workload.Kind{Group: "example.com", Version: "v1", Kind: "Batch"},
		Moved:        map[workload.Field]workload.Path{"template": "spec.pod", "maxSurge": "", "numberReady": "status.ready", "numberMisscheduled": ""},
		Base:         []byte(`{"spec":{"canary":false}}`),
		Capabilities: []workload.Capability{workload.OnDelete, workload.LeaderElection},
	}))
	objects, err := p.RenderManifests(Variables{HostIP: "127.0.0.1", "METRICS_PORT": "9"})
	g.Expect(objects, err).To(HaveLen(1))
	g.Expect(objects[0].MarshalJSON()).To(MatchJSON(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"},
		"data": {"url": "https://127.0.0.1:9/$(POD_NAME)", "1": "one", "since": "2026-01-01"}}`))
}

func TestCapabilitiesFollowTheWorkloadUnlessListed(t *testing.T) {
	g := NewWithT(t)
	for text, want := range map[string][]workload.Capability{
		"":                 workload.Capabilities(),
		"capabilities: []": {},
		"workload: {group: a, version: v1, kind: B, fields: {maxSurge: ~, strategy: ~}, status: {numberAvailable: ~}}": {workload.Budget, workload.ControllerRevisions, workload.Adoption},
	} {
		p, err := Parse("p", []byte("name: a\ncommand: [b]\n"+text), nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(p.Mapping.Capabilities).To(Equal(want), text)
	}
}

func TestMistakesAreNamedWithTheirLine(t *testing.T) {
	const start = "name: a\ncommand: [sleep]\n"
	const custom = start + "workload:\n  group: a\n  version: v1\n  kind: B\n"
	bomb := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := range 9 {
		bomb += fmt.Sprintf("a%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	for text, want := range map[string]string{
		"":                                           `:1: the file is empty`,
		"- a":                                        `:1: the file must be keys with values, but is a list`,
		"name: a\ncomand: [b]":                       `:2: there is no key "comand"; the nearest is "command"`,
		start + "namespace: b":                       `:3: there is no key "namespace"; the choices are \$schema, apiServerArgs, args, bench, capabilities, command, `,
		"name: a\ncommand: b -c":                     `:2: command must be a list`,
		"name: a\ncommand: [b -c]":                   `:2: the program "b -c" is neither on PATH nor in`,
		"name: a\ncommand:\n- ./b":                   `:3: .*/b doesn't exist`,
		"name: a\ncommand:\n- a: b":                  `:3: an item of command must be a text`,
		"name: a":                                    `:1: the profile needs a command`,
		"command: [b]":                               `:1: the profile needs a name`,
		"name: a\n\tcommand: [b]":                    `:2: found a tab`,
		"name: a\ncommand: *b":                       `:2: unknown anchor`,
		"name: a\nversion: caf\xe9":                  `:2: this is not UTF-8`,
		start + "name: b":                            `:3: the key "name" is on line 1 already`,
		start + "---\nname: b":                       `:4: a second document`,
		start + "qps: many":                          `:3: qps must be a whole number, but is "many"`,
		start + "ports: [8080]":                      `:3: "8080" is not the name of a variable`,
		start + "env: {SCRATCH: a}":                  `:3: the variable SCRATCH is set already`,
		start + "metrics: :8080":                     `:3: metrics must be a URL`,
		start + "manifests: [crds]":                  `:3: .*crds: no such file`,
		start + "manifests: [.]":                     `:1: this is not a Kubernetes object`,
		start + "workload: {kind: A}":                `:3: this needs a group`,
		start + "capabilities:\n- surge\n- ondelete": `:5: there is no capability "ondelete"; the nearest is "on-delete"`,
		start + "knownDeviations:\n  rollout/ondelete: why":                   `:4: there is no spec "rollout/ondelete"; the nearest is "rollout/on-delete"`,
		start + "knownDeviations:\n  rollout/on-delete:":                      `:4: .* needs a reason`,
		custom + "  status:\n    ready: status.a":                             `:8: there is no field "ready"; the nearest is "numberReady"`,
		custom + "  fields:\n    template: null":                              `:8: rollcall can't do without template`,
		custom + "  fields:\n    maxSurge: none":                              `:8: "none" is not a path`,
		custom + "  fields:\n    maxSurge: spec.template.a":                   `:8: .* overlaps template`,
		custom + "  fields: {maxSurge: ~}\ncapabilities: [surge]":             `:8: surge needs the field maxSurge`,
		start + "env: " + strings.Repeat("[", 101) + strings.Repeat("]", 101): `:3: .* limit of 100`,
		start + "env: &a [*a]":                                                `:3: .* limit of 100`,
		bomb:                                                                  `expand past the limit of 1 MiB`,
		strings.Repeat("#", yamlfile.MaxBytes+1):                              `larger than the limit of 1 MiB`,
	} {
		g, path := NewWithT(t), filepath.Join(t.TempDir(), "my profile.yaml")
		g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
		_, err := Load(path, specIDs)
		g.Expect(err).To(And(MatchError(usage.Is, "wrong usage"), MatchError(HavePrefix(path)), MatchError(MatchRegexp(want))), "%.200s", text)
	}
}

func TestFormatEncodingAndLineEndingsDoNotMatter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, word := NewGomega(func(message string, _ ...int) { t.Fatal(message) }), rapid.StringOf(rapid.RuneFrom([]rune("aZ9 #:/\\\"'$(){}[]*&!é😀\t\x7f\u0085")))
		want := File{Name: "n" + word.Draw(t, "name"), Command: rapid.SliceOfN(word, 1, 4).Draw(t, "command"), QPS: rapid.IntRange(0, 9999).Draw(t, "qps")}
		text, err := json.MarshalIndent(want, "", "\t")
		g.Expect(err).NotTo(HaveOccurred())
		if rapid.Bool().Draw(t, "yaml") {
			text, err = yaml.Marshal(map[string]any{"name": want.Name, "command": want.Command, "qps": want.QPS})
			g.Expect(err).NotTo(HaveOccurred())
			text = slices.Concat([]byte("---\n# A comment.\n---\n"), text, []byte("---\n"))
		} else {
			text = []byte(strings.NewReplacer("😀", `\ud83d\ude00`, "/", `\/`).Replace(string(text)))
		}
		text = bytes.ReplaceAll(text, []byte("\n"), []byte(rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line ending")))
		switch rapid.IntRange(0, 2).Draw(t, "encoding") {
		case 1:
			text = append([]byte("\ufeff"), text...)
		case 2:
			text, err = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
			g.Expect(err).NotTo(HaveOccurred())
		}
		g.Expect(Parse("p", text, nil)).To(HaveField("File", want))
	})
}

func TestADamagedProfileIsReadOrRejectedWithAUsageError(t *testing.T) {
	whole, err := os.ReadFile(sample)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	rapid.Check(t, func(t *rapid.T) {
		from := rapid.IntRange(0, len(whole)).Draw(t, "from")
		to := rapid.IntRange(from, min(from+40, len(whole))).Draw(t, "to")
		text := slices.Concat(whole[:from], []byte(rapid.StringMatching(`[-:\[\]{}&*!<,\n a1~]{0,6}`).Draw(t, "noise")), whole[to:])
		if _, err := Parse("p", text, specIDs); err != nil && (!usage.Is(err) || !regexp.MustCompile(`^p:\d+: `).MatchString(err.Error())) {
			t.Fatal(err)
		}
	})
}

func TestExpandFollowsTheRulesOfAPodsCommand(t *testing.T) {
	variables := Variables{"A": "$(B)", "B": "b"}
	NewWithT(t).Expect(Expand("$(A) $$(A) $$$(B) $(NO_SUCH) $B $(", variables)).To(Equal("$(B) $(A) $b $(NO_SUCH) $B $("))
	rapid.Check(t, func(t *rapid.T) {
		if text := rapid.StringMatching(`[$()AB]*`).Draw(t, "text"); Expand(Escape(text), variables) != text {
			t.Fatal(Expand(Escape(text), variables))
		}
	})
}

func TestAProfileWithoutAnExtensionIsRecognizedByItsContent(t *testing.T) {
	for text, want := range map[string]bool{
		"name: a\n":            true,
		`{"command": ["a"]}`:   true,
		"#!/bin/sh\nname: a\n": false,
		"\x7fELF\x00\nname: a": false,
		"exec manager\n":       false,
	} {
		g, path := NewWithT(t), filepath.Join(t.TempDir(), "subject")
		g.Expect(os.WriteFile(path, []byte(text), 0o644)).To(Succeed())
		g.Expect(IsProfile(path)).To(Equal(want), text)
	}
}
