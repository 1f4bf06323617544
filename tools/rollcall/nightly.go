package main

import (
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/tools/internal/nightly"
)

func nightlyCommand() *cobra.Command {
	var options nightly.Options
	var replacements []string
	var fetchOnly bool
	var seed func() uint64
	command := &cobra.Command{
		Use:   "nightly",
		Short: "Run a plan of subjects, and set each against its baseline",
		Long: `Run a plan of subjects, and set each against its baseline. One step that fails doesn't stop the others.
The first line is GREEN, REGRESSION or INFRASTRUCTURE, and the exit code 0, 1 or 3. It never changes the baselines.`,
		Example: `  rollcall nightly --without kind
  rollcall nightly --only 1.37.2 --replace 1.37.2=_output/bin/kube-controller-manager`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Replace, options.Progress = map[string]string{}, command.ErrOrStderr()
			for _, pair := range replacements {
				planned, instead, _ := strings.Cut(pair, "=")
				options.Replace[planned] = instead
			}
			options.Seed = seed()
			if fetchOnly {
				return nightly.Fetch(command.Context(), options)
			}
			night, err := nightly.Run(command.Context(), options)
			return finish(command, night, err)
		},
	}
	flags := flagsOf(command)
	flags.StringVar(&options.Plan, "plan", ".ci/nightly.yaml", "the `FILE` that lists the steps")
	addBaselineFlags(flags, &options.Published, &options.Only)
	flags.StringSliceVar(&options.Without, "without", nil, "leave these steps out: `NAME[,NAME...]`")
	flags.StringArrayVar(&replacements, "replace", nil, "run another subject in place of one of the plan's controllers: `CONTROLLER=SUBJECT`; may be repeated")
	addFocusFlag(flags, &options.Focus)
	seed = addSeedFlag(flags)
	flags.DurationVar(&options.StepLimit, "step-limit", 90*time.Minute, "end a step that takes longer than `DURATION`")
	flags.BoolVar(&fetchOnly, "fetch-only", false, "only download and build what the steps need")
	addOutFlag(flags, &options.Out)
	addTargetFlags(flags, &options.Target, dedicated, "controller", "kubernetes", "binaries", "cluster", "kubelets", "keep")
	return command
}

func acceptCommand() *cobra.Command {
	var into string
	var only []string
	command := &cobra.Command{
		Use:   "accept [NIGHT]",
		Short: "Make a night's runs the baselines",
		Long:  "Make a night's runs the baselines. NIGHT is its folder, and by default the newest under results/runs.",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, nights []string) error {
			if len(nights) == 0 {
				latest, err := nightly.Latest()
				if err != nil {
					return err
				}
				nights = []string{latest}
			}
			return nightly.Accept(nights[0], into, only, command.OutOrStdout())
		},
	}
	addBaselineFlags(flagsOf(command), &into, &only)
	return command
}
