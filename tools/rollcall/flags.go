package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/failed"
)

// This file declares each flag that several commands share, so that it means the same in all of them. The flags that say
// what to run on are declared with testenv.Target.

// dedicated and configurable say what a command needs of a cluster, and so which types --cluster offers and whose flags the command has.
func dedicated(can cluster.Capabilities) bool    { return can.Dedicated }
func configurable(can cluster.Capabilities) bool { return can.Configurable }

// addTargetFlags adds the flags that say what to run on, except for those that omit names.
func addTargetFlags(flags *pflag.FlagSet, target *testenv.Target, accepts func(cluster.Capabilities) bool, omit ...string) {
	target.Flags(accepts).VisitAll(func(flag *pflag.Flag) {
		if !slices.Contains(omit, flag.Name) {
			flags.AddFlag(flag)
		}
	})
}

// addNamedTargetFlags adds a few of the target's flags to a command that chooses no subject.
func addNamedTargetFlags(flags *pflag.FlagSet, target *testenv.Target, names ...string) {
	all := target.Flags(cluster.Any)
	for _, name := range names {
		flags.AddFlag(all.Lookup(name))
	}
}

func addOutFlag(flags *pflag.FlagSet, out *string) {
	flags.StringVar(out, "out", "", "the `DIR` to write to (default: a new one under results/runs)")
}

// addVerboseFlag adds the flag that printSummary reads.
func addVerboseFlag(flags *pflag.FlagSet) {
	flags.Bool("verbose", false, "print the rows that the summary only counts or leaves out, such as known deviations")
}

func addFocusFlag(flags *pflag.FlagSet, focus *string) {
	flags.StringVar(focus, "focus", "", "select only the specs whose ID matches `REGEXP`")
}

// addSelectionFlags adds the flags that say which specs there are, and which of them are meant.
func addSelectionFlags(flags *pflag.FlagSet, options *suites.Options) {
	addFocusFlag(flags, &options.Focus)
	flags.StringVar(&options.Skip, "skip", "", "skip the specs whose ID matches `REGEXP`")
	flags.StringVar(&options.Specs, "specs", "", "add the scenario files in `DIR` as specs of your own, with the IDs custom/FILE-STEM")
}

func addSpecFlags(flags *pflag.FlagSet, options *suites.Options) {
	addSelectionFlags(flags, options)
	flags.BoolVar(&options.Slow, "slow", false, "include the specs that take minutes")
}

func addExpectFlag(flags *pflag.FlagSet, options *suites.Options) {
	options.Expect = map[string]string{}
	flags.Func("expect", "require an observed spec to see the named behaviour: `ID=NAME`; may be repeated", func(pair string) error {
		id, behaviour, found := strings.Cut(pair, "=")
		if !found {
			return errors.New("it is not ID=NAME")
		}
		if earlier, seen := options.Expect[id]; seen && earlier != behaviour {
			return fmt.Errorf("%s is already pinned to %q", id, earlier)
		}
		options.Expect[id] = behaviour
		return nil
	})
}

// addRerunFlags adds --failed and --fail-fast. The returned function narrows the options to the specs of --failed.
func addRerunFlags(flags *pflag.FlagSet, options *suites.Options, failure string) (selectFailed func() error) {
	run := flags.String("failed", "", "run only the specs that failed in `RUN`, the folder of a run or of a comparison")
	flags.BoolVar(&options.FailFast, "fail-fast", false, "stop at the first "+failure)
	return func() (err error) {
		if flags.Changed("failed") {
			*options, err = failed.Select(*run, *options)
		}
		return err
	}
}

// withTimeout adds --timeout to a command that is complete but for that.
func withTimeout(command *cobra.Command) *cobra.Command {
	timeout := command.Flags().Duration("timeout", 0, "stop after `DURATION`, such as 10m, builds included; unless something has failed, exit 3")
	run := command.RunE
	command.RunE = func(command *cobra.Command, args []string) error {
		if !command.Flags().Changed("timeout") {
			return run(command, args)
		}
		if *timeout <= 0 {
			return usage.Errorf("--timeout: %v is not a length of time", *timeout)
		}
		ctx, cancel := context.WithTimeoutCause(command.Context(), *timeout, fmt.Errorf("%w, after %v", interrupt.ErrTimeout, *timeout))
		defer cancel()
		command.SetContext(ctx)
		return run(command, args)
	}
	return command
}

func addParallelFlag(flags *pflag.FlagSet, parallel *int) {
	flags.IntVar(parallel, "parallel", 0, "run at most `N` specs or scenarios in parallel (default: 5 per core, up to 16)")
}

func addSeedFlag(flags *pflag.FlagSet, seed *uint64) {
	flags.Uint64Var(seed, "seed", 0, "the random seed `N` for the generated scenarios (default: a random one, which is printed)")
	*seed = rand.Uint64N(1e9) // It is set afterwards, so that the help doesn't show it.
}

// addBenchFlags adds the flags that say what is measured.
func addBenchFlags(flags *pflag.FlagSet, options *bench.Options, defaultRepeat string) {
	flags.IntVar(&options.Repeat, "repeat", 0, "measure each subject `N` times (default "+defaultRepeat+")")
	addNodesFlag(flags, &options.Nodes, "200, or fewer where a variant says so; benchmarks take several sizes, with commas")
	flags.IntVar(&options.Events, "events", 0, "send `N` events in each stream of events (default 30)")
	flags.DurationVar(&options.Duration, "duration", 0, "let the scenario churn last for `DURATION` (default 10m)")
	flags.BoolVar(&options.Pprof, "pprof", false, "save the subject's CPU and heap profiles; compare lists the functions whose share changed most")
	addWorkloadFlags(flags, &options.Workload, &options.NodesFrom)
	flags.BoolVar(&options.Scheduler, "scheduler", false, "have the real scheduler bind all pods")
	flags.IntVar(&options.SubjectQPS, "subject-qps", 0, "limit the subject's client to `N` requests per second (default: raised to 5000)")
}

func addNodesFlag(flags *pflag.FlagSet, nodes *[]int, defaultText string) {
	flags.IntSliceVar(nodes, "nodes", nil, "the cluster has `N` nodes (default "+defaultText+")")
}

func addWorkloadFlags(flags *pflag.FlagSet, workload, nodesFrom *string) {
	flags.StringVar(workload, "workload", "", "use your own DaemonSets: the `PATH` of a file or a folder, or - for the standard input")
	flags.StringVar(nodesFrom, "nodes-from", "",
		"give the nodes the labels, taints and sizes of those in `FILE`, from kubectl get nodes -o yaml")
}

// addBaselineFlags adds the flags that nightly and accept share.
func addBaselineFlags(flags *pflag.FlagSet, published *string, only *[]string) {
	flags.StringVar(published, "published", "results/published", "the `DIR` of the baselines")
	flags.StringSliceVar(only, "only", nil, "select only these steps of the plan: `NAME[,NAME...]`")
}

// rejectZero rejects an explicit zero or empty value for the named flags, which the Go API would take for the default.
func rejectZero(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := command.Flag(name); flag.Changed && flag.Value.String() == flag.DefValue {
			return usage.Errorf("--%s can't be %q: give it another value, or leave it out", name, flag.DefValue)
		}
	}
	return nil
}
