package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/suites"
)

func conformanceCommand() *cobra.Command {
	var options suites.Options
	var selectFailed func() error
	command := &cobra.Command{
		Use:   "conformance",
		Short: "Start a cluster and judge a DaemonSet controller",
		Long: `Start a cluster and judge a DaemonSet controller. Progress goes to stderr and the result to stdout.

Exit codes: 0 no gating spec or invariant failed; 1 a verdict against the subject; 2 wrong usage;
3 rollcall or its cluster failed, or nothing was judged; 130 interrupted.`,
		Example: `  rollcall conformance
  rollcall conformance --controller 1.30.3 --focus '^rollout/'
  rollcall conformance --controller ~/kubernetes --race --cover
  rollcall conformance --controller fix.diff --failed results/runs/2026-01-31T09-00-00Z
  rollcall conformance --controller my-profile.yaml
  rollcall conformance --controller _output/bin/kube-controller-manager --strict`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Progress = command.ErrOrStderr()
			if terminal.IsInteractive(os.Stdin) {
				options.Pause = os.Stdin
			}
			if err := selectFailed(); err != nil {
				return err
			}
			report, err := suites.Run(command.Context(), options)
			return finish(command, report, err)
		},
	}
	flags := command.Flags()
	addTargetFlags(flags, &options.Target, cluster.Any)
	addOutFlag(flags, &options.Out)
	addSpecFlags(flags, &options)
	selectFailed = addRerunFlags(flags, &options, "spec that fails the run")
	addExpectFlag(flags, &options)
	flags.BoolVar(&options.Strict, "strict", false, "let advisory specs and known deviations fail the run too")
	flags.BoolVar(&options.Debug, "debug", false,
		"run one spec at a time with no deadlines, and keep a failed spec's objects; gives no verdict")
	flags.BoolVar(&options.Attach, "attach", false, "with --debug: print the kubeconfig, and wait for a controller that you start yourself")
	flags.StringVar(&options.Shard, "shard", "", "run one of several equal shards of the specs: `I/N`, counting from 1")
	addVerboseFlag(flags)
	addParallelFlag(flags, &options.Parallel)
	return withTimeout(command)
}
