package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/cluster"
)

func benchCommand() *cobra.Command {
	var options bench.Options
	var scenarios strings.Builder
	for _, s := range bench.List() {
		fmt.Fprintf(&scenarios, "\n  %-10s %s\n  %10s %s", s.Name, s.Question, "", strings.Join(s.Variants, ", "))
	}
	command := &cobra.Command{
		Use:   "bench [SCENARIO[/VARIANT]...]",
		Short: "Measure what a DaemonSet controller costs at scale",
		Long: `Measure what a DaemonSet controller costs at scale. With no arguments it runs every scenario but churn and peer.
` + scenarios.String() + `

It exits 1 if the subject crashes, doesn't converge or breaks an invariant.
Missed events or a stall mark the metrics as invalid.`,
		Example: `  rollcall bench
  rollcall bench converge fanout/own-pod --nodes 500,2000,5000 --repeat 6
  kubectl get daemonsets -A -o yaml | rollcall bench --workload - --nodes-from nodes.yaml --nodes 1000`,
		RunE: func(command *cobra.Command, args []string) error {
			if err := rejectZero(command, "repeat", "events", "duration", "subject-qps", "fleet-shards"); err != nil {
				return err
			}
			options.Scenarios = args
			options.Stdin, options.Progress = command.InOrStdin(), command.ErrOrStderr()
			report, err := bench.Run(command.Context(), options)
			return finish(command, report, err)
		},
	}
	flags := command.Flags()
	addBenchFlags(flags, &options, "1")
	flags.BoolVar(&options.NoTap, "no-tap", false,
		"let the subject talk to the API server directly; its requests are then neither counted nor judged")
	flags.StringVar(&options.MetricsAddr, "metrics-addr", "", "serve live metrics on a loopback `ADDRESS`, such as 127.0.0.1:9464")
	flags.StringVar(&options.Pushgateway, "pushgateway", "", "push the results to the Pushgateway at `URL`")
	flags.IntVar(&options.FleetShards, "fleet-shards", 0, "kind, existing: run the fleet as `N` pods in the cluster")
	flags.StringVar(&options.FleetImage, "fleet-image", "", "existing: the `IMAGE` of the fleet's pods, as built by make image")
	addVerboseFlag(flags)
	addOutFlag(flags, &options.Out)
	addTargetFlags(flags, &options.Target, cluster.Any, "kubelets", "race", "cover")
	return withTimeout(command)
}
