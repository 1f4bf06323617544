// Package kind runs a cluster of containers on Docker or podman, with real kubelets.
package kind

import (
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

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/kind/pkg/cluster/nodes"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/cluster/kind/agent"
	"github.com/rollcall/rollcall/internal/cluster/kind/kindrun"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
)

// Options configures Start. The zero value starts the default release with four workers.
type Options struct {
	// NodeImage defaults to kindest/node of the release in Kubernetes, such as v1.34.3, or of the nearest patch
	// that has one.
	NodeImage  string
	Kubernetes string
	// Workers is how many nodes run pods, besides the control plane's.
	Workers int
	// StockControllers keeps the DaemonSet controller, pod GC, taint eviction and node lifecycle, which are
	// otherwise off.
	StockControllers bool
	// LogDir gets kind's log and those of the nodes. By default they are removed with the cluster.
	LogDir string
	// Progress, if set, shows the steps.
	Progress io.Writer
}

// Cluster is a cluster of containers on Docker or podman, with real kubelets. Its nodes have the image that specs
// run. Pods reach the nodes' network, but there are no Services, no DNS and no route between nodes' pods.
type Cluster struct {
	order   kindrun.Order
	dir     *tempdir.Dir
	logDir  string
	version string
	plane   nodes.Node
	client  kubernetes.Interface
	workers []string
	notes   []string
	life    context.Context
	end     context.CancelCauseFunc
}

// orderFile is in the cluster's folder from before its first container until after its last.
const orderFile = "kind-cluster.json"

// ContainerRuntime names the one that Start would use, or says why there is none.
func ContainerRuntime(ctx context.Context) (string, error) {
	runtime, err := kindrun.FindRuntime(ctx)
	return string(runtime), err
}

// Start returns once every node is Ready. ctx bounds only the start, which leaves nothing behind if it fails.
// It never touches the user's kubeconfig.
func Start(ctx context.Context, options Options) (_ *Cluster, err error) {
	runtime, err := kindrun.FindRuntime(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	image, note, err := runtime.NodeImage(ctx, options.NodeImage, cmp.Or(options.Kubernetes, kubebin.Default.String()), options.Progress)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	var notes []string
	if note != "" {
		notes = []string{note}
		progress.Note(options.Progress, "%s", note)
	}
	dir, err := tempdir.New(os.TempDir())
	if err != nil {
		return nil, fmt.Errorf("making the cluster's folder: %w", err)
	}
	k := &Cluster{dir: dir, notes: notes, logDir: cmp.Or(options.LogDir, dir.Path), order: kindrun.Order{
		Runtime: runtime, Name: "rollcall-" + strings.ToLower(rand.Text()[:5]), Image: image, Workers: cmp.Or(options.Workers, 4),
		StockControllers: options.StockControllers, Kubeconfig: filepath.Join(dir.Path, "admin.kubeconfig"),
	}}
	k.life, k.end = context.WithCancelCause(context.Background())
	step := progress.Begin(options.Progress, "Starting the kind cluster %s from %s, with %d workers", k.order.Name, image, k.order.Workers)
	defer func() { step.End(err) }()
	if err := k.create(ctx, step); err != nil {
		step.Detail("removing it again")
		return nil, errors.Join(cmp.Or(context.Cause(ctx), err), k.remove())
	}
	return k, nil
}

func (k *Cluster) create(ctx context.Context, step *progress.Step) error {
	step.Detail("building the test agent")
	compiled, err := agent.Compile(ctx, k.dir.Path)
	if err != nil {
		return err
	}
	order, err := json.Marshal(k.order)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(k.dir.Path, orderFile), order, 0o600); err != nil {
		return err
	}
	if err := kindrun.Create(ctx, k.order, filepath.Join(k.logDir, "kind.log"), func(doing string) { step.Detail("%s", doing) }); err != nil {
		return err
	}
	return k.furnish(ctx, step, compiled)
}

// Name is kind's name for the cluster.
func (k *Cluster) Name() string { return k.order.Name }

// NodeImage is the image of the nodes.
func (k *Cluster) NodeImage() string { return k.order.Image }

// Notes says how the cluster differs from the one that was asked for.
func (k *Cluster) Notes() []string { return k.notes }

// Version is the API server's.
func (k *Cluster) Version() string { return k.version }

// Workers names the nodes that run pods.
func (k *Cluster) Workers() []string { return k.workers }

// Kubeconfig is the path of an administrator's kubeconfig. It is removed by Stop.
func (k *Cluster) Kubeconfig() string { return k.order.Kubeconfig }

// Done is closed when a node's container has stopped, or Stop or Keep was called.
func (k *Cluster) Done() <-chan struct{} { return k.life.Done() }

// Err is nil until Done is closed, and then says why.
func (k *Cluster) Err() error { return context.Cause(k.life) }

// Stop saves the nodes' logs and removes the cluster.
func (k *Cluster) Stop() error {
	k.end(controlplane.ErrStopped)
	k.saveLogs()
	return k.remove()
}

// Keep leaves the cluster and its kubeconfig in place, until Clean.
func (k *Cluster) Keep() error {
	k.end(controlplane.ErrStopped)
	k.saveLogs()
	return k.dir.Abandon()
}

// remove keeps the folder if the containers can't be removed, so that Clean can find them.
func (k *Cluster) remove() error {
	k.end(controlplane.ErrStopped)
	if err := k.order.Runtime.Delete(k.order.Name); err != nil {
		return errors.Join(fmt.Errorf("%w; try rollcall clean", err), k.dir.Abandon())
	}
	return k.dir.Remove()
}

// Clean removes the clusters and temporary folders of runs that were killed or that kept their cluster, and
// names them. It leaves those of live runs alone.
func Clean() (removed []string, err error) {
	dirs, err := tempdir.Abandoned(os.TempDir())
	for _, dir := range dirs {
		var order kindrun.Order
		text, failure := os.ReadFile(filepath.Join(dir, orderFile))
		if errors.Is(failure, fs.ErrNotExist) || failure == nil && json.Unmarshal(text, &order) != nil {
			failure = nil // No container was made before the file was whole.
		} else if failure == nil {
			failure = order.Runtime.Delete(order.Name)
			if failure == nil {
				removed = append(removed, "the kind cluster "+order.Name)
			}
		}
		if failure == nil {
			failure = os.RemoveAll(dir)
			if failure == nil {
				removed = append(removed, dir)
			}
		}
		err = errors.Join(err, failure)
	}
	return removed, err
}
