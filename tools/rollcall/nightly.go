package main

import (
	"math/rand/v2"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/tools/internal/nightly"
)

const published = "results/published"

func nightlyCommand() *cobra.Command {
	var options nightly.Options
	var replacements []string
	var fetchOnly bool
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
			if !command.Flags().Changed("seed") {
				options.Seed = rand.Uint64N(1e9)
			}
			if fetchOnly {
				return nightly.Fetch(command.Context(), options)
			}
			night, err := nightly.Run(command.Context(), options)
			return finish(command, night, err)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	flags.StringVar(&options.Plan, "plan", ".ci/nightly.yaml", "the `FILE` that lists the steps")
	flags.StringVar(&options.Published, "published", published, "the `DIR` of the baselines")
	flags.StringSliceVar(&options.Only, "only", nil, "run only these steps: `NAME[,NAME...]`")
	flags.StringSliceVar(&options.Without, "without", nil, "leave these steps out: `NAME[,NAME...]`")
	flags.StringArrayVar(&replacements, "replace", nil, "run another subject in place of one of the plan's controllers: `CONTROLLER=SUBJECT`; may be repeated")
	flags.StringVar(&options.Focus, "focus", "", "run only the specs whose ID matches `REGEXP`")
	flags.StringVar(&options.NodeImage, "node-image", "", "kind: the nodes' `IMAGE` (default: kindest/node of the release)")
	flags.Uint64Var(&options.Seed, "seed", 0, "the number `N` that decides the scenarios to explore (default: a random one, which is printed)")
	flags.DurationVar(&options.StepLimit, "step-limit", 90*time.Minute, "end a step that takes longer than `DURATION`")
	flags.BoolVar(&fetchOnly, "fetch-only", false, "only download and build what the steps need")
	flags.StringVar(&options.Out, "out", "", "the `DIR` to write the night to (default: a new one under results/runs)")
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
	command.Flags().StringVar(&into, "published", published, "the `DIR` of the baselines")
	command.Flags().StringSliceVar(&only, "only", nil, "publish only the runs of these steps: `NAME[,NAME...]`")
	return command
}
