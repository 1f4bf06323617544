// Package nodeimage builds a kind node image with no registry, from Debian's packages, a Kubernetes release and etcd's Go module.
package nodeimage

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rollcall/rollcall/internal/artifacts/buildcache"
	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Repository is the default repository of the image. The default tag is the release.
const Repository = "localhost/rollcall/node"

// Options configures Build.
type Options struct {
	// Kubernetes is a release such as 1.34.3, or a series such as 1.34.
	Kubernetes string
	// Out is the archive to write. It is created atomically.
	Out string
	// Tag is the image's name, or "" for the default.
	Tag string
	// Progress may be nil.
	Progress io.Writer
}

// inputs holds what an image is built from.
type inputs struct {
	// version is the Kubernetes version, nodeDir the folder of its node binaries, and root Debian as a tar file.
	version, nodeDir, root string
	// binaries and images have, for each of podPrograms, its executable and the image name that kubeadm expects.
	binaries, images map[string]string
}

// Build writes an archive for podman load or docker load, and returns the image's name.
func Build(ctx context.Context, o Options) (tag string, err error) {
	release, err := o.validate()
	if err != nil {
		return "", err
	}
	if runtime.GOOS != "linux" {
		return "", errors.New("a node image can be built on Linux only: build it there and copy the archive")
	}
	// The work folder is next to the output file, so that the archive can be renamed into place.
	work, err := tempdir.New(filepath.Dir(o.Out))
	if err != nil {
		return "", usage.Errorf("--out: can't write to %s: %w", filepath.Dir(o.Out), err)
	}
	defer func() { err = errors.Join(err, work.Remove()) }()
	in, err := fetchInputs(ctx, release, o.Progress)
	if err != nil {
		return "", err
	}
	tag = cmp.Or(o.Tag, Repository+":"+in.version)
	task := progress.Begin(o.Progress, "Writing %s", o.Out)
	defer func() { task.End(err) }()
	archive := filepath.Join(work.Path, "node.tar")
	if err := in.assemble(ctx, work.Path, tag, archive); err != nil {
		return "", err
	}
	return tag, os.Rename(archive, o.Out)
}

func (o Options) validate() (kubebin.Release, error) {
	release, ok := kubebin.ParseRelease(o.Kubernetes)
	if !ok {
		return release, usage.Errorf("--kubernetes: %q is not a release such as %v", o.Kubernetes, kubebin.Default)
	}
	if o.Out == "" {
		return release, usage.Errorf("--out is needed: the archive to write, such as node.tar")
	}
	if info, err := os.Stat(o.Out); err == nil && !info.Mode().IsRegular() {
		return release, usage.Errorf("--out: %s is not a regular file", o.Out)
	}
	if _, err := name.NewTag(o.Tag); o.Tag != "" && err != nil {
		return release, usage.Errorf("--tag: %q is not an image name such as %s:%v", o.Tag, Repository, kubebin.Default)
	}
	return release, imagefile.CheckReplaceable(o.Out)
}

func fetchInputs(ctx context.Context, release kubebin.Release, out io.Writer) (in inputs, err error) {
	finder, err := kubebin.NewFinder(ctx, "", out)
	if err != nil {
		return in, err
	}
	cache := buildcache.Store{Cache: kubebin.UserCache(), Progress: out}
	// Report a missing tool before spending minutes on the other inputs.
	if err := cache.CheckTools(rootFilesystem(), etcdProgram, pauseProgram); err != nil {
		return in, err
	}
	servers, err := finder.Find(ctx, release)
	if err != nil {
		return in, err
	}
	in.version = servers.Version
	in.binaries = map[string]string{
		kubebin.APIServer: servers.APIServer, kubebin.ControllerManager: servers.ControllerManager, kubebin.Scheduler: servers.Scheduler,
	}
	if in.nodeDir, err = finder.FindNode(ctx, in.version); err != nil {
		return in, err
	}
	if in.images, err = expectedImages(ctx, filepath.Join(in.nodeDir, kubebin.Kubeadm), in.version); err != nil {
		return in, err
	}
	if in.root, err = cache.Get(ctx, rootFilesystem()); err != nil {
		return in, err
	}
	if in.binaries[etcdName], err = cache.Get(ctx, etcdProgram); err != nil {
		return in, err
	}
	in.binaries[pauseName], err = cache.Get(ctx, pauseProgram)
	return in, err
}

// assemble writes an image of three layers, starting with the one that changes least: Debian, the binaries, the settings.
func (in inputs) assemble(ctx context.Context, work, tag, archive string) error {
	binaries, err := in.podImages(ctx, work)
	if err != nil {
		return err
	}
	for _, program := range []string{kubebin.Kubelet, kubebin.Kubeadm, kubebin.Kubectl} {
		binaries = append(binaries, imagefile.Program(program, filepath.Join(in.nodeDir, program)))
	}
	settings, err := nodeFiles(in.version, in.images[pauseName])
	if err != nil {
		return err
	}
	layers := []string{in.root, filepath.Join(work, "binaries.layer"), filepath.Join(work, "settings.layer")}
	for i, files := range [][]imagefile.File{binaries, settings} {
		if err := imagefile.WriteLayer(ctx, layers[i+1], files); err != nil {
			return err
		}
	}
	return imagefile.WriteImage(ctx, archive, tag, v1.Config{
		Entrypoint: []string{"/usr/local/sbin/node-boot", "/sbin/init"},
		// systemd learns from the variable that it is in a container. kind overrides the value under podman.
		Env:        []string{imagefile.SearchPath, "container=docker"},
		StopSignal: "SIGRTMIN+3",
	}, layers...)
}
