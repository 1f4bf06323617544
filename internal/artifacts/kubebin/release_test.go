package kubebin

import (
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestAReleaseIsReadAsItIsPrinted(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := Release{1, rapid.IntRange(0, 999).Draw(t, "minor"), rapid.IntRange(AnyPatch, 999).Draw(t, "patch"), ""}
		if want.Patch != AnyPatch {
			want.Pre = rapid.SampledFrom([]string{"", "-alpha.0", "-beta.2", "-rc.11"}).Draw(t, "pre-release")
		}
		for _, text := range []string{want.String(), strings.TrimPrefix(want.String(), "v")} {
			if got, ok := ParseRelease(text); !ok || got != want {
				t.Fatalf("%s gives %v", text, got)
			}
		}
	})
}

func TestAPathIsNeverARelease(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringMatching(`[v0-9.]{0,8}[/a-u ][v0-9.]{0,8}|1\.34\.3-[a-z]{1,5}(/[a-z]*|\.yaml|\.json|\.sh)`).Draw(t, "text")
		if release, ok := ParseRelease(text); ok {
			t.Fatalf("it gives %v", release)
		}
	})
}

func TestTheReleaseOfABuild(t *testing.T) {
	for version, want := range map[string]string{
		"v1.30.3": "v1.30.3", "v1.30.3-dirty": "v1.30.3", "v1.30.3+k3s1": "v1.30.3",
		"v1.35.0-rc.1": "v1.35.0-rc.1", "v1.35.0-alpha.1.23+abcdef": "", "v0.0.0-master+$Format": "", "v1.9.0": "", "": "",
	} {
		if got, ok := ReleaseOf(version); ok != (want != "") || ok && got.String() != want {
			t.Errorf("%q gives %v, %v", version, got, ok)
		}
	}
}

func TestBothCondaClientsAreUnderstood(t *testing.T) {
	g := gomega.NewWithT(t)
	want := []Release{{1, 30, 3, ""}}
	g.Expect(parseCondaSearch([]byte(`{"kubernetes-server":[{"version":"1.30.3"}]}`))).To(gomega.Equal(want))
	g.Expect(parseCondaSearch([]byte(`{"result":{"pkgs":[{"version":"1.30.3"},{"version":"1.31.0rc1"}]}}`))).To(gomega.Equal(want))
	g.Expect(parseCondaSearch([]byte(`{"result":{"pkgs":[]}}`))).Error().To(gomega.HaveOccurred())
}

func TestAVendorsVersionMeansItsUpstreamRelease(t *testing.T) {
	g := gomega.NewWithT(t)
	for text, want := range map[string]string{
		"v1.33.4-eks-b9364f6": "v1.33.4", "1.33.4-gke.1080000": "v1.33.4", "v1.31.4+k3s1": "v1.31.4", "v1.32.1+vmware.1-fips": "v1.32.1", "v1.35.0-rc.1+rke2r1": "v1.35.0-rc.1",
	} {
		release, _ := ParseRelease(text)
		g.Expect(release.String()).To(gomega.Equal(want))
		g.Expect(VendorNote(text)).To(gomega.ContainSubstring("upstream release " + want))
		g.Expect(VendorNote(want)).To(gomega.BeEmpty())
	}
}

func TestTheNearestRelease(t *testing.T) {
	offered := exactReleases([]string{"v1.33.1", "v1.33.5", "v1.33.9", "v1.35.0-rc.2", "v1.35.0", "v1.36.0-alpha.2", "v1.36.0-alpha.10", "v1.33.4-linux-arm64"})
	for text, want := range map[string]string{
		"1.33.2": "v1.33.1", "1.33.3": "v1.33.5", "1.33.4": "v1.33.5", "1.33.99": "v1.33.9", "1.32.0": "v1.33.9", "1.35.1": "v1.35.0", "1.36": "v1.36.0-alpha.10",
	} {
		release, _ := ParseRelease(text)
		gomega.NewWithT(t).Expect(release.ByNearness(offered)[0].String()).To(gomega.Equal(want), text)
	}
}
