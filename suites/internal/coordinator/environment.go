package coordinator

import (
	"context"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
)

// testbed is an environment that specs run in.
type testbed struct {
	*coordinator
	*testenv.Environment
	// namespaces counts the namespaces that specs were given.
	namespaces atomic.Int32
	kubelets   kubelets
	// reaction is how long the subject took to give the canary DaemonSet a pod.
	reaction time.Duration
	// second returns a testbed with a cluster and a subject of its own, which it starts on first use. If that fails, the
	// attempt has been aborted, and the result is nil.
	second func() *testbed
}

// onTestbed calls work on the main testbed, which it starts if there is none. If rollcall is suspended meanwhile, work's
// context ends, and work is called again on a new testbed.
func (c *coordinator) onTestbed(ctx context.Context, work func(*testbed, context.Context) error) error {
	return c.run.Try(ctx, c.setUp, func(ctx context.Context, _ *testenv.Attempt) error { return work(c.current, ctx) })
}

func (c *coordinator) setUp(ctx context.Context, attempt *testenv.Attempt) (err error) {
	if c.current, err = c.startTestbed(ctx, attempt, "", c.options.Progress); err != nil {
		return err
	}
	c.current.second = sync.OnceValue(func() *testbed {
		second, err := c.startTestbed(ctx, attempt, "second-cluster", nil)
		if err != nil {
			attempt.Abort(err)
			return nil
		}
		return second
	})
	return nil
}

// allowsSecondTestbed reports whether disruptive specs may get a cluster and a subject of their own. They then run while
// the other specs wait out their quiet periods, instead of afterwards.
func (c *coordinator) allowsSecondTestbed() bool {
	return c.target.Subject.Profile().SelfContained && c.options.Target.Cluster.Can().Disposable && c.parallel > 1
}

// startTestbed starts the cluster and the fleet, and the tap and the subject unless the cluster has its own controller.
func (c *coordinator) startTestbed(ctx context.Context, attempt *testenv.Attempt, subfolder string, out io.Writer) (*testbed, error) {
	options := testenv.EnvironmentOptions{Subfolder: subfolder, Progress: out}
	if c.specs == nil { // Generated specs use no real node.
		options.DefaultKubelets = 1
	}
	env, err := attempt.StartEnvironment(c.target, options)
	if err != nil {
		return nil, err
	}
	if c.options.Debug {
		kubectl := shellquote.Join("kubectl", "--kubeconfig", env.Cluster.Kubeconfig(), "get", "pods", "--all-namespaces")
		progress.Note(out, "look at the cluster with %s", kubectl)
	}
	if err := env.StartFleet(ctx, env.FleetOptions()); err != nil {
		return nil, err
	}
	b := &testbed{coordinator: c, Environment: env}
	if b.kubelets, err = snapshotKubelets(ctx, env.Client, env.Cluster.Kubelets()); err != nil {
		return nil, err
	}
	if env.Can.Dedicated {
		return b, b.startSubject(ctx, out)
	}
	task := progress.Begin(out, "Trying the cluster's DaemonSet controller")
	err = b.runCanary(ctx, task)
	task.End(err)
	return b, err
}

func (b *testbed) restartControlPlane(ctx context.Context) error {
	return b.WithFleetStopped(ctx, b.Cluster.Restart)
}
