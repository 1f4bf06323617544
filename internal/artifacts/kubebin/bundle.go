package kubebin

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
)

// The names of a node's binaries.
const (
	Kubelet = "kubelet"
	Kubeadm = "kubeadm"
	Kubectl = "kubectl"
)

// kit is a group of binaries that are fetched together and share a cache entry.
type kit struct {
	// prefix begins the entry's name.
	prefix string
	// label is the kit's name for people, with a place for the release.
	label         string
	names         []string
	condaPackages []string
	// otherRemedy ends the message that no source is in reach.
	otherRemedy string
}

var (
	serverKit = kit{
		prefix:        "kubernetes-",
		label:         "Kubernetes %v",
		names:         names,
		condaPackages: []string{condaPackage},
		otherRemedy:   ", or pass --binaries with a folder that holds " + strings.Join(names, ", "),
	}
	nodeKit = kit{
		prefix:        "node-binaries-",
		label:         "the node binaries of Kubernetes %v",
		names:         []string{Kubelet, Kubeadm, Kubectl},
		condaPackages: []string{"kubernetes-node", "kubernetes-client"},
	}
)

func (k kit) title(r Release) string { return fmt.Sprintf(k.label, r) }

// versionArgs make a binary print its version without asking a cluster.
func versionArgs(name string) []string {
	switch name {
	case Kubeadm:
		return []string{"version"}
	case Kubectl:
		return []string{"version", "--client"}
	}
	return []string{"--version"}
}

// NodeSet is the paths of a node's binaries.
type NodeSet struct{ Kubelet, Kubeadm, Kubectl string }

// FindNode returns the node binaries that go with a control plane's, and gets them into the cache first if needed.
func (f *Finder) FindNode(ctx context.Context, servers Set) (NodeSet, error) {
	want, ok := ReleaseOf(servers.Version)
	if !ok {
		return NodeSet{}, fmt.Errorf("no node binaries go with the version %q, which is not a release", servers.Version)
	}
	if err := f.ensure(ctx, nodeKit, want); err != nil {
		return NodeSet{}, err
	}
	dir := f.cache.entry(nodeKit, want)
	return NodeSet{filepath.Join(dir, Kubelet), filepath.Join(dir, Kubeadm), filepath.Join(dir, Kubectl)}, nil
}
