// Package imagefile writes container images as archives, with no runtime and no registry.
package imagefile

import (
	"archive/tar"
	"context"
	"errors"
	"io"
	"os"
	"path"
	"runtime"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

// SearchPath is the PATH that an image's environment needs for Program.
const SearchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// stamp is the time of every file and image, so that the same parts give the same image.
var stamp = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// File is an entry of a layer. It is a symbolic link to Link, a copy of the machine's file From, or else Text.
// A path that ends in a slash is a folder.
type File struct {
	Path             string
	Executable       bool
	Link, From, Text string
}

// Program is an executable on SearchPath.
func Program(name, from string) File {
	return File{Path: "usr/local/bin/" + name, Executable: true, From: from}
}

// WriteLayer writes files, and the folders above them, as a tar file.
func WriteLayer(ctx context.Context, to string, files []File) error {
	return create(ctx, to, func(w io.Writer) error {
		archive, made := tar.NewWriter(w), map[string]bool{}
		for _, f := range files {
			folder := ""
			for part := range strings.SplitSeq(path.Dir(f.Path), "/") {
				folder += part + "/"
				if part == "." || made[folder] {
					continue
				}
				made[folder] = true
				if err := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeDir, Name: folder, Mode: 0o755, ModTime: stamp}); err != nil {
					return err
				}
			}
			if err := f.write(archive); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

func (f File) write(archive *tar.Writer) error {
	header := &tar.Header{Typeflag: tar.TypeReg, Name: f.Path, Mode: 0o644, ModTime: stamp, Size: int64(len(f.Text))}
	if f.Executable {
		header.Mode = 0o755
	}
	var content io.Reader = strings.NewReader(f.Text)
	switch {
	case strings.HasSuffix(f.Path, "/"):
		return nil // It was written as one of the folders above itself.
	case f.Link != "":
		header.Typeflag, header.Linkname, header.Mode = tar.TypeSymlink, f.Link, 0o777
	case f.From != "":
		source, err := os.Open(f.From)
		if err != nil {
			return err
		}
		defer source.Close()
		info, err := source.Stat()
		if err != nil {
			return err
		}
		content, header.Size = source, info.Size()
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err := io.Copy(archive, content)
	return err
}

// WriteImage writes an image made of tar files in the format of docker save, which podman and ctr read too.
func WriteImage(ctx context.Context, to string, tag name.Tag, config v1.Config, layers ...string) error {
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Created: v1.Time{Time: stamp}, Config: config, RootFS: v1.RootFS{Type: "layers"},
	})
	if err != nil {
		return err
	}
	for _, path := range layers {
		layer, err := openLayer(path)
		if err != nil {
			return err
		}
		if image, err = mutate.AppendLayers(image, layer); err != nil {
			return err
		}
	}
	return create(ctx, to, func(w io.Writer) error { return tarball.Write(tag, image, w) })
}

// plainLayer is a layer that is never compressed. The archive doesn't cross a network, and gzip would cost the
// build and each node's boot many seconds.
type plainLayer struct {
	path string
	hash v1.Hash
	size int64
}

func openLayer(path string) (plainLayer, error) {
	source, err := os.Open(path)
	if err != nil {
		return plainLayer{}, err
	}
	defer source.Close()
	hash, size, err := v1.SHA256(source)
	return plainLayer{path, hash, size}, err
}

func (l plainLayer) Digest() (v1.Hash, error)             { return l.hash, nil }
func (l plainLayer) DiffID() (v1.Hash, error)             { return l.hash, nil }
func (l plainLayer) Size() (int64, error)                 { return l.size, nil }
func (l plainLayer) Compressed() (io.ReadCloser, error)   { return os.Open(l.path) }
func (l plainLayer) Uncompressed() (io.ReadCloser, error) { return os.Open(l.path) }
func (l plainLayer) MediaType() (types.MediaType, error)  { return types.DockerUncompressedLayer, nil }

// create fills a new file through a writer that fails once ctx has ended. It leaves no half of one.
func create(ctx context.Context, path string, fill func(io.Writer) error) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	err = errors.Join(fill(writerFunc(func(p []byte) (int, error) {
		if ctx.Err() != nil {
			return 0, context.Cause(ctx)
		}
		return out.Write(p)
	})), out.Close())
	if info, statErr := os.Lstat(path); err != nil && statErr == nil && info.Mode().IsRegular() {
		return errors.Join(err, os.Remove(path))
	}
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
