package miniature

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	sigsyaml "sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// writeFolder creates a temporary folder with the given files, by relative path.
func writeFolder(t *testing.T, files map[string]string) string {
	g, dir := NewWithT(t), t.TempDir()
	for name, text := range files {
		g.Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)).To(Succeed())
	}
	return dir
}

func TestAnExportLosesWhatARunOfRollcallHasPutIntoTheCluster(t *testing.T) {
	const daemonSet = "---\n{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: %s}, spec: {template: {metadata: %s, spec: {containers: [{name: a}]}}}}\n"
	const node = "---\n{apiVersion: v1, kind: Node, metadata: {name: %s, labels: {%s: a}}}\n"
	g, dir := NewWithT(t), writeFolder(t, map[string]string{
		"daemons.yaml": fmt.Sprintf(daemonSet, "sentinel", "{labels: {rollcall.test/fleet: a}}") + fmt.Sprintf(daemonSet, "agent", "{annotations: {rollcall.test/script: '{}'}}"),
		"nodes.yaml":   fmt.Sprintf(node, "simulated", "rollcall.test/fleet") + fmt.Sprintf(node, "real", "pool"),
	})
	workload, err := readWorkload(filepath.Join(dir, "daemons.yaml"), nil, false)
	g.Expect(workload, err).To(HaveField("DaemonSets", HaveExactElements(And(HaveField("Name", "agent"), HaveField("Spec.Template.Annotations", BeEmpty())))))
	g.Expect(workload.Notes).To(ConsistOf(HaveSuffix("skipped 1 DaemonSet of a rollcall run")))
	g.Expect(readNodes(filepath.Join(dir, "nodes.yaml"), nil, nil)).To(HaveExactElements(HaveField("Name", "real")))
}

const overlay = `resources: [../base]
patches:
- target: {kind: DaemonSet}
  patch: '[{"op": "add", "path": "/spec/template/spec/nodeSelector", "value": {"pool": "p1"}}]'
`

func TestAKustomizationIsBuilt(t *testing.T) {
	g := NewWithT(t)
	dir := writeFolder(t, map[string]string{
		"base/ds.yaml": minimalDaemonSet("a", "agent"), "base/unused.yaml": minimalDaemonSet("a", "unused"), "base/Kustomization": "resources: [ds.yaml]", "prod/kustomization.yaml": overlay,
	})
	for _, path := range []string{"prod", "prod/kustomization.yaml", "."} {
		g.Expect(readWorkload(filepath.Join(dir, path), nil, false)).To(HaveField("DaemonSets", HaveExactElements(HaveField("Spec.Template.Spec.NodeSelector", HaveKeyWithValue("pool", "p1")))), path)
	}
	g.Expect(os.CopyFS(filepath.Join(dir, "test"), os.DirFS(filepath.Join(dir, "prod")))).To(Succeed())
	g.Expect(readWorkload(dir, nil, false)).Error().To(MatchError(ContainSubstring("the folder of one kustomization")))
}

func TestAKustomizationFetchesNothingRunsNothingAndQuotesNoValue(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	defer server.Close()
	const fetches, cannot = "rollcall fetches nothing", "kustomize can't build this"
	builtIn := "{apiVersion: builtin, kind: PatchTransformer, metadata: {name: a}, path: '" + server.URL + "'}"
	for text, want := range map[string]string{
		"resources:\n- " + server.URL + "/SECRET":                          "kustomization.yaml:2: this names something remote",
		"Bases: ['git::" + server.URL + "/a/b']":                           fetches,
		"patches: [{path: '" + server.URL + "'}]":                          fetches,
		"configMapGenerator: [{name: a, files: ['k=" + server.URL + "']}]": fetches,
		"resources: [inner]":                                               fetches,
		"transformers: [builtin.yaml]":                                     fetches,
		"transformers:\n- |\n  " + builtIn:                                 fetches,
		"transformers: [patched]":                                          fetches,
		"transformers: [.]":                                                cannot,
		"generators: [exec.yaml]":                                          cannot,
		"helmCharts: [{name: a}]":                                          "--enable-helm",
		"resources: [missing.yaml]":                                        "missing.yaml: no such file",
		"resources: [nameless.yaml]":                                       cannot,
		"resources: [bomb.yaml]":                                           "the aliases expand past the limit of 64 MiB",
		"patches: [{patch: 'value: SECRET'}]":                              cannot,
		"patchesStrategicMerge: ['value: SECRET']":                         cannot,
		"secretGenerator: [{name: a, literals: [SECRET]}]":                 cannot,
	} {
		g, dir := NewWithT(t), writeFolder(t, map[string]string{
			"kustomization.yaml":         text,
			"inner/kustomization.yaml":   "resources: ['" + server.URL + "']",
			"patched/kustomization.yaml": "resources: [local.yaml]\npatches: [{target: {name: a}, patch: '- {op: replace, path: /path, value: \"" + server.URL + "\"}'}]",
			"patched/local.yaml":         strings.Replace(builtIn, server.URL, "patch.yaml", 1),
			"builtin.yaml":               builtIn,
			"exec.yaml":                  "apiVersion: a/v1\nkind: A\nmetadata:\n  name: a\n  annotations: {config.kubernetes.io/function: 'exec: {path: ./plugin}'}",
			"plugin":                     "#!/bin/sh\ntouch \"$0.ran\"",
			"nameless.yaml":              "apiVersion: v1\nkind: A\nmetadata: {annotations: {a: SECRET}}",
			"bomb.yaml":                  "a: &a " + strings.Repeat("x", 1<<16) + "\nb: [" + strings.Repeat("*a, ", 1<<10) + "]",
		})
		g.Expect(os.Chmod(filepath.Join(dir, "plugin"), 0o755)).To(Succeed())
		g.Expect(readWorkload(dir, nil, false)).Error().To(And(Satisfy(usage.Is), MatchError(And(ContainSubstring(want), Not(ContainSubstring("SECRET"))))), text)
		g.Expect(filepath.Join(dir, "plugin.ran")).NotTo(BeAnExistingFile())
		g.Expect(requests.Load()).To(BeZero(), text)
	}
}

