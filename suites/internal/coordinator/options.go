package coordinator

import (
	"cmp"
	"io"
	"runtime"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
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
	AllowDisturbance bool
}

func (o Options) place() testenv.Place {
	return testenv.Place{
		Cluster: o.Cluster, NodeImage: o.NodeImage, Kubelets: o.Kubelets, Keep: o.Keep,
		Kubeconfig: o.Kubeconfig, Context: o.Context, AllowForeignPods: o.AllowForeignPods, AllowDisturbance: o.AllowDisturbance,
	}
}

// check refuses a flag that would have no effect, since whoever gave it expects one.
func (o Options) check() error {
	switch err := o.place().Check(); {
	case err != nil:
		return err
	case o.Attach && (!o.Debug || o.Cluster == testenv.Existing):
		return usage.Errorf("--attach goes with --debug, on a cluster that rollcall starts")
	case o.Debug && o.Parallel > 1:
		return usage.Errorf("--debug runs one spec at a time, so it takes no --parallel")
	case o.Parallel < 0:
		return usage.Errorf("--parallel: %d is not a number of specs", o.Parallel)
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
