package kubebin

import (
	"context"
	"fmt"
	"strings"
)

// The names of the control plane binaries and the node binaries.
const (
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
	Scheduler         = "kube-scheduler"
	Kubelet           = "kubelet"
	Kubeadm           = "kubeadm"
	Kubectl           = "kubectl"
)

// bundle is a group of binaries that are fetched together and share a cache entry.
type bundle struct {
	// prefix is the start of the cache entry's name.
	prefix string
	// titleFormat names the bundle in messages. Its one verb takes the release.
	titleFormat   string
	names         []string
	condaPackages []string
	// extraRemedy is appended to the error when no source is reachable.
	extraRemedy string
}

var (
	serverNames  = []string{APIServer, ControllerManager, Scheduler}
	serverBundle = bundle{
		prefix:        "kubernetes-",
		titleFormat:   "Kubernetes %v",
		names:         serverNames,
		condaPackages: []string{condaPackage},
		extraRemedy:   ", or pass --binaries with a folder that holds " + strings.Join(serverNames, ", "),
	}
	nodeBundle = bundle{
		prefix:        "node-binaries-",
		titleFormat:   "the node binaries of Kubernetes %v",
		names:         []string{Kubelet, Kubeadm, Kubectl},
		condaPackages: []string{"kubernetes-node", "kubernetes-client"},
	}
)

func (b bundle) title(r Release) string { return fmt.Sprintf(b.titleFormat, r) }

// versionArgs has the arguments that print the version without contacting a cluster, for binaries that lack --version.
var versionArgs = map[string][]string{Kubeadm: {"version"}, Kubectl: {"version", "--client"}}

// FindNode returns the folder with the node binaries of a version, and fetches them into the cache first if needed.
func (f *Finder) FindNode(ctx context.Context, version string) (dir string, _ error) {
	want, ok := ReleaseOf(version)
	if !ok {
		return "", fmt.Errorf("no node binaries go with the version %q, which is not a release", version)
	}
	return f.cache.entry(nodeBundle, want), f.ensureCached(ctx, nodeBundle, want)
}
