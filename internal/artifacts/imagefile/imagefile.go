// Package imagefile writes container images as archives, with no runtime and no registry.
package imagefile

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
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

	"github.com/rollcall/rollcall/internal/sys/usage"
)

// SearchPath is the environment entry that puts the files from Program on an image's PATH.
const SearchPath = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// fixedTime is the timestamp of every file and image, which makes images reproducible.
var fixedTime = time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)

// File is an entry of a layer: a symbolic link to Link, a copy of the host's file From, or else a file that holds Text.
// A path that ends in a slash is a folder.
type File struct {
	Path             string
	Executable       bool
	Link, From, Text string
}

// Program returns an entry that installs the host's executable from on SearchPath, under the given name.
func Program(name, from string) File {
	return File{Path: "usr/local/bin/" + name, Executable: true, From: from}
}

// WriteLayer writes files and their parent folders to a tar file. Of several files with one path, it writes the first.
func WriteLayer(ctx context.Context, to string, files []File) error {
	return create(ctx, to, func(w io.Writer) error {
		archive := tar.NewWriter(w)
		written := map[string]bool{"./": true}
		for _, f := range files {
			if err := f.write(archive, written); err != nil {
				return err
			}
		}
		return archive.Close()
	})
}

// write adds the file to an archive, after its parent folders. It skips the paths that are in written, and adds the others to it.
func (f File) write(archive *tar.Writer, written map[string]bool) error {
	if written[f.Path] {
		return nil
	}
	written[f.Path] = true
	parent := File{Path: path.Dir(path.Clean(f.Path)) + "/"}
	if err := parent.write(archive, written); err != nil {
		return err
	}
	header := &tar.Header{Typeflag: tar.TypeReg, Name: f.Path, Mode: 0o644, ModTime: fixedTime, Size: int64(len(f.Text))}
	if f.Executable {
		header.Mode = 0o755
	}
	var content io.Reader = strings.NewReader(f.Text)
	switch {
	case strings.HasSuffix(f.Path, "/"):
		header.Typeflag, header.Mode = tar.TypeDir, 0o755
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

// WriteImage writes an image whose layers are tar files, in the format of docker save, which podman and ctr also read.
func WriteImage(ctx context.Context, to, imageName string, config v1.Config, layers ...string) error {
	tag, err := name.NewTag(imageName)
	if err != nil {
		return fmt.Errorf("naming the image: %w", err)
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: runtime.GOARCH, Created: v1.Time{Time: fixedTime}, Config: config, RootFS: v1.RootFS{Type: "layers"},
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

// uncompressedLayer is a layer that is never compressed. The archive doesn't cross a network, and gzip would cost the
// build and each node's boot many seconds.
type uncompressedLayer struct {
	path string
	hash v1.Hash
	size int64
}

func openLayer(path string) (uncompressedLayer, error) {
	source, err := os.Open(path)
	if err != nil {
		return uncompressedLayer{}, err
	}
	defer source.Close()
	hash, size, err := v1.SHA256(source)
	return uncompressedLayer{path, hash, size}, err
}

func (l uncompressedLayer) Digest() (v1.Hash, error)             { return l.hash, nil }
func (l uncompressedLayer) DiffID() (v1.Hash, error)             { return l.hash, nil }
func (l uncompressedLayer) Size() (int64, error)                 { return l.size, nil }
func (l uncompressedLayer) Compressed() (io.ReadCloser, error)   { return os.Open(l.path) }
func (l uncompressedLayer) Uncompressed() (io.ReadCloser, error) { return os.Open(l.path) }
func (l uncompressedLayer) MediaType() (types.MediaType, error) {
	return types.DockerUncompressedLayer, nil
}

// create calls fill to write a new file, and removes the partial file after an error. Writes fail once ctx is done.
func create(ctx context.Context, path string, fill func(io.Writer) error) error {
	out, err := os.Create(path)
	if err != nil {
		return err
	}
	stop := context.AfterFunc(ctx, func() { out.Close() })
	defer stop()
	err = errors.Join(fill(out), out.Close())
	err = cmp.Or(context.Cause(ctx), err)
	if info, statErr := os.Lstat(path); err != nil && statErr == nil && info.Mode().IsRegular() {
		return errors.Join(err, os.Remove(path))
	}
	return err
}

// CheckReplaceable returns a usage error if path is a regular file that is neither empty nor an image from WriteImage.
func CheckReplaceable(path string) error {
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Size() > 0 && !isOwnImage(path) {
		return usage.Errorf("--out: %s is in the way, and rollcall replaces only images that it wrote: move it, or name another file", path)
	}
	return nil
}

func isOwnImage(path string) bool {
	image, err := tarball.ImageFromPath(path, nil)
	if err != nil {
		return false
	}
	config, err := image.ConfigFile()
	return err == nil && config.Created.Equal(fixedTime)
}
