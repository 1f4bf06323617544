package miniature

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Cluster is the user's own in miniature, as far as they have handed it over.
type Cluster struct {
	// Sets are the user's if Workload is set.
	Sets     []*appsv1.DaemonSet
	Workload *Workload
	// NodeMix is the checksum of the user's nodes, or "".
	NodeMix string
	// Sizes are the numbers of nodes that the models have, in order and each once. One is larger than was asked for if
	// it takes that to keep every kind of node.
	Sizes []int
	// Models has one for each size that was asked for, and for each of Sizes.
	Models map[int]Model
}

// Read takes the paths of --workload and --nodes-from, either of which may be "". Its notes go to out.
func Read(workloadPath, nodesPath string, stdin io.Reader, builtIn []*appsv1.DaemonSet, sizes []int, out io.Writer) (c *Cluster, err error) {
	if workloadPath == Stdin && nodesPath == Stdin {
		return nil, usage.Errorf("only one of --workload and --nodes-from can be the standard input")
	}
	c = &Cluster{Sets: builtIn, Models: map[int]Model{}}
	var notes []string
	if workloadPath != "" {
		if c.Workload, err = ReadWorkload(workloadPath, stdin); err != nil {
			return nil, err
		}
		c.Sets = c.Workload.Sets
		notes = slices.Concat(c.Workload.Notes, keepNamespacesApart(c.Sets, c.Workload.Namespaces))
		givePriorities(c.Sets, c.Workload.PriorityClasses)
	}
	var shapes []Shape
	if nodesPath != "" {
		if shapes, err = ReadNodes(nodesPath, stdin, out); err != nil {
			return nil, err
		}
		c.NodeMix = Checksum(shapes)
		notes = append(notes, keepNamedNodes(c.Sets, shapes)...)
	}
	for _, n := range sizes {
		if c.Models[n], err = Scale(shapes, c.Sets, n); err != nil {
			return nil, fmt.Errorf("%s: %w", title(cmp.Or(workloadPath, nodesPath)), err)
		}
		c.Sizes = append(c.Sizes, len(c.Models[n].Shapes))
		c.Models[len(c.Models[n].Shapes)] = c.Models[n]
	}
	c.Sizes = slices.Compact(slices.Sorted(slices.Values(c.Sizes)))
	for _, note := range slices.Concat(notes, c.Models[slices.Min(sizes)].Notes) {
		progress.Note(out, "%s", note)
	}
	return c, nil
}

// Blame makes the API server's refusal of one of the user's DaemonSets a mistake at its place. Other errors stay.
func (c *Cluster) Blame(name string, err error) error {
	if c.Workload != nil && c.Workload.Places[name] != "" && workload.Refused(err) {
		return usage.Errorf("%s: the API server refuses %s: %w", c.Workload.Places[name], name, err)
	}
	return err
}
