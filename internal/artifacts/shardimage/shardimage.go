// Package shardimage packs rollcall and Kubernetes binaries into an image whose container can run rollcall on the
// local cluster, or simulate a shard of the fleet. It needs no base image, no container runtime and no registry.
package shardimage

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// DefaultTag is the image name that docs/shards-job.yaml uses.
const DefaultTag = "localhost/rollcall/shard:latest"

// Options configures Build.
type Options struct {
	// Rollcall is the path of a rollcall executable for Linux.
	Rollcall string
	// Releases lists the Kubernetes releases for the image's cache. If it is empty, the default release is used.
	Releases []string
	// FleetOnly leaves out all releases, since a shard of the fleet needs none.
	FleetOnly bool
	Tag, Out  string
	Progress  io.Writer
}

// Build writes the image as an archive for docker load, podman load or kind load image-archive.
func Build(ctx context.Context, options Options) (err error) {
	if _, err := name.NewTag(options.Tag); err != nil {
		return usage.Errorf("--tag: %w", err)
	}
	if err := imagefile.CheckReplaceable(options.Out); err != nil {
		return err
	}
	rollcall := imagefile.Program("rollcall", options.Rollcall)
	files, err := withLibraries(ctx, rollcall)
	if err != nil {
		return usage.Errorf("--rollcall: %w; make build writes bin/rollcall", err)
	}
	// Started through this link, rollcall runs as a shard of the fleet.
	files = append(files, imagefile.File{Path: path.Join(path.Dir(rollcall.Path), string(fleet.Role)), Link: path.Base(rollcall.Path)})
	if !options.FleetOnly {
		if files, err = appendReleases(ctx, files, options); err != nil {
			return err
		}
	}

	task := progress.Begin(options.Progress, "Writing %s to %s", options.Tag, options.Out)
	defer func() { task.End(err) }()
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, work.Remove()) }()
	layer := filepath.Join(work.Path, "layer")
	if err := imagefile.WriteLayer(ctx, layer, files); err != nil {
		return err
	}
	return imagefile.WriteImage(ctx, options.Out, options.Tag, v1.Config{
		Entrypoint: []string{"/" + rollcall.Path},
		User:       "65532:65532",
		// The image has no conda client, so a release that it lacks is an error and never a download.
		Env: []string{imagefile.SearchPath, "ROLLCALL_CACHE=/cache", "ROLLCALL_SOURCES=conda"},
	}, layer)
}

// appendReleases fetches the releases, and appends the files of their cache entries.
func appendReleases(ctx context.Context, files []imagefile.File, options Options) ([]imagefile.File, error) {
	sets, err := kubebin.FetchAll(ctx, options.Releases, options.Progress)
	if err != nil {
		return nil, err
	}
	for _, set := range sets {
		dir := filepath.Dir(set.APIServer)
		entries, err := os.ReadDir(dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			file := imagefile.File{Path: path.Join("cache", filepath.Base(dir), entry.Name()), From: filepath.Join(dir, entry.Name())}
			file.Executable = kubebin.CheckExecutable(file.From) == nil
			needed, err := withLibraries(ctx, file)
			if err != nil {
				return nil, err
			}
			files = append(files, needed...)
		}
	}
	return files, nil
}

var lddLibraryPath = regexp.MustCompile(`(?m)(/\S+) \(0x`)

// withLibraries returns a file and, if it is a dynamically linked executable, the host's loader and libraries.
func withLibraries(ctx context.Context, file imagefile.File) ([]imagefile.File, error) {
	files := []imagefile.File{file}
	if !file.Executable {
		return files, nil
	}
	binary, err := elf.Open(file.From)
	if err != nil {
		return nil, fmt.Errorf("%s is not a Linux executable: %w", file.From, err)
	}
	defer binary.Close() //nolint:errcheck // It was only read.
	at := slices.IndexFunc(binary.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
	if at < 0 {
		return files, nil
	}
	loader, err := io.ReadAll(io.LimitReader(binary.Progs[at].Open(), int64(binary.Progs[at].Filesz)-1))
	if err != nil {
		return nil, err
	}
	ldd, err := exec.LookPath("ldd")
	if err != nil {
		return nil, err
	}
	listing, err := proc.Output(ctx, proc.Command{Name: "ldd", Path: ldd, Args: []string{file.From}})
	libraries := lists.Map(lddLibraryPath.FindAllSubmatch(listing, -1), func(match [][]byte) string { return string(match[1]) })
	for _, library := range append([]string{string(loader)}, libraries...) {
		files = append(files, imagefile.File{Path: library[1:], From: library, Executable: true})
	}
	return files, err
}
