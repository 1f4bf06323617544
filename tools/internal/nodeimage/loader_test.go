package nodeimage

import (
	"path/filepath"
	"testing"

	"github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
)

func layerOf(t *testing.T, files ...imagefile.File) string {
	path := filepath.Join(t.TempDir(), "layer")
	gomega.NewWithT(t).Expect(imagefile.WriteLayer(t.Context(), path, files)).To(gomega.Succeed())
	return path
}

func TestTheLoaderComesFromTheRootFilesystem(t *testing.T) {
	g := gomega.NewWithT(t)
	link := imagefile.File{Path: "usr/lib64/ld-linux-x86-64.so.2", Link: "elsewhere"}
	g.Expect(loader(layerOf(t, link))).Error().To(gomega.MatchError(gomega.ContainSubstring("no dynamic loader")))
	g.Expect(loader(layerOf(t, link, imagefile.File{Path: "usr/lib/x86_64-linux-gnu/ld-linux-x86-64.so.2", Text: "code"}))).
		To(gomega.ConsistOf(imagefile.File{Path: "lib/ld-linux-x86-64.so.2", Executable: true, Text: "code"}, imagefile.File{Path: "lib64", Link: "lib"}))
}
