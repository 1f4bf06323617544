// Package kind runs a cluster of containers on Docker or podman, with real kubelets.
package kind

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/kind/pkg/cluster/nodes"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/cluster/kind/agent"
	"github.com/rollcall/rollcall/internal/cluster/kind/kindrun"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// Options configures Start. The zero value starts the default release with four workers.
type Options struct {
	// NodeImage defaults to the kindest/node image of the release in Kubernetes, or of the nearest patch that has one.
	NodeImage string
	// Kubernetes is a release such as v1.34.3.
	Kubernetes string
	// Workers is how many nodes run pods, besides the control plane's.
	Workers int
	// StockControllers keeps the DaemonSet controller, pod GC, taint eviction and node lifecycle, which are otherwise off.
	StockControllers bool
	// Args are added to the arguments of the control plane's components. The kubelets get the scheduler's feature gates.
	Args kubebin.Args
	// LogDir receives kind's log and the nodes' logs. By default they are removed with the cluster.
	LogDir string
	// Progress, if set, shows how far the start has come.
	Progress io.Writer
}

// Cluster is a cluster of containers on Docker or podman, with real kubelets. Its nodes have the image that specs
// run. Pods reach the nodes' network, but there are no Services, no DNS and no route between nodes' pods.
type Cluster struct {
	config       kindrun.Config
	dir          *tempdir.Dir
	logDir       string
	version      string
	controlPlane nodes.Node
	client       kubernetes.Interface
	workers      []string
	notes        []string
	lifetime     context.Context
	cancel       context.CancelCauseFunc
}

// configFile tells Clean which cluster a folder belongs to. It exists from before the first container until the last is deleted.
const configFile = "kind-cluster.json"

// ContainerRuntime returns the name of the container runtime that Start would use, or an error if none works.
func ContainerRuntime(ctx context.Context) (string, error) {
	runtime, err := kindrun.FindRuntime(ctx)
	return string(runtime), err
}

