package runner

import (
	"cmp"
	"io"
	"slices"
	"time"

	"github.com/rollcall/rollcall/bench/internal/trial"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
)

// Options configures a run. Each field is the flag of the same name. The zero value runs every scenario once, on the
// default release, with each variant's default number of nodes.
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
	// Small halves the usual defaults of Nodes and Events.
	Small bool
	// Duration is how long the churn scenario lasts.
	Duration time.Duration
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
	// Plan, if set, takes the place of Repeat. It is given all cases and the reports so far, and says which cases get how many
	// more repeats. It is called until it names none.
	Plan func(all []Case, soFar []*results.Report) (next []Case, repeats int)
	// Progress, if set, shows the run as it goes.
	Progress io.Writer
}

// Case is one variant at one size.
type Case struct {
	Scenario, Variant string
	Nodes             int
	// Estimate is roughly how long one trial takes.
	Estimate time.Duration
}

// Side is one subject, and the folder for its run.
type Side struct {
	Controller, Out string
	// Kubernetes, if set, takes the place of the target's.
	Kubernetes string
}

const (
	defaultNodes    = 200
	defaultEvents   = 30
	defaultDuration = 10 * time.Minute
	maxNodes        = 100_000
)

func (o Options) withDefaults() Options {
	o.Repeat = cmp.Or(o.Repeat, 1)
	o.Events = cmp.Or(o.Events, o.scaled(defaultEvents))
	o.Nodes = lists.SortedUnion(o.Nodes)
	return o
}

func (o Options) scaled(usual int) int {
	if o.Small {
		return usual / 2
	}
	return usual
}

// sizesOf returns the numbers of nodes that a variant is asked to run on.
func (o Options) sizesOf(v trial.Variant) []int {
	if len(o.Nodes) > 0 {
		return o.Nodes
	}
	return []int{cmp.Or(v.Nodes, o.scaled(defaultNodes))}
}

// durationOf returns how long a variant lasts, or 0 if that isn't for the user to say.
func (o Options) durationOf(v trial.Variant) time.Duration {
	if !v.Timed {
		return 0
	}
	return cmp.Or(o.Duration, defaultDuration)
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
	case len(o.Nodes) > 0 && o.Nodes[0] < 1:
		return usage.Errorf("--nodes: %d is not a number of nodes", o.Nodes[0])
	case len(o.Nodes) > 0 && slices.Max(o.Nodes) > maxNodes:
		return usage.Errorf("--nodes: %d is past the limit of 100,000 nodes", slices.Max(o.Nodes))
	case o.Repeat < 1 || o.Repeat > 1000:
		return usage.Errorf("--repeat: %d is not from 1 to 1,000", o.Repeat)
	case o.Events < 1 || o.Events > 10_000:
		return usage.Errorf("--events: %d is not from 1 to 10,000", o.Events)
	case o.Duration != 0 && (o.Duration < 10*time.Second || o.Duration > 24*time.Hour):
		return usage.Errorf("--duration: %v is not from 10s to 24h", o.Duration)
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
		if s.Derive != nil && (!o.Target.Cluster.Can().Configurable || o.Scheduler || o.NoTap) {
			return nil, usage.Errorf("%s sets up local clusters in its own ways, so it takes no --cluster, --scheduler or --no-tap", s.Name)
		}
		selected = append(selected, s)
	}
	if o.Duration != 0 && !slices.ContainsFunc(variantsOf(selected), func(v trial.Variant) bool { return v.Timed }) {
		return nil, usage.Errorf("--duration is for the scenario churn, which runs only when it is named")
	}
	return selected, nil
}

func variantsOf(scenarios []trial.Scenario) []trial.Variant {
	return lists.FlatMap(scenarios, func(s trial.Scenario) []trial.Variant { return s.Variants })
}

// selectVariants returns those of a scenario's variants that are to run. With the user's workload, the variant for it
// replaces the built-in ones.
func (o Options) selectVariants(s trial.Scenario) (selected []trial.Variant, _ error) {
	named := func(v trial.Variant) bool { return slices.Contains(o.Scenarios, s.Name+"/"+v.Name) }
	allScenarios := len(o.Scenarios) == 0 || slices.Contains(o.Scenarios, "all")
	allVariants := slices.Contains(o.Scenarios, s.Name) || allScenarios && !s.OnlyIfNamed
	hasWorkload := o.Workload != ""
	replaced := hasWorkload && slices.ContainsFunc(s.Variants, func(v trial.Variant) bool { return v.BuiltIn && named(v) })
	if replaced && !slices.ContainsFunc(s.Variants, func(v trial.Variant) bool { return v.ForWorkload }) {
		i := slices.IndexFunc(s.Variants, func(v trial.Variant) bool { return v.BuiltIn && named(v) })
		return nil, usage.Errorf("%s/%s has DaemonSets of its own, so it takes no --workload", s.Name, s.Variants[i].Name)
	} else if replaced {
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
