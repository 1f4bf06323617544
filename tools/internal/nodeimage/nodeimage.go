// Package nodeimage builds a kind node image without a container registry: from Debian's packages, the Kubernetes
// binaries of a release, and etcd's Go module.
package nodeimage

import (
	"context"
	"errors"
	"fmt"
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

// Repository is the image's name unless another is given. Its tag is the release.
const Repository = "localhost/rollcall/node"

// Options say which image to build.
type Options struct {
	// Kubernetes is a release such as 1.34.3, or a series such as 1.34.
	Kubernetes string
	// Out is the archive to write. It appears whole or not at all.
	Out string
	// Tag may be "".
	Tag string
	// Progress may be nil.
	Progress io.Writer
}

// parts is the paths of what an image is made of.
type parts struct {
	servers           kubebin.Set
	node              kubebin.NodeSet
	root, etcd, pause string
	// names has the image that kubeadm expects for each program.
	names map[string]name.Tag
}

// Build writes an archive for podman load or docker load, and returns the image's name.
func Build(ctx context.Context, o Options) (tag string, err error) {
	release, err := o.check()
	if err != nil {
		return "", err
	}
	if runtime.GOOS != "linux" {
		return "", errors.New("a node image can be built on Linux only: build it there and copy the archive")
	}
	// The work folder lies beside the archive, so that a rename can deliver it.
	work, err := tempdir.New(filepath.Dir(o.Out))
	if err != nil {
		return "", usage.Errorf("--out: can't write to %s: %w", filepath.Dir(o.Out), err)
	}
	defer func() { err = errors.Join(err, work.Remove()) }()
	p, err := gather(ctx, release, o.Progress)
	if err != nil {
		return "", err
	}
	tag = o.Tag
	if tag == "" {
		tag = Repository + ":" + p.servers.Version
	}
	step := progress.Begin(o.Progress, "Writing %s", o.Out)
	defer func() { step.End(err) }()
	archive := filepath.Join(work.Path, "node.tar")
	if err := p.assemble(ctx, work.Path, tag, archive); err != nil {
		return "", err
	}
	return tag, os.Rename(archive, o.Out)
}

func (o Options) check() (kubebin.Release, error) {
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
	return release, imagefile.CheckOut(o.Out)
}

func gather(ctx context.Context, release kubebin.Release, out io.Writer) (p parts, err error) {
	finder, err := kubebin.NewFinder(ctx, "", out)
	if err != nil {
		return p, err
	}
	cache := buildcache.Store{Cache: kubebin.UserCache(), Progress: out}
	// A missing tool is reported before minutes go into the other parts.
	if err := cache.CanMake(rootFilesystem(), etcdProgram(), pauseProgram()); err != nil {
		return p, err
	}
	if p.servers, err = finder.Find(ctx, release); err != nil {
		return p, err
	}
	if p.node, err = finder.FindNode(ctx, p.servers); err != nil {
		return p, err
	}
	if p.names, err = expectedImages(ctx, p.node.Kubeadm, p.servers.Version); err != nil {
		return p, err
	}
	if p.root, err = cache.Get(ctx, rootFilesystem()); err != nil {
		return p, err
	}
	if p.etcd, err = cache.Get(ctx, etcdProgram()); err != nil {
		return p, err
	}
	p.pause, err = cache.Get(ctx, pauseProgram())
	return p, err
}

// assemble stacks three layers, the one that changes least at the bottom: Debian, the binaries, the settings.
func (p parts) assemble(ctx context.Context, work, tag, archive string) error {
	binaries, err := p.podImages(ctx, work)
	if err != nil {
		return err
	}
	binaries = append(binaries,
		imagefile.Program(kubebin.Kubelet, p.node.Kubelet), imagefile.Program(kubebin.Kubeadm, p.node.Kubeadm), imagefile.Program(kubebin.Kubectl, p.node.Kubectl))
	settings, err := nodeFiles(p.servers.Version, p.names[pauseName].String())
	if err != nil {
		return err
	}
	layers := []string{p.root, filepath.Join(work, "binaries.layer"), filepath.Join(work, "settings.layer")}
	for i, files := range [][]imagefile.File{binaries, settings} {
		if err := imagefile.WriteLayer(ctx, layers[i+1], files); err != nil {
			return err
		}
	}
	named, err := name.NewTag(tag)
	if err != nil {
		return fmt.Errorf("naming the image: %w", err)
	}
	return imagefile.WriteImage(ctx, archive, named, v1.Config{
		Entrypoint: []string{"/usr/local/sbin/node-boot", "/sbin/init"},
		// systemd learns from the variable that it is in a container. kind overrides the value under podman.
		Env:        []string{imagefile.SearchPath, "container=docker"},
		StopSignal: "SIGRTMIN+3",
	}, layers...)
}
