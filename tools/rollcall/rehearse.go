package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/sim/miniature"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/tools/internal/rehearse"
)

func rehearseCommand() *cobra.Command {
	var options rehearse.Options
	var nodes []int
	command := &cobra.Command{
		Use:   "rehearse --workload PATH [--nodes-from FILE] [CHANGE]",
		Short: "Show what a change to your cluster will do to your daemons",
		Long: `Show what a change will do to your daemons, on a local copy of your cluster with the real controller and scheduler.
It reads files, and never touches your cluster. With no change it shows where each DaemonSet runs.
It exits 1 if a rollout doesn't finish, or if a node that stays ends without a daemon that it had.`,
		Example: `  kubectl get nodes -o json > nodes.json; kubectl get daemonsets,pods,priorityclasses -A -o json > daemons.json
  rollcall rehearse --workload daemons.json --nodes-from nodes.json --controller 1.33.4 --unlabel pool --on pool=gpu
  rollcall rehearse --workload daemons.json --nodes-from nodes.json --roll cilium --dead-nodes 2
  rollcall rehearse --workload daemons.json --nodes-from nodes.json --scale-down karpenter`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := rejectZero(command, "on", "project"); err != nil {
				return err
			}
			if len(nodes) > 1 || len(nodes) == 1 && nodes[0] == 0 {
				return usage.Errorf("--nodes: a rehearsal runs at one size, of at least 1")
			} else if len(nodes) == 1 {
				options.Nodes = nodes[0]
			}
			options.Stdin, options.Progress = command.InOrStdin(), command.ErrOrStderr()
			report, err := rehearse.Run(command.Context(), options)
			return finish(command, report, err)
		},
	}
	flags := command.Flags()
	addWorkloadFlags(flags, &options.Workload, &options.NodesFrom)
	addNodesFlag(flags, &nodes, fmt.Sprintf("your own, up to %d", miniature.MaxOwnNodes))
	flags.StringArrayVar(&options.Roll, "roll", nil, "roll a new version of the DaemonSet `NAME` out, or of all")
	flags.DurationVar(&options.Rollout.PodStart, "pod-start", rehearse.DefaultPodStart, "roll: a new pod takes `DURATION` to turn Ready")
	flags.IntVar(&options.Rollout.DeadNodes, "dead-nodes", 0, "roll: `N` nodes have stopped answering")
	flags.DurationVar(&options.Rollout.ClockSkew, "clock-skew", 0, "roll: the nodes' clocks are ahead by `DURATION`, or behind if it is negative")
	flags.BoolVar(&options.Rollout.NeverReady, "never-ready", false, "roll: the new version never turns Ready")
	flags.IntVar(&options.Rollout.Project, "project", 0, "roll: also give a projection of the time for `NODES` nodes")
	flags.StringArrayVar(&options.Label, "label", nil, "put the label `KEY=VALUE` on the nodes")
	flags.StringArrayVar(&options.Unlabel, "unlabel", nil, "remove the label `KEY` from the nodes")
	flags.StringArrayVar(&options.Taint, "taint", nil, "put the taint `KEY[=VALUE]:EFFECT` on the nodes")
	flags.StringArrayVar(&options.ScaleDown, "scale-down", nil, "remove the nodes as `AUTOSCALER` does: cluster-autoscaler or karpenter")
	flags.StringVar(&options.On, "on", "", "change only the nodes that match the label `SELECTOR` (default: all, or for --scale-down one of each pool)")
	addVerboseFlag(flags)
	addOutFlag(flags, &options.Out)
	addTargetFlags(flags, &options.Target, configurable, "race", "cover")
	return withTimeout(command)
}
