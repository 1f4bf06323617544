package runner

import (
	"cmp"
	"io"
	"slices"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// Options is bench.Options, which documents it.
type Options struct {
	Scenarios                                      []string
	Nodes                                          []int
	Repeat                                         int
	Events                                         int
	Workload, NodesFrom                            string
	Stdin                                          io.Reader
	Scheduler                                      bool
	NoTap                                          bool
	SubjectQPS                                     int
	Pprof                                          bool
	FleetShards                                    int
	FleetImage                                     string
	MetricsAddr, Pushgateway                       string
	Again                                          func(soFar []*results.Report) []*results.Benchmark
	Progress                                       io.Writer
	Controller, Cluster, Kubernetes, Binaries, Out string
	NodeImage                                      string
	Keep                                           bool
	Kubeconfig, Context                            string
	AllowForeignPods, AllowDisturbance             bool
}

// Side is bench.Side.
type Side struct{ Controller, Out string }

const (
	defaultNodes  = 200
	defaultEvents = 30
	maxNodes      = 100_000
)

func (o Options) place() testenv.Place {
	place := testenv.Place{
		Cluster: o.Cluster, NodeImage: o.NodeImage, Keep: o.Keep,
		Kubeconfig: o.Kubeconfig, Context: o.Context, AllowForeignPods: o.AllowForeignPods, AllowDisturbance: o.AllowDisturbance,
	}
	if o.Cluster == testenv.Kind {
		place.Kubelets = 1 // Only shards run there.
	}
	return place
}

// settle fills in the defaults, and refuses what is wrong or would have no effect.
func (o *Options) settle(sides int) error {
	o.Cluster, o.Repeat, o.Events = cmp.Or(o.Cluster, testenv.Local), cmp.Or(o.Repeat, 1), cmp.Or(o.Events, defaultEvents)
	o.Nodes = slices.Compact(slices.Sorted(slices.Values(o.Nodes)))
	if len(o.Nodes) == 0 {
		o.Nodes = []int{defaultNodes}
	}
	switch err := o.place().Check(); {
	case err != nil:
		return err
	case sides == 0 || sides > 1 && (o.Cluster == testenv.Existing || o.Keep):
		return usage.Errorf("subjects take turns only on fresh clusters, so there must be one at least, and no --cluster existing or --keep")
	case o.Nodes[0] < 1:
		return usage.Errorf("--nodes: %d is not a number of nodes", o.Nodes[0])
	case slices.Max(o.Nodes) > maxNodes:
		return usage.Errorf("--nodes: %d is past the limit of 100,000 nodes", slices.Max(o.Nodes))
	case o.Repeat < 1 || o.Repeat > 1000:
		return usage.Errorf("--repeat: %d is not from 1 to 1,000", o.Repeat)
	case o.Events < 1 || o.Events > 10_000:
		return usage.Errorf("--events: %d is not from 1 to 10,000", o.Events)
	case o.SubjectQPS < 0 || o.SubjectQPS > 1_000_000:
		return usage.Errorf("--subject-qps: %d is not from 1 to 1,000,000", o.SubjectQPS)
	case o.FleetShards < 0 || o.FleetShards > 1000:
		return usage.Errorf("--fleet-shards: %d is not from 1 to 1,000", o.FleetShards)
	case o.FleetShards > 0 && o.Cluster == testenv.Local:
		return usage.Errorf("--fleet-shards runs pods, so it goes with --cluster kind or existing")
	case (o.FleetImage != "") != (o.FleetShards > 0 && o.Cluster == testenv.Existing):
		return usage.Errorf("on an existing cluster, and only there, --fleet-shards and --fleet-image go together; make image builds the image")
	case o.Cluster == testenv.Existing && (o.NoTap || o.Pprof || o.SubjectQPS > 0):
		return usage.Errorf("--cluster existing measures the controller as it runs there, so it takes no --no-tap, --pprof or --subject-qps")
	}
	return nil
}

// choose returns the scenarios with only the variants that are to run.
func (o *Options) choose(catalogue []trial.Scenario) (chosen []trial.Scenario, _ error) {
	var known []string
	for _, s := range catalogue {
		known = append(known, s.Name)
		for _, v := range s.Variants {
			known = append(known, s.Name+"/"+v.Name)
		}
	}
	for _, name := range o.Scenarios {
		if !slices.Contains(known, name) && name != "all" {
			return nil, usage.Errorf("there is no scenario or variant %.80q; %s", name, spelling.Hint(name, known))
		}
	}
	all := len(o.Scenarios) == 0 || slices.Contains(o.Scenarios, "all")
	for _, s := range catalogue {
		named := func(v trial.Variant) bool { return slices.Contains(o.Scenarios, s.Name+"/"+v.Name) }
		whole := slices.Contains(o.Scenarios, s.Name) || all && !s.Apart
		replaced := o.Workload != "" && slices.ContainsFunc(s.Variants, func(v trial.Variant) bool { return v.BuiltIn && named(v) })
		if o.Workload == "" && slices.ContainsFunc(s.Variants, func(v trial.Variant) bool { return v.ForWorkload && named(v) }) {
			return nil, usage.Errorf("%s/workload needs --workload", s.Name)
		} else if replaced {
			progress.Note(o.Progress, "with --workload, %[1]s has the one variant %[1]s/workload", s.Name)
		}
		s.Variants = slices.DeleteFunc(slices.Clone(s.Variants), func(v trial.Variant) bool {
			return !whole && !named(v) && (!replaced || !v.ForWorkload) || v.BuiltIn && o.Workload != "" || v.ForWorkload && o.Workload == ""
		})
		if len(s.Variants) > 0 && s.Apart && (o.Cluster != testenv.Local || o.Scheduler || o.NoTap) {
			return nil, usage.Errorf("%s sets up local clusters in its own ways, so it takes no --cluster, --scheduler or --no-tap", s.Name)
		} else if len(s.Variants) > 0 {
			chosen = append(chosen, s)
		}
	}
	return chosen, nil
}
