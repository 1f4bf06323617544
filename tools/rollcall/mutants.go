package main

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/tools/internal/mutants"
)

func mutantsCommand() *cobra.Command {
	var options mutants.Options
	command := &cobra.Command{
		Use:   "mutants",
		Short: "Show which one-line mistakes in Kubernetes' own controller the specs catch",
		Long: `Plant one-line mistakes in the DaemonSet controller of Kubernetes ` + kubebin.Newest.String() + `, and show for each
whether its unit tests catch it, and which spec does. It needs Go, and an hour or more for all.
It exits 1 if a mistake survives the specs, and no reason for that is recorded.`,
		Example: `  rollcall mutants --shard 1/8`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Progress = command.ErrOrStderr()
			result, err := mutants.Run(command.Context(), options)
			return finish(command, result, err)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Shard, "shard", "", "judge only part `I/N` of the mutants")
	flags.StringSliceVar(&options.Only, "only", nil, "judge only the mutants with these `IDS`")
	flags.StringArrayVar(&options.Resume, "resume", nil, "take over what the run in `DIR` has found; may be repeated")
	flags.IntVar(&options.Group, "group", mutants.DefaultGroup, "try up to `N` likely survivors at once; 1 is exact, and much slower")
	addOutFlag(flags, &options.Out)
	return command
}
