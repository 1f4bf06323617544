package kustomization

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

const configMap = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n"

func writeFiles(t *testing.T, files map[string]string) (dir string) {
	g, dir := NewWithT(t), t.TempDir()
	for name, text := range files {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)).To(Succeed())
	}
	return dir
}

// buildDir returns the JSON of each object that a directory's kustomization generates.
func buildDir(dir string) (objects []string, _ error) {
	reader := &yamlfile.Reader{Limit: yamlfile.Limit{YAML: 4 << 10, JSON: 4 << 10}}
	err := Each(FindIn(dir), reader, func(o yamlfile.Object) error {
		objects = append(objects, string(o.JSON))
		return nil
	})
	return objects, err
}

func TestAnOverlayIsBuiltWithItsBaseAndItsTransformers(t *testing.T) {
	dir := writeFiles(t, map[string]string{
		"kustomization.yaml":       "resources: [base]\ntransformers: [prefix]",
		"base/Kustomization":       "resources: [a.yaml]",
		"base/a.yaml":              configMap,
		"prefix/kustomization.yml": "resources: [prefix.yaml]",
		"prefix/prefix.yaml": "apiVersion: builtin\nkind: PrefixTransformer\nmetadata: {name: p}\n" +
			"prefix: my-\nfieldSpecs: [{path: metadata/name}]",
	})
	want := MatchJSON(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "my-a"}}`)
	NewWithT(t).Expect(buildDir(dir)).To(HaveExactElements(want))
}

func TestErrorsAreUsageErrorsAndNothingIsFetchedOrQuoted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was fetched", r.URL) }))
	defer server.Close()
	for text, want := range map[string]string{
		"resources:\n- " + server.URL + "/SECRET":              "kustomization.yaml:2: this names something remote",
		"resources: [inner]":                                   "inner/kustomization.yaml:1: this names something remote",
		"transformers: [patched]":                              "patched/kustomization.yaml: this names something remote",
		"transformers: [broken]":                               "broken/kustomization.yaml: kustomize can't build this",
		"resources: [missing.yaml]":                            "kustomize can't build this",
		"resources: [large.yaml]":                              "larger than the limit",
		"resources: [a.yaml]\npatchesStrategicMerge: [SECRET]": "a patch of patchesStrategicMerge is missing or malformed",
		"resources: [a.yaml]\npatches: [{patch: 'SECRET: ['}]": "kustomize can't build this",
		"secretGenerator: [{name: a, literals: [SECRET]}]":     "literal sources …",
	} {
		dir := writeFiles(t, map[string]string{
			"kustomization.yaml":        text,
			"a.yaml":                    configMap,
			"large.yaml":                strings.Repeat("#", 5<<10),
			"inner/kustomization.yaml":  "resources: ['" + server.URL + "']",
			"broken/kustomization.yaml": "resources: [missing.yaml]",
			"patched/patch.yaml":        "apiVersion: builtin\nkind: PatchTransformer\nmetadata: {name: a}\npath: local.yaml",
			"patched/kustomization.yaml": "resources: [patch.yaml]\n" +
				`patches: [{target: {name: a}, patch: '- {op: replace, path: /path, value: "` + server.URL + `"}'}]`,
		})
		_, err := buildDir(dir)
		NewWithT(t).Expect(err).To(And(Satisfy(usage.Is), MatchError(And(ContainSubstring(want), Not(ContainSubstring("SECRET"))))), text)
	}
}

// firstRemote only reads the text, so none of these addresses is contacted.
func TestWhatCountsAsRemote(t *testing.T) {
	for text, want := range map[string]bool{
		"resources: [../base, a.yaml]":                                             false,
		"commonAnnotations: {docs: 'https://example.invalid'}":                     false,
		"resources: &loop [*loop]":                                                 false,
		"Resources: ['git@example.invalid:a/b']":                                   true,
		"components: ['git::example.invalid/a']":                                   true,
		"configMapGenerator: [{files: ['key=https://example.invalid']}]":           true,
		"x: &url https://example.invalid\nbases: [*url]":                           true,
		`transformers: ["{apiVersion: builtin, path: 'https://example.invalid'}"]`: true,
	} {
		NewWithT(t).Expect(firstRemote([]byte(text), true) != nil).To(Equal(want), text)
	}
}

func TestOutermost(t *testing.T) {
	kustomizations := map[string]string{
		"base/kustomization.yaml":      "resources: [a.yaml]",
		"staging/kustomization.yaml":   "bases: [../base]",
		"prod/kustomization.yaml":      "resources: [../staging]",
		"component/kustomization.yaml": "kind: Component",
		"cycle-a/kustomization.yaml":   "resources: [../cycle-b]",
		"cycle-b/kustomization.yaml":   "resources: [../cycle-a]",
		"malformed/kustomization.yaml": "resources: [",
	}
	dir := writeFiles(t, kustomizations)
	var paths, outermost []string
	for name := range kustomizations {
		paths = append(paths, filepath.Join(dir, name))
	}
	for _, path := range Outermost(paths) {
		outermost = append(outermost, filepath.Base(filepath.Dir(path)))
	}
	NewWithT(t).Expect(outermost).To(ConsistOf("prod", "cycle-a", "cycle-b", "malformed"))
}
