package kubebin

import (
	"strings"
	"testing"

	"github.com/onsi/gomega"
	"pgregory.net/rapid"
)

func TestAPrintedReleaseParsesBack(t *testing.T) {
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

func TestTheOutputOfCondaAndMambaIsParsed(t *testing.T) {
	g := gomega.NewWithT(t)
	want := []Release{{1, 30, 3, ""}}
	g.Expect(parseCondaSearch([]byte(`{"kubernetes-server":[{"version":"1.30.3"}]}`))).To(gomega.Equal(want))
	g.Expect(parseCondaSearch([]byte(`{"result":{"pkgs":[{"version":"1.30.3"},{"version":"1.31.0rc1"}]}}`))).To(gomega.Equal(want))
	g.Expect(parseCondaSearch([]byte(`{"result":{"pkgs":[]}}`))).Error().To(gomega.HaveOccurred())
}

func TestAVendorsVersionMeansItsUpstreamRelease(t *testing.T) {
	g := gomega.NewWithT(t)
	for text, want := range map[string]string{
		"v1.33.4-eks-b9364f6": "v1.33.4", "1.33.4-gke.1080000": "v1.33.4", "v1.31.4+k3s1": "v1.31.4", "v1.32.1+vmware.1-fips": "v1.32.1",
		"v1.35.0-rc.1+rke2r1": "v1.35.0-rc.1",
	} {
		release, _ := ParseRelease(text)
		g.Expect(release.String()).To(gomega.Equal(want))
		g.Expect(VendorNote(text)).To(gomega.ContainSubstring("upstream release " + want))
		g.Expect(VendorNote(want)).To(gomega.BeEmpty())
	}
}

func TestTheNearestRelease(t *testing.T) {
	listed := exactReleases([]string{"v1.33.1", "v1.33.5", "v1.33.9", "v1.35.0-rc.2", "v1.35.0", "v1.36.0-alpha.2", "v1.36.0-alpha.10",
		"v1.33.4-linux-arm64"})
	for text, want := range map[string]string{
		"1.33.2": "v1.33.1", "1.33.3": "v1.33.5", "1.33.4": "v1.33.5", "1.33.99": "v1.33.9", "1.32.0": "v1.33.9", "1.35.1": "v1.35.0",
		"1.36": "v1.36.0-alpha.10",
	} {
		release, _ := ParseRelease(text)
		gomega.NewWithT(t).Expect(release.SortByDistance(listed)[0].String()).To(gomega.Equal(want), text)
	}
}

func TestParseRelease(t *testing.T) {
	for text, want := range map[string]Release{
		"1.30.3": {1, 30, 3, ""}, "v1.30": {1, 30, AnyPatch, ""}, "1.35.0-beta.0": {1, 35, 0, "-beta.0"},
		"": {}, "1": {}, "latest": {}, "1.30.": {}, "1.30-rc.1": {}, "1.35.0-rc1": {}, "1.30.3.yaml": {},
	} {
		if got, ok := ParseRelease(text); got != want || ok != (want != Release{}) {
			t.Errorf("%q gives %v, %v", text, got, ok)
		}
	}
}

func TestASeriesCoversItsFinalReleases(t *testing.T) {
	series := Release{1, 30, AnyPatch, ""}
	for release, want := range map[Release]bool{{1, 30, 3, ""}: true, {1, 31, 3, ""}: false, {1, 30, 0, "-rc.1"}: false} {
		if series.Covers(release) != want || !release.Covers(release) {
			t.Errorf("%v: want %v", release, want)
		}
	}
}

func TestVersionSkew(t *testing.T) {
	for _, c := range []struct {
		name, subject, server string
		newer                 bool
		warning               string
	}{
		{ControllerManager, "v1.34.3", "v1.34.0", true, "^$"},
		{ControllerManager, "v1.33.0", "v1.34.3", false, "^$"},
		{ControllerManager, "v1.32.0", "v1.34.3", false, "doesn't support"},
		{ControllerManager, "v1.35.0", "v1.34.3", true, "doesn't support"},
		{ControllerManager, "v0.0.0-master+abc", "v1.34.3", false, "is unknown"},
		{ControllerManager, "", "v1.34.3", false, "^$"},
		{ControllerManager, "v1.34.3", "", true, "^$"},
		{"kruise", "v1.8.0", "v1.34.3", false, "^$"},
	} {
		g := gomega.NewWithT(t)
		g.Expect(SkewWarning(c.name, c.subject, c.server)).To(gomega.MatchRegexp(c.warning), "%+v", c)
		g.Expect(IsNewer(c.subject, c.server)).To(gomega.Equal(c.newer), "%+v", c)
	}
}
