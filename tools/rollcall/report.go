package main

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/cli"
	"github.com/rollcall/rollcall/internal/merge"
	"github.com/rollcall/rollcall/internal/usage"
	"github.com/rollcall/rollcall/results"
)

func reportCommand() *cobra.Command {
	var merging bool
	var out string
	command := &cobra.Command{
		Use:   "report RUN...",
		Short: "Show stored runs, or join the runs of shards",
		Long: `Show stored runs. With --merge, join the runs of all shards into one, and exit as that run would have.
A RUN is a run's folder or its report.json.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, runs []string) error {
			if merging {
				report, err := merge.Runs(runs, out)
				if err == nil {
					err = report.WriteSummary(command.OutOrStdout())
				}
				if err != nil {
					return err
				}
				return cli.Exit(report.ExitCode())
			}
			if out != "" {
				return usage.Errorf("--out goes with --merge")
			}
			for _, run := range runs {
				report, err := results.Load(run)
				if err == nil {
					err = report.WriteSummary(command.OutOrStdout())
				}
				if err != nil {
					return err
				}
			}
			return nil
		},
	}
	command.Flags().BoolVar(&merging, "merge", false, "join the runs of all shards into one")
	command.Flags().StringVar(&out, "out", "", "the `DIR` to write the joined run to (default: a new one under results/runs)")
	return command
}
