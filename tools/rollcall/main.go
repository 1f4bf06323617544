// Command rollcall judges Kubernetes DaemonSet controllers.
package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/tools/internal/cli"
)

func main() {
	root := &cobra.Command{Use: "rollcall", Short: "rollcall tells whether a Kubernetes DaemonSet controller is correct, and what it costs"}
	root.AddCommand(conformanceCommand(), benchCommand(), compareCommand(), upgradeCommand(), rehearseCommand(), bisectCommand(), exploreCommand(),
		reportCommand(), nightlyCommand(), acceptCommand(), selftestCommand(), mutantsCommand(), listCommand(), fetchCommand(),
		doctorCommand(), cleanCommand(), versionCommand())
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false // The help lists the flags in the order of their declaration.
	}
	cli.Main(root)
}

// result is what a command returns: a pointer, which is nil if the command could not run.
type result interface {
	comparable
	WriteSummary(io.Writer) error
	ExitCode() int
}

// finish prints a result's summary, and ends the command with its exit code. An error decides the exit code instead,
// unless the result is a verdict against the subject.
func finish[Result result](command *cobra.Command, r Result, err error) error {
	var none Result
	if r == none {
		return err
	}
	command.PrintErrln()
	err = errors.Join(err, r.WriteSummary(command.OutOrStdout()))
	if err != nil {
		if r.ExitCode() != 1 {
			return err
		}
		cli.PrintError(command, err.Error())
	}
	return cli.Exit(r.ExitCode())
}
