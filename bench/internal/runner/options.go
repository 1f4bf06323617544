package runner

import (
	"cmp"
	"io"
	"slices"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// Options configures a run. Each field is the flag of the same name. The zero value runs every scenario once, on the
// default release with 200 nodes.
type Options struct {
	Target testenv.Target
	// Out is the run's folder. By default it is a new one under results/runs.
	Out string
	// Scenarios lists what to run, as SCENARIO or SCENARIO/VARIANT. An empty list, or "all", means all.
	Scenarios []string
	// Nodes lists the cluster sizes to sweep.
	Nodes  []int
	Repeat int
	// Events is the length of a stream of events.
	Events int
	// Workload and NodesFrom are the paths of the user's DaemonSets and nodes. "-" reads Stdin.
	Workload, NodesFrom string
	Stdin               io.Reader
	// Scheduler has the real scheduler bind all pods.
	Scheduler bool
	// NoTap lets the subject talk to the API server directly.
	NoTap bool
	// SubjectQPS is the rate limit of the subject's client. By default it is lifted.
	SubjectQPS int
	// Pprof saves the subject's profiles.
	Pprof bool
	// FleetShards runs the fleet as that many pods, of FleetImage, on kind or an existing cluster.
	FleetShards int
	FleetImage  string
	// MetricsAddr is a loopback address to serve live metrics on, and Pushgateway a URL to push the results to.
	MetricsAddr, Pushgateway string
	// MeasureAgain, if set, is given the reports once all has been measured. The variants of the metrics that it returns
	// get as many repeats again.
	MeasureAgain func(soFar []*results.Report) []*results.Benchmark
	// Progress, if set, shows the run as it goes.
	Progress io.Writer
}

// Side is one subject, and the folder for its run.
type Side struct {
	Controller, Out string
	// Kubernetes, if set, takes the place of the target's.
	Kubernetes string
}

const (
	defaultNodes  = 200
	defaultEvents = 30
	maxNodes      = 100_000
)

func (o Options) withDefaults() Options {
	o.Repeat = cmp.Or(o.Repeat, 1)
	o.Events = cmp.Or(o.Events, defaultEvents)
	o.Nodes = lists.SortedUnion(o.Nodes)
	if len(o.Nodes) == 0 {
		o.Nodes = []int{defaultNodes}
	}
	return o
}

// validate rejects options that are invalid or would have no effect. Call withDefaults first.
func (o Options) validate(sides int) error {
	if err := o.Target.Cluster.Validate(); err != nil {
		return err
	}
	can := o.Target.Cluster.Can()
	switch {
	case sides == 0:
		return usage.Errorf("there is no subject to measure")
	case sides > 1 && (!can.Dedicated || o.Target.Cluster.Keep):
		return usage.Errorf("comparing controllers needs a new cluster for each run: remove --cluster existing and --keep")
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
	case o.FleetShards > 0 && !can.RunsContainers:
		return usage.Errorf("--fleet-shards runs pods, so it goes with --cluster kind or existing")
	case (o.FleetImage != "") != (o.FleetShards > 0 && !can.LoadsImages):
		return usage.Errorf("on an existing cluster, and only there, --fleet-shards and --fleet-image go together; make image builds the image")
	case !can.Dedicated && (o.NoTap || o.Pprof || o.SubjectQPS > 0):
		return usage.Errorf("--cluster existing measures the controller as it runs there, so it takes no --no-tap, --pprof or --subject-qps")
	}
	return nil
}

// CheckScenarios refuses a name that is neither a scenario nor a variant of the catalogue, nor "all".
func CheckScenarios(catalogue []trial.Scenario, names []string) error {
	known := []string{"all"}
	for _, s := range catalogue {
		known = append(known, s.Name)
		for _, v := range s.Variants {
			known = append(known, s.Name+"/"+v.Name)
		}
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return usage.Errorf("there is no scenario or variant %.80q; %s", name, spelling.Hint(name, known))
		}
	}
	return nil
}

// selectScenarios returns the scenarios that are to run, each with only the variants that are to run.
func (o Options) selectScenarios(catalogue []trial.Scenario) (selected []trial.Scenario, err error) {
	if err := CheckScenarios(catalogue, o.Scenarios); err != nil {
		return nil, err
	}
	for _, s := range catalogue {
		if s.Variants, err = o.selectVariants(s); err != nil {
			return nil, err
		}
		if len(s.Variants) == 0 {
			continue
		}
		if s.OnlyIfNamed && (!o.Target.Cluster.Can().Configurable || o.Scheduler || o.NoTap) {
			return nil, usage.Errorf("%s sets up local clusters in its own ways, so it takes no --cluster, --scheduler or --no-tap", s.Name)
		}
		selected = append(selected, s)
	}
	return selected, nil
}

// selectVariants returns those of a scenario's variants that are to run. With the user's workload, the variant for it
// replaces the built-in ones.
func (o Options) selectVariants(s trial.Scenario) (selected []trial.Variant, _ error) {
	named := func(v trial.Variant) bool { return slices.Contains(o.Scenarios, s.Name+"/"+v.Name) }
	allScenarios := len(o.Scenarios) == 0 || slices.Contains(o.Scenarios, "all")
	allVariants := slices.Contains(o.Scenarios, s.Name) || allScenarios && !s.OnlyIfNamed
	hasWorkload := o.Workload != ""
	replaced := hasWorkload && slices.ContainsFunc(s.Variants, func(v trial.Variant) bool { return v.BuiltIn && named(v) })
	if replaced {
		progress.Note(o.Progress, "with --workload, %[1]s has the one variant %[1]s/workload", s.Name)
	}
	for _, v := range s.Variants {
		switch {
		case v.ForWorkload && !hasWorkload && named(v):
			return nil, usage.Errorf("%s/workload needs --workload", s.Name)
		case v.ForWorkload && !hasWorkload, v.BuiltIn && hasWorkload:
		case allVariants, named(v), v.ForWorkload && replaced:
			selected = append(selected, v)
		}
	}
	return selected, nil
}
