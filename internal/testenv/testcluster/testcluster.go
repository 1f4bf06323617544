// Package testcluster gives rollcall's own tests a real API server.
package testcluster

import (
	"os"
	"testing"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

// SkipIfShort skips a test under -short. It is for tests that need a cluster, a download or a build.
func SkipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it needs more than -short allows")
	}
}

// Kubeconfig runs a local cluster of the default release until the test ends, and returns the path of its kubeconfig.
func Kubeconfig(t *testing.T) string {
	t.Helper()
	SkipIfShort(t)
	cluster, err := clusters.StartLocal(t.Context(), clusters.LocalOptions{Progress: os.Stderr})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := cluster.Stop(); err != nil {
			t.Error(err)
		}
	})
	return cluster.Kubeconfig()
}

// Start is Kubeconfig for a test that only needs a client.
func Start(t *testing.T) (*rest.Config, kubernetes.Interface) {
	t.Helper()
	config, client, err := credentials.Connect(Kubeconfig(t))
	if err != nil {
		t.Fatal(err)
	}
	return config, client
}
