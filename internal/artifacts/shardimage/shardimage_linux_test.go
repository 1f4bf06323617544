package shardimage

import (
	"archive/tar"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

func TestAFleetImageHasTheExecutableWithItsLibraries(t *testing.T) {
	g, out := NewWithT(t), filepath.Join(t.TempDir(), "image.tar")
	const executable = "/bin/sh" // It is small, and on most systems dynamically linked.
	g.Expect(Build(t.Context(), Options{Rollcall: executable, FleetOnly: true, Tag: DefaultTag, Out: out})).To(Succeed())

	image, err := tarball.ImageFromPath(out, nil)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(image.ConfigFile()).To(HaveField("Config", And(
		HaveField("Entrypoint", ConsistOf("/usr/local/bin/rollcall")), HaveField("User", "65532:65532"))))
	flattened := mutate.Extract(image)
	defer flattened.Close()
	links := map[string]string{}
	entries := tar.NewReader(flattened)
	header, err := entries.Next()
	for ; err == nil; header, err = entries.Next() {
		links["/"+header.Name] = header.Linkname
	}
	g.Expect(err).To(MatchError(io.EOF))
	g.Expect(links).To(HaveKeyWithValue("/usr/local/bin/"+string(fleet.Role), "rollcall"))
	files, err := withLibraries(t.Context(), imagefile.Program("rollcall", executable))
	g.Expect(err).NotTo(HaveOccurred())
	for _, file := range files {
		g.Expect(links).To(HaveKeyWithValue("/"+file.Path, ""))
	}
}

func TestBadOptionsAreUsageErrors(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	notes, out := filepath.Join(dir, "notes"), filepath.Join(dir, "image.tar")
	g.Expect(os.WriteFile(notes, []byte("notes"), 0o755)).To(Succeed())
	for want, options := range map[string]Options{
		"--tag":            {Rollcall: "/bin/sh", Tag: "Two Words", Out: out},
		"--out":            {Rollcall: "/bin/sh", Tag: DefaultTag, Out: notes},
		"--rollcall":       {Rollcall: notes, Tag: DefaultTag, Out: out},
		"is not a release": {Rollcall: "/bin/sh", Tag: DefaultTag, Out: out, Releases: []string{"latest"}},
	} {
		g.Expect(Build(t.Context(), options)).To(And(Satisfy(usage.Is), MatchError(ContainSubstring(want))))
	}
	g.Expect(out).NotTo(BeAnExistingFile())
}
