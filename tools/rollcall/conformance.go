package main

import (
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/suites"
)

func conformanceCommand() *cobra.Command {
	var options suites.Options
	var expectations []string
	command := &cobra.Command{
		Use:   "conformance",
		Short: "Start a cluster and judge a DaemonSet controller",
		Long: `Start a cluster and judge a DaemonSet controller. Progress goes to stderr and the result to stdout.

Exit codes: 0 nothing that gates failed; 1 a verdict against the subject; 2 wrong usage;
3 rollcall or its cluster failed, or nothing was judged; 130 interrupted.`,
		Example: `  rollcall conformance
  rollcall conformance --controller 1.30.3 --focus '^rollout/'
  rollcall conformance --controller my-profile.yaml
  rollcall conformance --controller _output/bin/kube-controller-manager --strict`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if options.Expect, err = parseExpectations(expectations); err != nil {
				return err
			}
			options.Progress = command.ErrOrStderr()
			if terminal.Is(os.Stdin) {
				options.Pause = os.Stdin
			}
			report, err := suites.Run(command.Context(), options)
			return finish(command, report, err)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	addSubjectFlags(command, &options.Controller, &options.Cluster, &options.Kubernetes, &options.Binaries, &options.Out)
	flags.StringVar(&options.Focus, "focus", "", "run only the specs whose ID matches `REGEXP`")
	flags.StringVar(&options.Skip, "skip", "", "skip the specs whose ID matches `REGEXP`")
	flags.StringArrayVar(&expectations, "expect", nil, "fail unless an observed spec sees that behaviour: `ID=NAME`; may be repeated")
	flags.BoolVar(&options.Strict, "strict", false, "let advisory specs and known deviations fail the run too")
	flags.BoolVar(&options.Slow, "slow", false, "include the specs that take minutes")
	flags.BoolVar(&options.Debug, "debug", false, "run one spec at a time with no deadlines, and keep a failed spec's objects; gives no verdict")
	flags.BoolVar(&options.Attach, "attach", false, "with --debug: print the kubeconfig, and wait for a controller that you start yourself")
	flags.StringVar(&options.Shard, "shard", "", "run one of several even parts of the specs: `I/N`, counting from 1")
	flags.IntVar(&options.Parallel, "parallel", 0, "run at most `N` specs side by side (default: 5 a core, up to 16)")
	flags.IntVar(&options.Kubelets, "kubelets", 0, "kind: `N` nodes run pods (default 4)")
	addClusterFlags(command, &options.NodeImage, &options.Keep, &options.Kubeconfig, &options.Context)
	addConsentFlags(command, &options.AllowForeignPods, &options.AllowDisturbance)
	return command
}

func parseExpectations(pairs []string) (map[string]string, error) {
	expect := map[string]string{}
	for _, pair := range pairs {
		id, behaviour, found := strings.Cut(pair, "=")
		if !found {
			return nil, usage.Errorf("--expect: %q is not ID=NAME", pair)
		}
		if earlier, twice := expect[id]; twice && earlier != behaviour {
			return nil, usage.Errorf("--expect: %s is pinned to both %q and %q", id, earlier, behaviour)
		}
		expect[id] = behaviour
	}
	return expect, nil
}
