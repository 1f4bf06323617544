package profile

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func TestAManifestMayBeAKustomization(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	for name, text := range map[string]string{
		"profile.yaml":       "{name: a, command: [sleep], manifests: [.]}",
		"kustomization.yaml": "{namePrefix: my-, resources: [settings.yaml]}",
		"settings.yaml":      "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\ndata: {dir: $(SCRATCH)}",
	} {
		g.Expect(os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644)).To(Succeed())
	}
	p, err := Load(filepath.Join(dir, "profile.yaml"), nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.UsesVariable(Scratch)).To(BeTrue())
	g.Expect(p.UsesVariable(HostIP)).To(BeFalse())
	objects, err := p.RenderManifests(Variables{Scratch: `/a "b"`})
	g.Expect(objects, err).To(HaveLen(1))
	g.Expect(objects[0].MarshalJSON()).To(MatchJSON(`{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "my-settings"}, "data": {"dir": "/a \"b\""}}`))
}
