package nodeimage

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

// podPrograms are those that get an image inside the node image.
var podPrograms = []string{pauseName, etcdName, kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler}

// expectedImages asks kubeadm which image it will name for each program. Given an exact release, it uses no network.
func expectedImages(ctx context.Context, kubeadm, version string) (map[string]name.Tag, error) {
	out, err := proc.Output(ctx, proc.Command{
		Name: "kubeadm", Path: kubeadm, Args: []string{"config", "images", "list", "--kubernetes-version", version},
	})
	if err != nil {
		return nil, err
	}
	return parseImageList(string(out))
}

func parseImageList(list string) (map[string]name.Tag, error) {
	names := map[string]name.Tag{}
	for line := range strings.FieldsSeq(list) {
		tag, err := name.NewTag(line, name.StrictValidation)
		if err != nil {
			return nil, fmt.Errorf("reading kubeadm's list of images: %w", err)
		}
		names[path.Base(tag.RepositoryStr())] = tag
	}
	for _, wanted := range podPrograms {
		if _, ok := names[wanted]; !ok {
			return nil, fmt.Errorf("kubeadm lists no image for %s", wanted)
		}
	}
	return names, nil
}

// podImages wraps each program in an image, and returns the archives as files of the node, for node-images to import.
func (p parts) podImages(ctx context.Context, work string) ([]imagefile.File, error) {
	binaries := map[string]string{
		pauseName: p.pause, etcdName: p.etcd,
		kubebin.APIServer: p.servers.APIServer, kubebin.ControllerManager: p.servers.ControllerManager, kubebin.Scheduler: p.servers.Scheduler,
	}
	base, err := loader(p.root)
	if err != nil {
		return nil, err
	}
	var archives []imagefile.File
	for _, each := range podPrograms {
		binary := imagefile.Program(each, binaries[each])
		layer, archive := filepath.Join(work, each+".layer"), filepath.Join(work, each+".tar")
		if err := imagefile.WriteLayer(ctx, layer, append([]imagefile.File{binary}, base...)); err != nil {
			return nil, err
		}
		config := v1.Config{Entrypoint: []string{"/" + binary.Path}, Env: []string{imagefile.SearchPath}}
		if err := imagefile.WriteImage(ctx, archive, p.names[each], config, layer); err != nil {
			return nil, err
		}
		folder := "control-plane"
		if each == pauseName {
			folder = "all"
		}
		archives = append(archives, imagefile.File{Path: path.Join("kind/images", folder, each+".tar"), From: archive})
	}
	return archives, nil
}
