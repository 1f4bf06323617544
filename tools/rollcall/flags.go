package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/tools/internal/cli"
)

func addSubjectFlags(command *cobra.Command, controller, cluster, kubernetes, binaries, out *string) {
	flags := command.Flags()
	flags.StringVar(controller, "controller", "", "the `SUBJECT`: a release such as 1.30.3 or 1.30, the path of a profile or of a kube-controller-manager, kruise, or reference (default "+kubebin.Default.String()+")")
	flags.StringVar(cluster, "cluster", "local", "the `KIND` of cluster to run on: local, kind or existing")
	addPlaneFlags(command, kubernetes, binaries, out)
}

func addPlaneFlags(command *cobra.Command, kubernetes, binaries, out *string) {
	flags := command.Flags()
	flags.StringVar(kubernetes, "kubernetes", "", "the control plane's `VERSION` (default: the subject's)")
	flags.StringVar(binaries, "binaries", "", "a `DIR` with kube-apiserver, kube-controller-manager and kube-scheduler, looked in first")
	flags.StringVar(out, "out", "", "the `DIR` to write the run to (default: a new one under results/runs)")
}

func addClusterFlags(command *cobra.Command, nodeImage *string, keep *bool, kubeconfig, context *string) {
	flags := command.Flags()
	flags.StringVar(nodeImage, "node-image", "", "kind: the nodes' `IMAGE` (default: kindest/node of the release)")
	flags.BoolVar(keep, "keep", false, "kind: leave the cluster up, until rollcall clean")
	addAccessFlags(command, kubeconfig, context)
}

// addConsentFlags adds the flags by which the user accepts what a run does to an existing cluster.
func addConsentFlags(command *cobra.Command, allowForeignPods, allowDisturbance *bool) {
	flags := command.Flags()
	flags.BoolVar(allowForeignPods, "allow-foreign-pods", false, "existing: go on even if the cluster's own workloads will put pods on the run's nodes")
	flags.BoolVar(allowDisturbance, "allow-disturbance", false, "existing: this cluster may be disturbed, so go on whatever the check before the run finds")
}

func addAccessFlags(command *cobra.Command, kubeconfig, context *string) {
	command.Flags().StringVar(kubeconfig, "kubeconfig", "", "existing: the `FILE` that names the cluster; the ambient one is never used")
	command.Flags().StringVar(context, "context", "", "existing: the `NAME` of the context in that file (default: its current one)")
}

// refuseZero is for the numbers whose 0 the Go API takes for the default.
func refuseZero(command *cobra.Command, names ...string) error {
	for _, name := range names {
		if flag := command.Flags().Lookup(name); flag != nil && flag.Changed && flag.Value.String() == "0" {
			return usage.Errorf("--%s: 0 is too few; it takes 1 or more", name)
		}
	}
	return nil
}

// outcome is what a command has found. It is nil if the command was used wrongly.
type outcome interface {
	comparable
	WriteSummary(io.Writer) error
	ExitCode() int
}

// finish prints the summary, and ends the command as that says.
func finish[Outcome outcome](command *cobra.Command, found Outcome, err error) error {
	var none Outcome
	if found == none {
		return err
	}
	command.PrintErrln()
	err = errors.Join(err, found.WriteSummary(command.OutOrStdout()))
	if err != nil && found.ExitCode() != 1 {
		return err
	} else if err != nil { // A verdict against the subject comes first.
		command.PrintErrln(command.Root().Name() + ": " + terminal.Plain(err.Error()))
	}
	return cli.Exit(found.ExitCode())
}
