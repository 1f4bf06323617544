package existing

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Footprint describes what a run will create on the cluster. The zero value describes a conformance run.
type Footprint struct {
	// Benchmarks, Workload and Shards each need further permissions.
	Benchmarks, Workload, Shards bool
	// Shapes has one option for each kind of simulated node that the run will create. Every run also creates plain nodes.
	Shapes []objects.NodeOption
	// Topology lists the topology labels that the nodes keep, since the run's own pods need them.
	Topology []string
}

// Consent holds the side effects that the user accepts, with --allow-foreign-pods and --allow-disturbance.
type Consent struct{ ForeignPods, Disturbance bool }

// allowsForeignPods reports whether foreign pods may be scheduled on the run's nodes.
func (c Consent) allowsForeignPods() bool { return c.ForeignPods || c.Disturbance }

// nodes returns one node of each shape, as the run will create it.
func (f Footprint) nodes() (nodes []*corev1.Node) {
	seen := map[string]bool{}
	for _, shape := range slices.Concat([]objects.NodeOption{func(*corev1.Node) {}}, f.Shapes) {
		node := objects.Node("rollcall-node", "rollcall", "rollcall", shape, objects.Isolate(f.Topology...))
		key := fmt.Sprint(node.Labels, node.Spec.Taints)
		if seen[key] {
			continue
		}
		seen[key] = true
		nodes = append(nodes, node)
		if f.Benchmarks { // Some scenarios take nodes out of the pool.
			nodes = append(nodes, objects.Changed(node, objects.Unlabel(objects.PoolLabel)))
		}
	}
	return nodes
}

// Preflight returns a usage error if the user lacks a permission that the run needs, or if the run would disturb the cluster
// without the user's consent. It notes the accepted disturbances on out, and stores nothing on the cluster.
func (c *Cluster) Preflight(ctx context.Context, footprint Footprint, consent Consent, out io.Writer) error {
	if err := c.checkPermissions(ctx, footprint, consent); err != nil {
		return err
	}
	found, err := c.takeInventory(ctx, consent.Disturbance)
	if err != nil {
		return fmt.Errorf("looking for what a run would disturb: %w", err)
	}
	all := found.disturbances(footprint.nodes())
	accepted := func(d disturbance) bool { return consent.Disturbance || consent.ForeignPods && d.foreignPods }
	refused := slices.DeleteFunc(slices.Clone(all), accepted)
	switch {
	case len(refused) == 1 && refused[0].foreignPods:
		return usage.Errorf("%s; pass --allow-foreign-pods to accept that", refused[0])
	case len(refused) > 0:
		var numbered []string
		for i, d := range refused {
			numbered = append(numbered, fmt.Sprintf("(%d) %s", i+1, d))
		}
		return usage.Errorf("a run would disturb this cluster: %s; pass --allow-disturbance if it may be disturbed",
			strings.Join(numbered, "; "))
	}
	for _, d := range all {
		progress.Note(out, "%s", d)
	}
	return nil
}
