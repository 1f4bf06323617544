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

// Footprint is what a run will put on the cluster. The zero value is that of a conformance run.
type Footprint struct {
	// Benchmarks, Workload and Shards each need further permissions.
	Benchmarks, Workload, Shards bool
	// Shapes each turn a plain fleet node into one that the run will make. Every run makes plain ones too.
	Shapes []objects.NodeOption
	// Topology is the topology labels that the nodes keep, since the run's own pods need them.
	Topology []string
}

// Consent is what the user accepts. Each field is the flag --allow-NAME.
type Consent struct{ ForeignPods, Disturbance bool }

// coversForeignPods reports whether others' pods may land on the run's nodes.
func (c Consent) coversForeignPods() bool { return c.ForeignPods || c.Disturbance }

// nodes returns one node of each shape, as the run will create it.
func (f Footprint) nodes() (nodes []*corev1.Node) {
	seen := map[string]bool{}
	for _, shape := range slices.Concat([]objects.NodeOption{func(*corev1.Node) {}}, f.Shapes) {
		node := objects.Node("rollcall-node", "rollcall", "rollcall", shape, objects.Guard(f.Topology...))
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

// Preflight refuses a run that lacks a permission, or that would disturb something without the user's consent. What
// the user has accepted is noted on out. It stores nothing on the cluster.
func (c *Cluster) Preflight(ctx context.Context, footprint Footprint, consent Consent, out io.Writer) error {
	if err := c.checkRights(ctx, footprint, consent); err != nil {
		return err
	}
	found, err := c.survey(ctx, consent.Disturbance)
	if err != nil {
		return fmt.Errorf("looking for what a run would disturb: %w", err)
	}
	all := found.disturbances(footprint.nodes())
	refused := slices.DeleteFunc(slices.Clone(all), func(d disturbance) bool { return consent.Disturbance || consent.ForeignPods && d.foreignPods })
	switch {
	case len(refused) == 1 && refused[0].foreignPods:
		return usage.Errorf("%s; pass --allow-foreign-pods to accept that", refused[0])
	case len(refused) > 0:
		var numbered []string
		for i, d := range refused {
			numbered = append(numbered, fmt.Sprintf("(%d) %s", i+1, d))
		}
		return usage.Errorf("a run would disturb this cluster: %s; pass --allow-disturbance if it may be disturbed", strings.Join(numbered, "; "))
	}
	for _, d := range all {
		progress.Note(out, "%s", d)
	}
	return nil
}