func TestHelmChartsAreRejected(t *testing.T) {
	dir := writeFolder(t, map[string]string{"chart/Chart.yaml": "name: c", "chart/templates/ds.yaml": "labels:\n  {{- toYaml .Values.labels }}\n", "c-1.tgz": ""})
	for _, path := range []string{".", "chart", "chart/Chart.yaml", "chart/templates", "c-1.tgz"} {
		NewWithT(t).Expect(readWorkload(filepath.Join(dir, path), nil, false)).Error().To(And(Satisfy(usage.Is), MatchError(ContainSubstring("run `helm template`"))), path)
	}
}

func TestPossibleSecretsAreMasked(t *testing.T) {
	g := NewWithT(t)
	text, err := os.ReadFile("testdata/secrets.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	got, err := readWorkload(stdinPath, strings.NewReader(string(text)), false)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(json.Marshal(got)).NotTo(ContainSubstring("PLANTED"))

	// The template is the same but for those values, which keep their lengths.
	var want appsv1.DaemonSet
	g.Expect(sigsyaml.Unmarshal([]byte(strings.NewReplacer("--key=PLANTED", "xxxxxxxxxxxxx", "PLANTED", "xxxxxxx", "-g2h5k8mt7f", "-xxxxxxxxxx").Replace(string(text))), &want)).To(Succeed())
	g.Expect(got.DaemonSets[0].Spec).To(Equal(want.Spec))

	other, err := readWorkload(stdinPath, strings.NewReader(strings.ReplaceAll(string(text), "PLANTED", "ANOTHER")), false)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(Checksum(other.DaemonSets)).To(Equal(Checksum(got.DaemonSets)))
}

func TestSecretsAreMaskedInLessCommonFields(t *testing.T) {
	const hashed = "keys-g2h5k8mt7f"
	for _, fields := range []string{
		"ephemeralContainers: [{command: [PLANTED], args: [PLANTED], env: [{name: A, value: PLANTED}]}]",
		"initContainers: [{envFrom: [{secretRef: {name: " + hashed + "}}], lifecycle: {postStart: {httpGet: {port: 1, path: /PLANTED}}}}]",
		"imagePullSecrets: [{name: " + hashed + "}]",
		"securityContext: {windowsOptions: {gmsaCredentialSpec: PLANTED}}",
		"volumes: [{secret: {secretName: " + hashed + "}}, {projected: {sources: [{secret: {name: " + hashed + "}}]}}]",
		"volumes: [{csi: {nodePublishSecretRef: {name: " + hashed + "}}}, {flexVolume: {secretRef: {name: " + hashed + "}}}]",
		"volumes: [{rbd: {secretRef: {name: " + hashed + "}}}, {azureFile: {secretName: " + hashed + "}}]",
		"volumes: [{projected: {sources: [{podCertificate: {userAnnotations: {a: PLANTED}}}]}}]",
	} {
		g := NewWithT(t)
		got, err := readWorkload(stdinPath, strings.NewReader(daemonSet("", "a", "a", fields)), false)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(json.Marshal(got)).To(And(ContainSubstring("xxxxxxx"), Not(ContainSubstring("PLANTED")), Not(ContainSubstring(hashed))), fields)
	}
}

// Stored reports identify the nodes by the checksum of this JSON.
func TestTheJSONOfAShapeIsStable(t *testing.T) {
	NewWithT(t).Expect(json.Marshal(Shape{Name: "n"})).To(BeEquivalentTo(`{"Labels":null,"Taints":null,"Room":null}`))
}

// The first node of each list is invalid, so the limit is named only if nothing was decoded before.
func TestTooManyNodesAreRejectedBeforeDecoding(t *testing.T) {
	for _, text := range []string{
		fmt.Sprintf(`{"kind": "NodeList", "items": [{"spec": 1}%s]}`, strings.Repeat(",{}", maxListedNodes)),
		"kind: List\nitems:\n- {kind: Node, spec: 1}\n" + strings.Repeat("- kind: Node\n", maxListedNodes),
	} {
		NewWithT(t).Expect(readNodes(stdinPath, strings.NewReader(text), nil)).Error().To(MatchError(ContainSubstring("the limit of 100,000 nodes")))
	}
}
