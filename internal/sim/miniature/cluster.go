package miniature

import (
	"cmp"
	"fmt"
	"io"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// Cluster is a scaled model of the user's cluster. Defaults stand in for the DaemonSets or nodes that the user didn't supply.
type Cluster struct {
	// DaemonSets are the user's DaemonSets, or the built-in ones if Workload is nil.
	DaemonSets []*appsv1.DaemonSet
	Workload   *Workload
	// NodesChecksum is the checksum of the user's nodes, or "".
	NodesChecksum string
	// Sizes lists the distinct node counts of the models, in order. To keep every class of node, a count may exceed the request.
	Sizes []int
	// Models holds a model for each requested size, and for each of Sizes.
	Models map[int]Model
	// Notes say what was changed in the input, or left out of it.
	Notes []string
}

var errTwoStdins = usage.Errorf("only one of --workload and --nodes-from can be the standard input")

// Read builds a Cluster from the paths of --workload and --nodes-from, either of which may be "". It prints notes to out.
func Read(workloadPath, nodesPath string, stdin io.Reader, builtIn []*appsv1.DaemonSet, sizes []int, out io.Writer) (c *Cluster, err error) {
	if workloadPath == stdinPath && nodesPath == stdinPath {
		return nil, errTwoStdins
	}
	c = &Cluster{DaemonSets: builtIn, Models: map[int]Model{}}
	var notes []string
	if workloadPath != "" {
		if c.Workload, err = readWorkload(workloadPath, stdin, false); err != nil {
			return nil, err
		}
		c.DaemonSets = c.Workload.DaemonSets
		notes = slices.Concat(c.Workload.Notes, rewriteNamespaceRules(c.DaemonSets, c.Workload.Namespaces))
		resolvePriorities(c.DaemonSets, c.Workload.PriorityClasses)
	}
	var shapes []Shape
	if nodesPath != "" {
		if shapes, err = readNodes(nodesPath, stdin, out); err != nil {
			return nil, err
		}
		c.NodesChecksum = Checksum(shapes)
		notes = append(notes, rewriteNodeNameRules(c.DaemonSets, shapes)...)
	}
	for _, n := range sizes {
		if c.Models[n], err = scale(shapes, c.DaemonSets, n); err != nil {
			return nil, fmt.Errorf("%s: %w", displayName(cmp.Or(workloadPath, nodesPath)), err)
		}
		c.Sizes = append(c.Sizes, len(c.Models[n].Shapes))
		c.Models[len(c.Models[n].Shapes)] = c.Models[n]
	}
	c.Sizes = lists.SortedUnion(c.Sizes)
	c.Notes = slices.Concat(notes, c.Models[slices.Min(sizes)].Notes)
	for _, note := range c.Notes {
		progress.Note(out, "%s", note)
	}
	return c, nil
}

// ExplainRejection turns the API server's rejection of a user's DaemonSet into a usage error with its file and line. Other errors pass through.
func (w *Workload) ExplainRejection(name string, err error) error {
	if w != nil && w.Locations[name] != "" && workload.IsRejected(err) {
		return usage.Errorf("%s: the API server rejects %s: %w", w.Locations[name], name, err)
	}
	return err
}
