// Package shardimage packs rollcall and Kubernetes binaries into an image whose container can do a run on the
// local cluster, or play a shard of the fleet. It needs no base image, no container runtime and no registry.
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
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// DefaultTag is the one that docs/shards-job.yaml names.
const DefaultTag = "localhost/rollcall/shard:latest"

// Order is an image to build.
type Order struct {
	// Rollcall is the path of a rollcall executable for Linux.
	Rollcall string
	// Releases go into the image's cache. With none, the default release does.
	Releases []string
	// FleetOnly leaves them all out.
	FleetOnly bool
	Tag, Out  string
	Progress  io.Writer
}

// Build writes an archive for docker load, podman load or kind load image-archive.
func Build(ctx context.Context, order Order) (err error) {
	tag, err := name.NewTag(order.Tag)
	if err != nil {
		return usage.Errorf("--tag: %w", err)
	}
	if err := imagefile.CheckOut(order.Out); err != nil {
		return err
	}
	rollcall := imagefile.Program("rollcall", order.Rollcall)
	files, err := withLibraries(ctx, nil, rollcall)
	if err != nil {
		return usage.Errorf("--rollcall: %w; make build writes bin/rollcall", err)
	}
	// Under this name it plays a shard of the fleet.
	files = append(files, imagefile.File{Path: path.Join(path.Dir(rollcall.Path), string(fleet.Role)), Link: path.Base(rollcall.Path)})
	var sets []kubebin.Set
	if !order.FleetOnly {
		if sets, err = kubebin.FetchAll(ctx, order.Releases, order.Progress); err != nil {
			return err
		}
	}
	for _, set := range sets {
		dir := filepath.Dir(set.APIServer)
		entries, err := os.ReadDir(dir)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			from := filepath.Join(dir, entry.Name())
			file := imagefile.File{Path: path.Join("cache", filepath.Base(dir), entry.Name()), From: from, Executable: kubebin.CheckExecutable(from) == nil}
			if files, err = withLibraries(ctx, files, file); err != nil {
				return err
			}
		}
	}

	step := progress.Begin(order.Progress, "Writing %s to %s", tag, order.Out)
	defer func() { step.End(err) }()
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, work.Remove()) }()
	layer := filepath.Join(work.Path, "layer")
	if err := imagefile.WriteLayer(ctx, layer, files); err != nil {
		return err
	}
	return imagefile.WriteImage(ctx, order.Out, tag, v1.Config{
		Entrypoint: []string{"/" + rollcall.Path},
		User:       "65532:65532",
		// The image has no conda client, so a release that it lacks is an error and never a download.
		Env: []string{imagefile.SearchPath, "ROLLCALL_CACHE=/cache", "ROLLCALL_SOURCES=conda"},
	}, layer)
}

var libraryPath = regexp.MustCompile(`(?m)(/\S+) \(0x`)

// withLibraries adds a file, and for an executable this machine's loader and libraries where it needs them.
func withLibraries(ctx context.Context, files []imagefile.File, file imagefile.File) ([]imagefile.File, error) {
	add := func(file imagefile.File) {
		if !slices.ContainsFunc(files, func(has imagefile.File) bool { return has.Path == file.Path }) {
			files = append(files, file)
		}
	}
	add(file)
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
	needed := []string{string(loader)}
	for _, match := range libraryPath.FindAllSubmatch(listing, -1) {
		needed = append(needed, string(match[1]))
	}
	for _, library := range needed {
		add(imagefile.File{Path: library[1:], From: library, Executable: true})
	}
	return files, err
}
