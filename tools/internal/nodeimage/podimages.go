package nodeimage

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/rollcall/rollcall/internal/artifacts/imagefile"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/proc"
)

// podPrograms lists the programs whose container images are preloaded in the node image.
var podPrograms = []string{pauseName, etcdName, kubebin.APIServer, kubebin.ControllerManager, kubebin.Scheduler}

// expectedImages asks kubeadm for the image name of every program. Given an exact release, it uses no network.
func expectedImages(ctx context.Context, kubeadm, version string) (map[string]string, error) {
	args := []string{"config", "images", "list", "--kubernetes-version", version}
	out, err := proc.Output(ctx, proc.Command{Name: "kubeadm", Path: kubeadm, Args: args})
	if err != nil {
		return nil, err
	}
	return parseImageList(string(out))
}

func parseImageList(list string) (map[string]string, error) {
	names := map[string]string{}
	for line := range strings.FieldsSeq(list) {
		tag, err := name.NewTag(line, name.StrictValidation)
		if err != nil {
			return nil, fmt.Errorf("reading kubeadm's list of images: %w", err)
		}
		names[path.Base(tag.RepositoryStr())] = line
	}
	for _, wanted := range podPrograms {
		if _, ok := names[wanted]; !ok {
			return nil, fmt.Errorf("kubeadm lists no image for %s", wanted)
		}
	}
	return names, nil
}

// podImages builds an image for each of podPrograms, and returns them as files of the node, which the node-images script imports at boot.
func (in inputs) podImages(ctx context.Context, work string) ([]imagefile.File, error) {
	base, err := dynamicLoader(in.root)
	if err != nil {
		return nil, err
	}
	var archives []imagefile.File
	for _, program := range podPrograms {
		binary := imagefile.Program(program, in.binaries[program])
		layer, archive := filepath.Join(work, program+".layer"), filepath.Join(work, program+".tar")
		if err := imagefile.WriteLayer(ctx, layer, append([]imagefile.File{binary}, base...)); err != nil {
			return nil, err
		}
		config := v1.Config{Entrypoint: []string{"/" + binary.Path}, Env: []string{imagefile.SearchPath}}
		if err := imagefile.WriteImage(ctx, archive, in.images[program], config, layer); err != nil {
			return nil, err
		}
		folder := "control-plane"
		if program == pauseName {
			folder = "all"
		}
		archives = append(archives, imagefile.File{Path: path.Join("kind/images", folder, program+".tar"), From: archive})
	}
	return archives, nil
}

// dynamicLoader extracts the dynamic loader from the root filesystem's tar file, and returns it at the paths where
// executables expect it. conda-forge's servers use no library, but from 1.33 on they name a loader. Its path can't be
// read from them: their section tables are malformed, and debug/elf rejects them.
func dynamicLoader(root string) ([]imagefile.File, error) {
	source, err := os.Open(root)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	for archive := tar.NewReader(source); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil, errors.New("the root filesystem has no dynamic loader")
		} else if err != nil {
			return nil, err
		}
		folder, base := path.Split(header.Name)
		if header.Typeflag == tar.TypeReg && strings.HasSuffix(folder, "-linux-gnu/") && strings.HasPrefix(base, "ld-linux-") {
			content, err := io.ReadAll(archive)
			return []imagefile.File{{Path: "lib/" + base, Executable: true, Text: string(content)}, {Path: "lib64", Link: "lib"}}, err
		}
	}
}
