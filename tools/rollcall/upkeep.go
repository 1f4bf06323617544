package main

import (
	"fmt"
	"path/filepath"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/about"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/tools/internal/cli"
	"github.com/rollcall/rollcall/tools/internal/upkeep"
)

func doctorCommand() *cobra.Command {
	var target testenv.Target
	command := &cobra.Command{
		Use:     "doctor",
		Short:   "Check that this machine can do a run",
		Long:    "Check that this machine can do a run. It uses no network, and exits 3 if a run could not start.",
		Example: `  rollcall doctor`,
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			checks, err := upkeep.Diagnose(command.Context(), target.Binaries)
			painter := terminal.PainterFor(command.OutOrStdout())
			marks := map[upkeep.Severity]string{
				upkeep.OK:      painter.Paint(terminal.Green, "✓"),
				upkeep.Warning: painter.Paint(terminal.Yellow, "!"),
				upkeep.Blocker: painter.Paint(terminal.Red, "✗"),
			}
			for _, check := range checks {
				fmt.Fprintf(command.OutOrStdout(), "%s %-10s %s\n", marks[check.Severity], check.Topic, terminal.Sanitize(check.Text))
				if check.Severity == upkeep.Blocker {
					err = cli.HarnessFailed
				}
			}
			return err
		},
	}
	addNamedTargetFlags(command.Flags(), &target, "binaries")
	return command
}

func cleanCommand() *cobra.Command {
	var target testenv.Target
	command := &cobra.Command{
		Use:   "clean",
		Short: "Remove what killed runs left behind",
		Long: `Remove the temporary files, processes and kind clusters of runs that were killed or kept, and with
--cluster existing their objects there. Live runs, reports and cached binaries are left alone. On an existing cluster,
a run that is suspended counts as dead, and stops with no verdict if it continues.
The --allow flags have no effect: they are accepted so that the flags of the run can be given as they were.`,
		Example: `  rollcall clean
  rollcall clean --cluster existing --kubeconfig staging.yaml`,
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			removed, err := upkeep.Clean(command.Context(), target.Cluster, command.ErrOrStderr())
			for _, what := range removed {
				fmt.Fprintln(command.OutOrStdout(), "removed "+terminal.Sanitize(what))
			}
			if len(removed) == 0 && err == nil {
				fmt.Fprintln(command.OutOrStdout(), "nothing to remove")
			}
			return err
		},
	}
	addNamedTargetFlags(command.Flags(), &target, "cluster", "kubeconfig", "context", "allow-foreign-pods", "allow-disturbance")
	return command
}

func fetchCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "fetch [RELEASE...]",
		Short:   "Get Kubernetes releases into the cache, and print their folders",
		Example: `  rollcall fetch 1.33.4 1.34.3`,
		RunE: func(command *cobra.Command, releases []string) error {
			sets, err := kubebin.FetchAll(command.Context(), releases, command.ErrOrStderr())
			for _, set := range sets {
				fmt.Fprintln(command.OutOrStdout(), filepath.Dir(set.APIServer))
			}
			return err
		},
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "version",
		Short:   "Print rollcall's version",
		Example: `  rollcall version`,
		Args:    cobra.NoArgs,
		Run: func(command *cobra.Command, _ []string) {
			fmt.Fprintf(command.OutOrStdout(), "rollcall %s (%s, %s/%s, Kubernetes %v by default)\n",
				about.Version(), runtime.Version(), runtime.GOOS, runtime.GOARCH, kubebin.Default)
		},
	}
}