// Start creates a cluster, and returns once every node is Ready. ctx bounds only the start, which leaves nothing behind
// if it fails. Start never touches the user's kubeconfig.
func Start(ctx context.Context, options Options) (_ *Cluster, err error) {
	runtime, err := kindrun.FindRuntime(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	image, note, err := runtime.NodeImage(ctx, options.NodeImage, cmp.Or(options.Kubernetes, kubebin.Default.String()), options.Progress)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	k := &Cluster{}
	if note != "" {
		k.notes = []string{note}
		progress.Note(options.Progress, "%s", note)
	}
	if k.dir, err = tempdir.New(os.TempDir()); err != nil {
		return nil, fmt.Errorf("making the cluster's folder: %w", err)
	}
	k.logDir = cmp.Or(options.LogDir, k.dir.Path)
	k.config = kindrun.Config{
		Runtime: runtime, Name: "rollcall-" + strings.ToLower(rand.Text()[:5]), Image: image, Workers: cmp.Or(options.Workers, 4),
		StockControllers: options.StockControllers, Args: options.Args, Kubeconfig: filepath.Join(k.dir.Path, "admin.kubeconfig"),
	}
	k.lifetime, k.cancel = context.WithCancelCause(context.Background())
	task := progress.Begin(options.Progress, "Starting the kind cluster %s from %s, with %s", k.config.Name, image, spelling.Plural(k.config.Workers, "worker"))
	defer func() { task.End(err) }()
	if err := k.create(ctx, task); err != nil {
		task.SetDetail("removing it again")
		return nil, errors.Join(cmp.Or(context.Cause(ctx), err), k.remove())
	}
	return k, nil
}

func (k *Cluster) create(ctx context.Context, task *progress.Task) error {
	task.SetDetail("building the test agent")
	compiled, err := agent.Compile(ctx, k.dir.Path)
	if err != nil {
		return err
	}
	if err := kindrun.Create(ctx, k.config, filepath.Join(k.dir.Path, configFile), filepath.Join(k.logDir, "kind.log"), task); err != nil {
		return err
	}
	return k.setUpNodes(ctx, task, compiled)
}

// Name returns kind's name for the cluster.
func (k *Cluster) Name() string { return k.config.Name }

// NodeImage returns the image that the nodes run.
func (k *Cluster) NodeImage() string { return k.config.Image }

// Notes says how the cluster differs from the one that was asked for.
func (k *Cluster) Notes() []string { return k.notes }

// Version returns the API server's version.
func (k *Cluster) Version() string { return k.version }

// Workers returns the names of the nodes that run pods.
func (k *Cluster) Workers() []string { return k.workers }

// Kubeconfig returns the path of an administrator's kubeconfig. Stop removes the file.
func (k *Cluster) Kubeconfig() string { return k.config.Kubeconfig }

// APIServerCPU returns the API server's CPU time so far. It reads the server's own metrics, since the process may be in a virtual machine.
func (k *Cluster) APIServerCPU(ctx context.Context) (time.Duration, error) {
	text, err := k.client.Discovery().RESTClient().Get().AbsPath("/metrics").SetHeader("Accept", "text/plain").DoRaw(ctx)
	if err != nil {
		return 0, fmt.Errorf("reading the API server's metrics: %w", err)
	}
	_, value, _ := bytes.Cut(text, []byte("\nprocess_cpu_seconds_total "))
	var seconds float64
	if _, err := fmt.Fscan(bytes.NewReader(value), &seconds); err != nil {
		return 0, fmt.Errorf("reading the API server's CPU time: %w", err)
	}
	return time.Duration(seconds * float64(time.Second)), nil
}

// Done returns a channel that is closed when a node's container has stopped, or Stop or Keep was called.
func (k *Cluster) Done() <-chan struct{} { return k.lifetime.Done() }

// Err returns nil until Done is closed, and then the reason why the cluster ended.
func (k *Cluster) Err() error { return context.Cause(k.lifetime) }

// Stop saves the nodes' logs and removes the cluster.
func (k *Cluster) Stop() error {
	k.cancel(controlplane.ErrStopped)
	k.saveLogs()
	return k.remove()
}

// Keep saves the nodes' logs, and leaves the cluster and its kubeconfig in place until rollcall clean removes them.
func (k *Cluster) Keep() error {
	k.cancel(controlplane.ErrStopped)
	k.saveLogs()
	return k.dir.Abandon()
}

// remove deletes the containers and the folder. It keeps the folder if the containers remain, so that Clean can find them.
func (k *Cluster) remove() error {
	k.cancel(controlplane.ErrStopped)
	if err := k.config.Runtime.Delete(k.config.Name); err != nil {
		return errors.Join(fmt.Errorf("%w; try rollcall clean", err), k.dir.Abandon())
	}
	return k.dir.Remove()
}

// Clean removes the clusters and temporary folders of runs that were killed or that kept their cluster, and returns a
// description of each. It leaves live runs alone.
func Clean() (removed []string, err error) {
	dirs, err := tempdir.Abandoned(os.TempDir())
	for _, dir := range dirs {
		names, failure := cleanFolder(dir)
		removed = append(removed, names...)
		err = errors.Join(err, failure)
	}
	return removed, err
}

// cleanFolder removes a temporary folder and its cluster. If configFile is missing or incomplete, there is no cluster.
func cleanFolder(dir string) (removed []string, _ error) {
	text, err := os.ReadFile(filepath.Join(dir, configFile))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var config kindrun.Config
	if err := json.Unmarshal(text, &config); err == nil {
		if err := config.Runtime.Delete(config.Name); err != nil {
			return nil, err
		}
		removed = append(removed, "the kind cluster "+config.Name)
	}
	if err := os.RemoveAll(dir); err != nil {
		return removed, err
	}
	return append(removed, dir), nil
}

// killComponents runs inside the control plane's node. It finds the components by flags that only kubeadm's static pods
// have. The brackets keep the pattern from matching the shell itself.
const killComponents = `pids=$(pgrep -f -- '--etcd-[s]ervers|--authentication-[k]ubeconfig=/etc/kubernetes/') && kill -KILL $pids &&
for pid in $pids; do while [ -e /proc/$pid ]; do sleep 0.05; done; done`

// Restart kills the API server, the scheduler and the controller manager, and returns once the kubelet has started
// replacements that work.
func (k *Cluster) Restart(ctx context.Context) error {
	if err := k.controlPlane.CommandContext(ctx, "sh", "-c", killComponents).Run(); err != nil {
		return fmt.Errorf("killing the control plane's components: %w", err)
	}
	prober := controlplane.Prober{Client: k.client, Task: progress.Silent(), LogDir: k.logDir}
	if err := prober.AwaitAPIServer(ctx); err != nil {
		return err
	}
	return prober.AwaitControllers(ctx, controlplane.Config{})
}
