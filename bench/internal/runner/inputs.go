package runner

import (
	"os"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// inputs holds the content of the user's files, read once for all sides and sizes.
type inputs struct {
	miniature *miniature.Cluster
	settings  results.BenchSettings
}

func readInputs(o Options, scenarios []trial.Scenario) (in inputs, err error) {
	in.settings = results.BenchSettings{
		Repeat: o.Repeat, Events: o.Events, Scheduler: o.Scheduler,
		Tap:   !o.NoTap && o.Target.Cluster.Can().Dedicated,
		Pprof: o.Pprof, FleetShards: o.FleetShards, SubjectQPS: o.SubjectQPS,
	}
	var sizes []int
	for _, s := range scenarios {
		for _, v := range s.Variants {
			in.settings.Variants = append(in.settings.Variants, s.Name+"/"+v.Name)
			in.settings.ChurnSeconds = max(in.settings.ChurnSeconds, o.durationOf(v).Seconds())
			sizes = lists.SortedUnion(sizes, o.sizesOf(v))
		}
	}
	for _, name := range []string{"GOGC", "GOMEMLIMIT", "GOMAXPROCS", "GODEBUG"} {
		if value, set := os.LookupEnv(name); set {
			in.settings.Environment = append(in.settings.Environment, name+"="+value)
		}
	}
	if in.miniature, err = miniature.Read(o.Workload, o.NodesFrom, o.Stdin, []*appsv1.DaemonSet{bulk.NewDaemonSet("agent")}, sizes, o.Progress); err != nil {
		return in, err
	}
	in.settings.Nodes, in.settings.NodeMix = in.miniature.Sizes, in.miniature.NodesChecksum
	if in.miniature.Workload != nil {
		in.settings.Workload = miniature.Checksum(in.miniature.DaemonSets)
		in.settings.DaemonSets = lists.Map(in.miniature.DaemonSets, (*appsv1.DaemonSet).GetName)
	}
	return in, nil
}

// footprint returns what the run would put on a shared cluster.
func (r *runner) footprint() existing.Footprint {
	f := existing.Footprint{Benchmarks: true, Workload: r.Workload != "", Shards: r.FleetShards > 0, Topology: objects.TopologyKeys(r.miniature.DaemonSets)}
	for _, model := range r.miniature.Models {
		for _, shape := range model.Shapes {
			f.Shapes = append(f.Shapes, shape.ApplyTo)
		}
	}
	return f
}
