package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

// Pool passes local clusters on from one short run to the next, since starting one costs more than a few specs do. All the runs
// must ask for the same binaries, and have a subject without manifests.
type Pool struct {
	// LogDir gets a folder of logs for each cluster.
	LogDir string

	mu      sync.Mutex
	idle    []*controlplane.Plane
	started int
}

type poolKey struct{}

// WithPool returns a context under which runs take their local clusters from a pool.
func WithPool(ctx context.Context, pool *Pool) context.Context {
	return context.WithValue(ctx, poolKey{}, pool)
}

// IsPooled reports whether ctx comes from WithPool. A run must then remove its objects, though its cluster is a local one.
func IsPooled(ctx context.Context) bool { return ctx.Value(poolKey{}) != nil }

func (p *Pool) take(ctx context.Context, options controlplane.Options) (*controlplane.Plane, error) {
	p.mu.Lock()
	if i := slices.IndexFunc(p.idle, func(plane *controlplane.Plane) bool { return plane.Err() == nil }); i >= 0 {
		defer p.mu.Unlock()
		plane := p.idle[i]
		p.idle = slices.Delete(p.idle, i, i+1)
		return plane, nil
	}
	p.started++
	options.LogDir = filepath.Join(p.LogDir, fmt.Sprint("cluster-", p.started))
	p.mu.Unlock()
	if err := os.MkdirAll(options.LogDir, 0o755); err != nil {
		return nil, err
	}
	return controlplane.Start(ctx, options)
}

// giveBack keeps a cluster for the next run, or stops it if that run could tell it from a new one. runCtx has a cause of its own if
// the last run was aborted or suspended.
func (p *Pool) giveBack(runCtx context.Context, plane *controlplane.Plane) error {
	cause := context.Cause(runCtx)
	if cause != nil && !errors.Is(cause, context.Canceled) || plane.Err() != nil || !isEmpty(plane.Kubeconfig()) {
		return plane.Stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, plane)
	return nil
}

// isEmpty reports whether a cluster answers, and has none of the objects that a DaemonSet controller acts on.
func isEmpty(kubeconfig string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	_, client, err := credentials.Connect(kubeconfig)
	if err != nil {
		return false
	}
	one := metav1.ListOptions{Limit: 1}
	nodes, nodesErr := client.CoreV1().Nodes().List(ctx, one)
	pods, podsErr := client.CoreV1().Pods("").List(ctx, one)
	daemonSets, daemonSetsErr := client.AppsV1().DaemonSets("").List(ctx, one)
	leases, leasesErr := client.CoordinationV1().Leases("").List(ctx, metav1.ListOptions{LabelSelector: "!apiserver.kubernetes.io/identity"})
	return errors.Join(nodesErr, podsErr, daemonSetsErr, leasesErr) == nil &&
		len(nodes.Items)+len(pods.Items)+len(daemonSets.Items)+len(leases.Items) == 0
}

// Close stops the pool's clusters. No run may be using one.
func (p *Pool) Close() (err error) {
	for _, plane := range p.idle {
		err = errors.Join(err, plane.Stop())
	}
	p.idle = nil
	return err
}
