package main

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/suites"
)

func exploreCommand() *cobra.Command {
	var options suites.ExploreOptions
	var seed uint64
	command := &cobra.Command{
		Use:   "explore",
		Short: "Look for bugs with generated scenarios, or replay one",
		Long: `Look for bugs with generated scenarios. Each finding is shrunk to a minimal scenario, and saved in findings/.
It exits 1 for a finding that isn't a known deviation, and with --replay if the scenario fails.`,
		Example: `  rollcall explore --controller 1.30.3 --seed 1 --duration 10m
  rollcall explore --controller my-profile.yaml --replay findings/availability-budget-after-roll.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := rejectZero(command, "duration", "replay"); err != nil {
				return err
			}
			if command.Flags().Changed("seed") {
				options.Seed = &seed
			}
			options.Progress = command.ErrOrStderr()
			report, err := suites.Explore(command.Context(), options)
			return finish(command, report, err)
		},
	}
	flags := command.Flags()
	addSeedFlag(flags, &seed)
	flags.DurationVar(&options.Duration, "duration", 0,
		"generate scenarios for `D`, such as 90s or 1h (default 5m); shrinking the findings may take longer")
	flags.BoolVar(&options.FailFast, "fail-fast", false, "stop at the first finding that isn't a known deviation")
	flags.StringVar(&options.Replay, "replay", "", "replay the scenario in `FILE` instead of generating any")
	addParallelFlag(flags, &options.Parallel)
	addOutFlag(flags, &options.Out)
	addTargetFlags(flags, &options.Target, dedicated, "kubelets", "keep")
	return withTimeout(command)
}
