package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"math/rand/v2"

	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/suites"
)

// This file declares each flag that several commands share, so that it means the same in all of them. Those that say what
// to run on are declared with testenv.Target.

// What a command needs of a cluster decides which types --cluster offers, and whose flags the command has.
func dedicated(can cluster.Capabilities) bool    { return can.Dedicated }
func configurable(can cluster.Capabilities) bool { return can.Configurable }

// addTargetFlags adds the flags that say what to run on, but for those that the command has no use for.
func addTargetFlags(flags *pflag.FlagSet, target *testenv.Target, accepts func(cluster.Capabilities) bool, omit ...string) {
	target.Flags(accepts).VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(omit, flag.Name) {
			flags.AddFlag(flag)
		}
	})
}

// addNamedTargetFlags adds a few of the target's flags to a command that runs no subject.
func addNamedTargetFlags(flags *pflag.FlagSet, target *testenv.Target, names ...string) {
	all := target.Flags(cluster.Any)
	for _, name := range names {
		flags.AddFlag(all.Lookup(name))
	}
}

// flagsOf returns a command's flags, which its help lists in the order of their declaration.
func flagsOf(command *cobra.Command) *pflag.FlagSet {
	command.Flags().SortFlags = false
	return command.Flags()
}

func addOutFlag(flags *pflag.FlagSet, out *string) {
	flags.StringVar(out, "out", "", "the `DIR` to write to (default: a new one under results/runs)")
}

func addFocusFlag(flags *pflag.FlagSet, focus *string) {
	flags.StringVar(focus, "focus", "", "take only the specs whose ID matches `REGEXP`")
}

func addSkipFlag(flags *pflag.FlagSet, skip *string) {
	flags.StringVar(skip, "skip", "", "skip the specs whose ID matches `REGEXP`")
}

// addSpecFlags adds the flags that select specs.
func addSpecFlags(flags *pflag.FlagSet, options *suites.Options) {
	addFocusFlag(flags, &options.Focus)
	addSkipFlag(flags, &options.Skip)
	flags.BoolVar(&options.Slow, "slow", false, "include the specs that take minutes")
}

// addExpectFlag adds --expect. The function that it returns parses what was given.
func addExpectFlag(flags *pflag.FlagSet) func() (map[string]string, error) {
	pairs := flags.StringArray("expect", nil, "require an observed spec to see that behaviour: `ID=NAME`; may be repeated")
	return func() (map[string]string, error) {
		expect := map[string]string{}
		for _, pair := range *pairs {
			id, behaviour, found := strings.Cut(pair, "=")
			if !found {
				return nil, usage.Errorf("--expect: %q is not ID=NAME", pair)
			}
			if earlier, twice := expect[id]; twice && earlier != behaviour {
				return nil, usage.Errorf("--expect: %s is pinned to both %q and %q", id, earlier, behaviour)
			}
			expect[id] = behaviour
		}
		return expect, nil
	}
}

func addParallelFlag(flags *pflag.FlagSet, parallel *int) {
	flags.IntVar(parallel, "parallel", 0, "run at most `N` specs or scenarios side by side (default: 5 a core, up to 16)")
}

// addSeedFlag adds --seed. The function that it returns gives the seed, or a random one.
func addSeedFlag(flags *pflag.FlagSet) func() uint64 {
	seed := flags.Uint64("seed", 0, "the number `N` that decides the generated scenarios (default: a random one, which is printed)")
	return func() uint64 {
		if !flags.Changed("seed") {
			return rand.Uint64N(1e9)
		}
		return *seed
	}
}

// addBenchFlags adds the flags that shape what is measured.
func addBenchFlags(flags *pflag.FlagSet, options *bench.Options, defaultRepeat string) {
	flags.IntVar(&options.Repeat, "repeat", 0, "measure each subject `N` times (default "+defaultRepeat+")")
	addNodesFlag(flags, &options.Nodes, "200; benchmarks take several sizes, with commas")
	flags.IntVar(&options.Events, "events", 0, "a stream of events has `N` of them (default 30)")
	addWorkloadFlags(flags, &options.Workload, &options.NodesFrom)
	flags.BoolVar(&options.Scheduler, "scheduler", false, "have the real scheduler bind all pods")
	flags.IntVar(&options.SubjectQPS, "subject-qps", 0, "limit the subject's client to `N` requests a second (default: lifted to 5000)")
}

func addNodesFlag(flags *pflag.FlagSet, nodes *[]int, byDefault string) {
	flags.IntSliceVar(nodes, "nodes", nil, "the cluster has `N` nodes (default "+byDefault+")")
}

func addWorkloadFlags(flags *pflag.FlagSet, workload, nodesFrom *string) {
	flags.StringVar(workload, "workload", "", "use your own DaemonSets: the `PATH` of a file or a folder, or - for the standard input")
	flags.StringVar(nodesFrom, "nodes-from", "", "give the nodes the labels, taints and sizes of those in `FILE`, from kubectl get nodes -o yaml")
}

// addBaselineFlags adds the flags that nightly and accept share.
func addBaselineFlags(flags *pflag.FlagSet, published *string, only *[]string) {
	flags.StringVar(published, "published", "results/published", "the `DIR` of the baselines")
	flags.StringSliceVar(only, "only", nil, "take only these steps of the plan: `NAME[,NAME...]`")
}

// refuseZero refuses an explicit 0 for those of the flags that the command has. The Go API would take it for the default.
func refuseZero(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "0" {
			return usage.Errorf("--%s: 0 is too few; it takes 1 or more", name)
		}
	}
	return nil
}
