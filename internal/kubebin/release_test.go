package kubebin

import (
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestAReleaseIsReadAsItIsPrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Release{1, rapid.IntRange(0, 999).Draw(t, "minor"), rapid.IntRange(AnyPatch, 999).Draw(t, "patch")}
		for _, text := range []string{want.String(), strings.TrimPrefix(want.String(), "v")} {
			if got, ok := ParseRelease(text); !ok || got != want {
				t.Fatalf("%s gives %v", text, got)
			}
		}
	})
}

func TestAPathIsNeverARelease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[v0-9.]{0,8}[/a-u -][v0-9.]{0,8}`).Draw(t, "text")
		if release, ok := ParseRelease(text); ok {
			t.Fatalf("it gives %v", release)
		}
	})
}

func TestTheReleaseOfABuild(t *testing.T) {
	for version, want := range map[string]string{
		"v1.30.3": "v1.30.3", "v1.30.3-dirty": "v1.30.3", "v1.30.3+k3s1": "v1.30.3",
		"v1.35.0-alpha.1.23+abcdef": "", "v0.0.0-master+$Format": "", "v1.9.0": "", "": "",
	} {
		if got, ok := ReleaseOf(version); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%q gives %v, %v", version, got, ok)
		}
	}
}

func TestBothCondaClientsAreUnderstood(t *testing.T) {
	g := gomega.NewWithT(t)
	want := []Release{{1, 30, 3}}
	g.Expect(parseCondaSearch([]byte(`{"kubernetes-server":[{"version":"1.30.3"}]}`))).To(gomega.Equal(want))
	g.Expect(parseCondaSearch([]byte(`{"result":{"pkgs":[{"version":"1.30.3"},{"version":"1.31.0rc1"}]}}`))).To(gomega.Equal(want))
	g.Expect(parseCondaSearch([]byte(`{"result":{"pkgs":[]}}`))).Error().To(gomega.HaveOccurred())
}
