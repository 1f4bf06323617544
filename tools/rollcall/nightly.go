package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/tools/internal/nightly"
)

func nightlyCommand() *cobra.Command {
	options := nightly.Options{Replace: map[string]string{}}
	var fetchOnly bool
	command := &cobra.Command{
		Use:   "nightly",
		Short: "Run a plan of subjects, and compare each with its baseline",
		Long: `Run a plan of subjects, and compare each with its baseline. One step that fails doesn't stop the others.
The first line is GREEN, REGRESSION or INFRASTRUCTURE, and the exit code 0, 1 or 3. It never changes the baselines.`,
		Example: `  rollcall nightly --without kind
  rollcall nightly --only 1.37.2 --replace 1.37.2=_output/bin/kube-controller-manager`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Progress = command.ErrOrStderr()
			if fetchOnly {
				return nightly.Fetch(command.Context(), options)
			}
			result, err := nightly.Run(command.Context(), options)
			return finish(command, result, err)
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Plan, "plan", ".ci/nightly.yaml", "the `FILE` that lists the steps")
	addBaselineFlags(flags, &options.Published, &options.Only)
	flags.StringSliceVar(&options.Without, "without", nil, "leave these steps out: `NAME[,NAME...]`")
	flags.Func("replace", "run a subject in place of one of the plan's controllers: `CONTROLLER=SUBJECT`; may be repeated",
		func(pair string) error {
			controller, subject, _ := strings.Cut(pair, "=")
			options.Replace[controller] = subject
			return nil
		})
	addFocusFlag(flags, &options.Focus)
	addSeedFlag(flags, &options.Seed)
	flags.DurationVar(&options.StepTimeout, "step-limit", 90*time.Minute, "time a step out after `DURATION`")
	flags.BoolVar(&fetchOnly, "fetch-only", false, "only download and build what the steps need")
	addOutFlag(flags, &options.Out)
	addNamedTargetFlags(flags, &options.Target, "node-image") // The plan says the rest.
	return command
}

func acceptCommand() *cobra.Command {
	var published string
	var only []string
	command := &cobra.Command{
		Use:   "accept [DIR]",
		Short: "Publish a nightly run as the baselines",
		Long:  "Publish a nightly run as the baselines. DIR is its folder, by default the newest under results/runs.",
		Example: `  rollcall accept
  rollcall accept results/runs/2026-01-31T09-00-00Z --only 1.34.3`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, dirs []string) error {
			if len(dirs) == 0 {
				latest, err := nightly.Latest()
				if err != nil {
					return err
				}
				dirs = []string{latest}
			}
			return nightly.Accept(dirs[0], published, only, command.OutOrStdout())
		},
	}
	addBaselineFlags(command.Flags(), &published, &only)
	return command
}
