package main

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/bisect"
	"github.com/rollcall/rollcall/tools/internal/compare"
	"github.com/rollcall/rollcall/tools/internal/upgrade"
)

// addMultiRunFlags adds the flags of a command that runs the specs on several subjects, which its arguments name.
func addMultiRunFlags(flags *pflag.FlagSet, options *suites.Options) {
	addSpecFlags(flags, options)
	addOutFlag(flags, &options.Out)
	addTargetFlags(flags, &options.Target, dedicated, "controller", "kubelets", "keep")
}

func compareCommand() *cobra.Command {
	options := compare.Options{Threshold: compare.DefaultThreshold}
	var selectFailed func() error
	command := &cobra.Command{
		Use:   "compare OLD NEW",
		Short: "Say what changed between two subjects, or two stored runs",
		Long: `Say what changed between two subjects, or two stored runs. Each side is a SUBJECT, as --controller takes it, or a
run's folder. It exits 1 for a regression: a spec that broke, even as a known deviation, or fails in a new way; a newly
broken invariant; or a metric that is both significantly worse and past the threshold.
It exits 3 if the runs could not have shown a regression.`,
		Example: `  rollcall compare 1.30.3 1.34.3
  rollcall compare 1.34.3 fix.diff
  rollcall compare 1.34.3 _output/bin/kube-controller-manager --no-specs --bench fanout --nodes 2000
  rollcall compare 1.32.3 1.33.4 --no-specs --bench fanout/crowded-namespace --pprof
  rollcall compare results/runs/monday results/runs/tuesday`,
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			if err := rejectZero(command, "repeat", "events", "duration", "budget", "subject-qps"); err != nil {
				return err
			}
			options.Old, options.New = args[0], args[1]
			options.Specs.Progress, options.Bench.Stdin = command.ErrOrStderr(), command.InOrStdin()
			if err := selectFailed(); err != nil {
				return err
			}
			comparison, err := compare.Run(command.Context(), options)
			return finish(command, comparison, err)
		},
	}
	flags := command.Flags()
	flags.StringSliceVar(&options.Bench.Scenarios, "bench", nil, "compare benchmarks too: `SCENARIO[/VARIANT]`, several with commas, or all")
	thresholdUsage := fmt.Sprintf("a metric must be worse by more than `PERCENT` to be a regression (default %v)", options.Threshold)
	flags.Func("threshold", thresholdUsage, func(text string) (err error) {
		options.Threshold, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
		return err
	})
	addBenchFlags(flags, &options.Bench, "as many as a change needs to be significant, and more where one is unclear")
	flags.DurationVar(&options.Budget, "budget", 0,
		fmt.Sprintf("fit the benchmarks into `DURATION`, and name what is left out (default %.0fm for --bench all)", compare.DefaultBudget.Minutes()))
	flags.BoolVar(&options.NoSpecs, "no-specs", false, "compare only benchmarks")
	selectFailed = addRerunFlags(flags, &options.Specs, "spec that is worse than on the old side")
	addExpectFlag(flags, &options.Specs)
	addMultiRunFlags(flags, &options.Specs)
	return withTimeout(command)
}

func bisectCommand() *cobra.Command {
	var options suites.Options
	command := &cobra.Command{
		Use:   "bisect SUBJECT SUBJECT...",
		Short: "Find the first subject that behaves differently from the oldest",
		Long: `Find the first subject that behaves differently from the oldest, in the specs of --focus. Give the subjects oldest first.
It assumes one change, and prints the first subject with it as the last line. If the two ends agree, it says so and names none.`,
		Example: `  rollcall bisect 1.30.3 1.31.4 1.32.3 1.33.4 1.34.3 --focus status/follows-taint-added`,
		Args:    cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, subjects []string) error {
			options.Progress = command.ErrOrStderr()
			result, err := bisect.Run(command.Context(), subjects, options)
			return finish(command, result, err)
		},
	}
	addMultiRunFlags(command.Flags(), &options)
	return withTimeout(command)
}

func upgradeCommand() *cobra.Command {
	options := upgrade.Options{Nodes: 6}
	var nodes []int
	command := &cobra.Command{
		Use:   "upgrade SUBJECT SUBJECT...",
		Short: "Rehearse an upgrade, and see whether it restarts daemon pods",
		Long: `Rehearse an upgrade on the local cluster. Give the subjects oldest first. Each step keeps etcd, and swaps the API server
and then the subject. It exits 1 if that replaces a pod, if a rollout in progress doesn't finish, or if an invariant is broken.`,
		Example: `  rollcall upgrade 1.32.3 1.33.4 1.34.3
  kubectl get daemonsets -A -o yaml | rollcall upgrade 1.33.4 1.34.3 --workload - --nodes-from nodes.yaml`,
		Args: cobra.MinimumNArgs(2),
		RunE: func(command *cobra.Command, subjects []string) error {
			if len(nodes) > 1 {
				return usage.Errorf("--nodes: an upgrade runs at one size")
			}
			if len(nodes) == 1 {
				options.Nodes = nodes[0]
			}
			options.Subjects = subjects
			options.Stdin, options.Progress = command.InOrStdin(), command.ErrOrStderr()
			result, err := upgrade.Run(command.Context(), options)
			return finish(command, result, err)
		},
	}
	flags := command.Flags()
	addWorkloadFlags(flags, &options.Workload, &options.NodesFrom)
	addNodesFlag(flags, &nodes, strconv.Itoa(options.Nodes))
	addVerboseFlag(flags)
	addOutFlag(flags, &options.Out)
	addTargetFlags(flags, &options.Target, configurable, "controller", "cover")
	return withTimeout(command)
}
