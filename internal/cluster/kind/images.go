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

// ControlPlane returns the name of the node that runs the control plane.
func (k *Cluster) ControlPlane() string { return k.controlPlane.String() }

// HostAddress returns this machine's address on the nodes' network. It fails if the runtime is rootless or in a virtual machine.
func (k *Cluster) HostAddress() (string, error) {
	node, _, err := k.controlPlane.IP()
	if err != nil {
		return "", err
	}
	addresses, err := net.InterfaceAddrs()
	for _, address := range addresses {
		if network, ok := address.(*net.IPNet); ok && network.Contains(net.ParseIP(node)) {
			return network.IP.String(), nil
		}
	}
	unreachable := errors.New("kind's nodes can't reach this machine, as this subject needs: use Docker or podman as root on Linux")
	return "", errors.Join(unreachable, err)
}

// LoadImage copies an image from the container runtime, which pulls it if needed, to the control plane's node,
// and names it nameOnNode there. It returns the image's ID.
func (k *Cluster) LoadImage(ctx context.Context, image, nameOnNode string) (id string, _ error) {
	saved, renamed := filepath.Join(k.dir.Path, "saved.tar"), filepath.Join(k.dir.Path, "renamed.tar")
	if err := k.config.Runtime.Save(ctx, image, saved); err != nil {
		return "", err
	}
	// Runtimes expand a short name in different ways, so the image is renamed to make its name on the node predictable.
	tag, err := name.NewTag(nameOnNode)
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
	err = loadArchive(k.controlPlane, renamed)
	return digest.Hex, errors.Join(err, os.Remove(saved), os.Remove(renamed))
}

// LoadArchive loads the images of an archive in the format of docker save into every node.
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
