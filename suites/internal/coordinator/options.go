package coordinator

import (
	"cmp"
	"io"
	"runtime"

	"github.com/rollcall/rollcall/internal/usage"
)

// Options is suites.Options, which documents it.
type Options struct {
	Controller string
	Cluster    string
	Kubernetes string
	Binaries   string
	Out        string
	Focus      string
	Skip       string
	Shard      string
	Expect     map[string]string
	Strict     bool
	Slow       bool
	Parallel   int
	Progress   io.Writer

	Debug  bool
	Attach bool
	Pause  io.Reader

	NodeImage        string
	Kubelets         int
	Keep             bool
	Kubeconfig       string
	Context          string
	AllowForeignPods bool
}

// The kinds of cluster.
const (
	localCluster    = "local"
	kindCluster     = "kind"
	existingCluster = "existing"
)

// check refuses a flag that would have no effect, since whoever gave it expects one.
func (o Options) check() error {
	if o.Cluster != localCluster && o.Cluster != kindCluster && o.Cluster != existingCluster {
		return usage.Errorf("--cluster: %q is not one of %s, %s and %s", o.Cluster, localCluster, kindCluster, existingCluster)
	}
	for _, flag := range []struct {
		name, only string
		given      bool
	}{
		{"--node-image", kindCluster, o.NodeImage != ""},
		{"--kubelets", kindCluster, o.Kubelets != 0},
		{"--keep", kindCluster, o.Keep},
		{"--kubeconfig", existingCluster, o.Kubeconfig != ""},
		{"--context", existingCluster, o.Context != ""},
		{"--allow-foreign-pods", existingCluster, o.AllowForeignPods},
	} {
		if flag.given && o.Cluster != flag.only {
			return usage.Errorf("%s goes with --cluster %s", flag.name, flag.only)
		}
	}
	switch {
	case o.Cluster == existingCluster && o.Controller+o.Kubernetes+o.Binaries != "":
		return usage.Errorf("--cluster existing judges the controller that runs there, so it takes no --controller, --kubernetes or --binaries")
	case o.Attach && (!o.Debug || o.Cluster == existingCluster):
		return usage.Errorf("--attach goes with --debug, on a cluster that rollcall starts")
	case o.Debug && o.Parallel > 1:
		return usage.Errorf("--debug runs one spec at a time, so it takes no --parallel")
	case o.Parallel < 0:
		return usage.Errorf("--parallel: %d is not a number of specs", o.Parallel)
	case o.Kubelets < 0 || o.Kubelets > 100:
		return usage.Errorf("--kubelets: %d is not from 1 to 100", o.Kubelets)
	}
	return nil
}

// ampleQPS is a rate limit that doesn't slow specs that run side by side.
const ampleQPS = 200

// parallel is given the rate limit of the subject's client, which all specs share. 0 means that it is unknown.
func (o Options) parallel(qps int) int {
	if o.Debug {
		return 1
	} else if qps < ampleQPS {
		return cmp.Or(o.Parallel, 4)
	}
	// A spec mostly waits, so there are several to a core. More than 16 would only queue up in the subject.
	return cmp.Or(o.Parallel, min(16, 5*runtime.GOMAXPROCS(0)))
}
