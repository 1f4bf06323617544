package kind

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"
)

// ControlPlane names the node that runs the control plane.
func (k *Cluster) ControlPlane() string { return k.plane.String() }

// HostAddress is this machine's on the nodes' network. It has none where the runtime is rootless or in a virtual machine.
func (k *Cluster) HostAddress() (string, error) {
	node, _, err := k.plane.IP()
	if err != nil {
		return "", err
	}
	own, err := net.InterfaceAddrs()
	for _, address := range own {
		if network, ok := address.(*net.IPNet); ok && network.Contains(net.ParseIP(node)) {
			return network.IP.String(), nil
		}
	}
	return "", errors.Join(errors.New("kind's nodes can't reach this machine, as this subject needs: use Docker or podman as root on Linux"), err)
}

// LoadImage copies an image from the container runtime, which pulls it if need be, to the control plane's node.
// There it has the name as. It returns the image's ID.
func (k *Cluster) LoadImage(ctx context.Context, image, as string) (id string, _ error) {
	saved, renamed := filepath.Join(k.dir.Path, "saved.tar"), filepath.Join(k.dir.Path, "renamed.tar")
	if err := k.order.Runtime.Save(ctx, image, saved); err != nil {
		return "", err
	}
	// Runtimes complete a short name in different ways, so the node's name for it couldn't be told.
	tag, err := name.NewTag(as)
	if err != nil {
		return "", err
	}
	content, err := tarball.ImageFromPath(saved, nil)
	if err != nil {
		return "", err
	}
	digest, err := content.ConfigName()
	if err != nil {
		return "", err
	}
	if err := tarball.WriteToFile(renamed, tag, content); err != nil {
		return "", err
	}
	return digest.Hex, errors.Join(loadArchive(k.plane, renamed), os.Remove(saved), os.Remove(renamed))
}

// LoadArchive gives every node the images in a file that docker save could have written.
func (k *Cluster) LoadArchive(path string) error {
	all, err := k.nodes()
	for _, node := range all {
		err = errors.Join(err, loadArchive(node, path))
	}
	return err
}

func loadArchive(node nodes.Node, path string) error {
	archive, err := os.Open(path)
	if err != nil {
		return err
	}
	defer archive.Close()
	return nodeutils.LoadImageArchive(node, archive)
}
