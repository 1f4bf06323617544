// Command rollcall judges Kubernetes DaemonSet controllers.
package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/tools/internal/cli"
)

func main() { cli.Main(rootCommand()) }

func rootCommand() *cobra.Command {
	root := &cobra.Command{Use: "rollcall", Short: "rollcall tells whether a Kubernetes DaemonSet controller is correct, and what it costs"}
	root.AddCommand(conformanceCommand(), benchCommand(), compareCommand(), upgradeCommand(), rehearseCommand(), bisectCommand(), exploreCommand(),
		reportCommand(), nightlyCommand(), acceptCommand(), selftestCommand(), mutantsCommand(), listCommand(), fetchCommand(),
		doctorCommand(), cleanCommand(), versionCommand())
	for _, command := range root.Commands() {
		command.Flags().SortFlags = false // The help lists the flags in the order of their declaration.
		addCompletions(command)
	}
	return root
}

// result is what a command returns: a pointer, which is nil if the command could not run.
type result interface {
	comparable
	summarizer
	ExitCode() int
}

type summarizer interface{ WriteSummary(io.Writer) error }

// verboseSummarizer is the result of a command that has --verbose.
type verboseSummarizer interface{ WriteVerboseSummary(io.Writer) error }

func printSummary(command *cobra.Command, s summarizer) error {
	verbose, _ := command.Flags().GetBool("verbose") // It is false for a command without the flag.
	if long, ok := s.(verboseSummarizer); ok && verbose {
		return long.WriteVerboseSummary(command.OutOrStdout())
	}
	return s.WriteSummary(command.OutOrStdout())
}

// finish prints a result's summary, and ends the command with its exit code. An error decides the exit code instead,
// unless the result is a verdict against the subject.
func finish[Result result](command *cobra.Command, r Result, err error) error {
	var none Result
	if r == none {
		return err
	}
	command.PrintErrln()
	err = errors.Join(err, printSummary(command, r))
	if err != nil {
		if r.ExitCode() != 1 {
			return err
		}
		cli.PrintError(command, err.Error())
	}
	return cli.Exit(r.ExitCode())
}
