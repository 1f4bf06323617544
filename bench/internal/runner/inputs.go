package runner

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/miniature"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/stage"
	"github.com/rollcall/rollcall/results"
)

// inputs is the user's files, read once for all sides and sizes.
type inputs struct {
	// workload is nil for the built-in one.
	workload *miniature.Workload
	models   map[int]miniature.Model
	settings results.BenchSettings
}

func readInputs(o Options, scenarios []trial.Scenario) (in inputs, err error) {
	in.settings = results.BenchSettings{
		Nodes: o.Nodes, Repeat: o.Repeat, Events: o.Events, Scheduler: o.Scheduler, Tap: !o.NoTap && o.Cluster != stage.Existing, Pprof: o.Pprof, FleetShards: o.FleetShards,
	}
	for _, s := range scenarios {
		for _, v := range s.Variants {
			in.settings.Variants = append(in.settings.Variants, s.Name+"/"+v.Name)
		}
	}
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"} {
		if value, set := os.LookupEnv(name); set {
			in.settings.Environment = append(in.settings.Environment, name+"="+value)
		}
	}
	sets := []*appsv1.DaemonSet{trial.BuiltIn("agent")}
	var notes []string
	if o.Workload != "" {
		if in.workload, err = miniature.ReadWorkload(o.Workload, o.Stdin); err != nil {
			return in, err
		}
		sets, notes, in.settings.Workload = in.workload.Sets, in.workload.Notes, miniature.Checksum(in.workload.Sets)
		for _, ds := range sets {
			in.settings.DaemonSets = append(in.settings.DaemonSets, ds.Name)
		}
	}
	var shapes []miniature.Shape
	if o.NodesFrom != "" {
		if shapes, err = miniature.ReadNodes(o.NodesFrom, o.Stdin); err != nil {
			return in, err
		}
		in.settings.NodeMix = miniature.Checksum(shapes)
	}
	in.models = map[int]miniature.Model{}
	for _, n := range o.Nodes {
		if in.models[n], err = miniature.Scale(shapes, sets, n); err != nil {
			return in, fmt.Errorf("%s: %w", cmp.Or(o.Workload, o.NodesFrom), err)
		}
	}
	for _, note := range slices.Concat(notes, in.models[o.Nodes[0]].Notes) {
		progress.Note(o.Progress, "%s", note)
	}
	return in, nil
}

// memoryNeeded is about what a run on this machine takes at its peak.
func (in inputs) memoryNeeded(o Options) uint64 {
	const base, perPod, ownPerPod = 1 << 30, 400 << 10, 50 << 10
	pods := uint64(slices.Max(o.Nodes) * max(1, len(in.settings.DaemonSets)))
	if o.Cluster == stage.Existing {
		return pods * ownPerPod
	}
	return base + pods*perPod
}
