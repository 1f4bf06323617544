package coordinator

import (
	"cmp"
	"io"
	"runtime"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// Options configures a run. suites.Options documents the fields.
type Options struct {
	Target             testenv.Target
	Out                string
	Focus, Skip, Shard string
	Specs              string
	Expect             map[string]string
	Strict, Slow       bool
	StopAt             func(results.Spec) bool
	Parallel           int
	Progress           io.Writer
	Debug, Attach      bool
	Pause              io.Reader
	// Finished, if set, is called with each spec's result as soon as it has one. It may be called from several goroutines.
	Finished func(results.Spec)
}

// validate rejects a flag that would have no effect, since whoever gave it expects one.
func (o Options) validate() error {
	if err := o.Target.Cluster.Validate(); err != nil {
		return err
	}
	switch {
	case o.Attach && (!o.Debug || !o.Target.Cluster.Can().Dedicated):
		return usage.Errorf("--attach goes with --debug, on a cluster that rollcall starts")
	case o.Attach && o.Target.Cover:
		return usage.Errorf("--cover needs rollcall to start the subject, so it takes no --attach")
	case o.Debug && o.StopAt != nil:
		return usage.Errorf("--debug keeps the cluster for a look at what failed, so it takes no --fail-fast")
	case o.Debug && o.Parallel > 1:
		return usage.Errorf("--debug runs one spec at a time, so it takes no --parallel")
	case o.Parallel < 0:
		return usage.Errorf("--parallel: %d is not a number of specs", o.Parallel)
	}
	return nil
}

// ampleQPS is a rate limit that doesn't slow specs that run side by side.
const ampleQPS = 200

// parallelFor returns how many specs run side by side, given the subject's rate limit, which all specs share. A limit of 0 is unknown.
func (o Options) parallelFor(qps int) int {
	if o.Debug {
		return 1
	}
	if qps < ampleQPS {
		return cmp.Or(o.Parallel, 4)
	}
	return o.mostActive()
}

// mostActive returns how many specs may be active at once, on all copies of the subject. A spec mostly waits, so there are several
// to a core. More than 16 would only queue up in the subject.
func (o Options) mostActive() int { return cmp.Or(o.Parallel, min(16, 5*runtime.GOMAXPROCS(0))) }
