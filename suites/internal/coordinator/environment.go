package coordinator

import (
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kballard/go-shellquote"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// secondTestbedMemory is about how many bytes a second cluster takes.
const secondTestbedMemory = 1 << 30

// testbed is an environment that specs run in.
type testbed struct {
	*coordinator
	*testenv.Environment
	// namespaces counts the namespaces that specs were given.
	namespaces atomic.Int32
	kubelets   kubelets
	copies     copies
	workers    *workerPool
	// reaction is how long the running subject took to give the canary DaemonSet a pod, and startUp how long the whole canary took.
	reaction, startUp time.Duration
	// pollingPeriod is as the profile states it, or as the first canary has measured it. It is nil until then.
	pollingPeriod atomic.Pointer[time.Duration]
	// shift is the main copy's current one. restarts counts the shifts that have ended.
	shift    *shift
	restarts int
	doubtful doubtful
	// isMain is false for the testbed that second returns.
	isMain bool
	// second returns a testbed with a cluster and a subject of its own, which it starts on first use. If that fails, the
	// attempt has been aborted, and the result is nil.
	second func() *testbed
	// restartsOnSecond is true if the specs that restart the API server run there, beside the others.
	restartsOnSecond bool
}

// onTestbed calls work on the main testbed, which it starts if there is none. If rollcall is suspended meanwhile, work's
// context ends, and work is called again on a new testbed.
func (c *coordinator) onTestbed(ctx context.Context, work func(*testbed, context.Context) error) error {
	return c.run.Try(ctx, c.setUp, func(ctx context.Context, _ *testenv.Attempt) error { return work(c.current, ctx) })
}

func (c *coordinator) setUp(ctx context.Context, attempt *testenv.Attempt) (err error) {
	second := sync.OnceValue(func() *testbed {
		second, err := c.startTestbed(ctx, attempt, "second-cluster", nil)
		if err != nil {
			attempt.Abort(err)
			return nil
		}
		return second
	})
	var starting sync.WaitGroup
	defer starting.Wait()
	restartsOnSecond := c.restartsDeserveSecondTestbed(ctx)
	if restartsOnSecond { // A control plane that starts keeps only one core busy.
		starting.Go(func() { second() })
	}
	if c.current, err = c.startTestbed(ctx, attempt, "", c.options.Progress); err != nil {
		attempt.Abort(err) // This ends the start of the second testbed too.
		return err
	}
	c.current.second, c.current.restartsOnSecond = second, restartsOnSecond
	return nil
}

// restartsDeserveSecondTestbed reports whether a spec restarts the API server, and enough others could run meanwhile.
func (c *coordinator) restartsDeserveSecondTestbed(ctx context.Context) bool {
	const others = 20
	specs := c.unfinished()
	free, known := about.FreeMemory(ctx)
	return c.allowsSecondTestbed() && len(specs) > others &&
		slices.ContainsFunc(specs, func(p planned) bool { return p.RestartsAPIServer }) &&
		(!known || free > about.MemoryNeeded+secondTestbedMemory)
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
	b := &testbed{coordinator: c, Environment: env, isMain: subfolder == "", workers: &workerPool{log: env.LogFile("workers")}}
	b.beginShift(ctx)
	if stated := c.target.Subject.Profile().PollingPeriod(); stated > 0 {
		b.setPollingPeriod(stated)
	}
	env.Defer(func() error {
		b.workers.stopIdle()
		return nil
	})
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

func (b *testbed) setPollingPeriod(period time.Duration) {
	b.pollingPeriod.Store(&period)
	if b.isMain && period > 0 {
		if err := b.run.Update(func(r *results.Report) { r.Settings.PollSeconds = period.Round(time.Millisecond).Seconds() }); err != nil {
			b.Attempt.Abort(err)
		}
	}
}

func (b *testbed) restartControlPlane(ctx context.Context) error {
	return b.WithFleetStopped(ctx, b.Cluster.Restart)
}

// kubelets is the real nodes as they were before any spec borrowed them, by name. The coordinator restores them, so that
// a worker which dies can't leave a label or taint for the next spec.
type kubelets map[string]*corev1.Node

func snapshotKubelets(ctx context.Context, client kubernetes.Interface, names []string) (kubelets, error) {
	snapshot := kubelets{}
	for _, name := range names {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		snapshot[name] = node
	}
	return snapshot, nil
}

func (k kubelets) restore(ctx context.Context, client kubernetes.Interface, names []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, name := range names {
		// The kubelet writes the node too.
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				node.Labels, node.Spec = k[name].Labels, k[name].Spec
				_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("restoring the node %s: %w", name, err)
		}
	}
	return nil
}
