package main

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/bench"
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
		Long: `Measure what a DaemonSet controller costs at scale. With no arguments it runs every scenario but peer.
` + scenarios.String() + `

It exits 1 if the subject crashes, doesn't converge or breaks an invariant. Missed events or a stall mark the figures.`,
		Example: `  rollcall bench
  rollcall bench converge fanout/own-pod --nodes 500,2000,5000 --repeat 6
  kubectl get daemonsets -A -o yaml | rollcall bench --workload - --nodes-from nodes.yaml --nodes 1000`,
		RunE: func(command *cobra.Command, args []string) error {
			if err := refuseZero(command, "repeat", "events", "subject-qps", "fleet-shards"); err != nil {
				return err
			}
			options.Scenarios, options.Stdin, options.Progress = args, command.InOrStdin(), command.ErrOrStderr()
			report, err := bench.Run(command.Context(), options)
			return finish(command, report, err)
		},
	}
	flags := command.Flags()
	flags.SortFlags = false
	addSubjectFlags(command, &options.Controller, &options.Cluster, &options.Kubernetes, &options.Binaries, &options.Out)
	flags.IntVar(&options.Repeat, "repeat", 0, "measure everything `N` times (default 1)")
	addBenchFlags(command, &options)
	flags.BoolVar(&options.NoTap, "no-tap", false, "let the subject talk to the API server directly; its requests are then neither counted nor judged")
	flags.BoolVar(&options.Pprof, "pprof", false, "save the subject's CPU and heap profiles beside the logs")
	flags.StringVar(&options.MetricsAddr, "metrics-addr", "", "serve live metrics on a loopback `ADDRESS`, such as 127.0.0.1:9464")
	flags.StringVar(&options.Pushgateway, "pushgateway", "", "push the results to the Pushgateway at `URL`")
	flags.IntVar(&options.FleetShards, "fleet-shards", 0, "kind, existing: run the fleet as `N` pods in the cluster")
	flags.StringVar(&options.FleetImage, "fleet-image", "", "existing: the `IMAGE` of those pods, which make image builds")
	addClusterFlags(command, &options.NodeImage, &options.Keep, &options.Kubeconfig, &options.Context)
	addConsentFlags(command, &options.AllowForeignPods, &options.AllowDisturbance)
	return command
}

// addBenchFlags adds those that shape what is measured.
func addBenchFlags(command *cobra.Command, options *bench.Options) {
	flags := command.Flags()
	flags.IntSliceVar(&options.Nodes, "nodes", nil, "the cluster's size, or several to sweep: `N[,N...]` (default 200)")
	flags.IntVar(&options.Events, "events", 0, "a stream of events has `N` of them (default 30)")
	addWorkloadFlags(command, &options.Workload, &options.NodesFrom)
	flags.BoolVar(&options.Scheduler, "scheduler", false, "have the real scheduler bind all pods")
	flags.IntVar(&options.SubjectQPS, "subject-qps", 0, "limit the subject's client to `N` requests a second (default: lifted to 5000)")
}

func addWorkloadFlags(command *cobra.Command, workload, nodesFrom *string) {
	command.Flags().StringVar(workload, "workload", "", "use your own DaemonSets: the `PATH` of a file or a folder, or - for the standard input")
	command.Flags().StringVar(nodesFrom, "nodes-from", "", "give the nodes the labels, taints and sizes of those in `FILE`, from kubectl get nodes -o yaml")
}
