package main

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/tools/internal/selftest"
)

func selftestCommand() *cobra.Command {
	var options selftest.Options
	command := &cobra.Command{
		Use:   "selftest",
		Short: "Show that the specs catch defects planted in the reference controller",
		Long: `Plant defects in the reference controller, and show which specs catch each.
It exits 1 if a defect survives, or if no defect fails a spec.`,
		Example: `  rollcall selftest --quick
  rollcall selftest --focus '^rollout/'`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Progress = command.ErrOrStderr()
			result, err := selftest.Run(command.Context(), options)
			return finish(command, result, err)
		},
	}
	flags := command.Flags()
	flags.BoolVar(&options.Quick, "quick", false, "plant only a few defects")
	flags.BoolVar(&options.Matrix, "matrix", false, "run every spec against each defect, not only those aimed at it; takes hours")
	addFocusFlag(flags, &options.Focus)
	addOutFlag(flags, &options.Out)
	addTargetFlags(flags, &options.Target, configurable, "controller", "cluster", "controller-arg", "race", "cover")
	return command
}
