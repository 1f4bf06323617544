package imagefile

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/onsi/gomega"
)

func layerOf(t *testing.T, files ...File) string {
	path := filepath.Join(t.TempDir(), "layer")
	gomega.NewWithT(t).Expect(WriteLayer(t.Context(), path, files)).To(gomega.Succeed())
	return path
}

// unpack reads an image back: for each path, its mode and then its link or content.
func unpack(t *testing.T, archive string, tag name.Tag) map[string]string {
	g := gomega.NewWithT(t)
	image, err := tarball.ImageFromPath(archive, &tag)
	g.Expect(err).NotTo(gomega.HaveOccurred())
	flat := mutate.Extract(image)
	defer flat.Close()
	found := map[string]string{}
	for entries := tar.NewReader(flat); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		g.Expect(err).NotTo(gomega.HaveOccurred())
		content, err := io.ReadAll(entries)
		g.Expect(err).NotTo(gomega.HaveOccurred())
		found[filepath.Clean(header.Name)] = header.FileInfo().Mode().String() + " " + header.Linkname + string(content)
	}
}

func TestAnImageHoldsItsFilesUnderItsName(t *testing.T) {
	g, dir := gomega.NewWithT(t), t.TempDir()
	source, archive := filepath.Join(dir, "source"), filepath.Join(dir, "image.tar")
	g.Expect(os.WriteFile(source, []byte("code"), 0o600)).To(gomega.Succeed())
	tag, err := name.NewTag("localhost/a/b:c")
	g.Expect(err).NotTo(gomega.HaveOccurred())
	g.Expect(WriteImage(t.Context(), archive, tag.String(), v1.Config{},
		layerOf(t, File{Path: "a/text", Text: "old"}, File{Path: "a/empty/"}),
		layerOf(t, File{Path: "a/text", Text: "new"}, File{Path: "a/link", Link: "text"}, File{Path: "run", Executable: true, From: source}),
	)).To(gomega.Succeed())
	g.Expect(unpack(t, archive, tag)).To(gomega.Equal(map[string]string{
		"a": "drwxr-xr-x ", "a/empty": "drwxr-xr-x ", "a/text": "-rw-r--r-- new", "a/link": "Lrwxrwxrwx text", "run": "-rwxr-xr-x code",
	}))
}

func TestWritingStopsWhenInterrupted(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := WriteLayer(ctx, filepath.Join(t.TempDir(), "layer"), []File{{Path: "a"}})
	gomega.NewWithT(t).Expect(err).To(gomega.MatchError(context.Canceled))
}
