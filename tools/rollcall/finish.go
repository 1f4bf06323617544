package main

import (
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/tools/internal/cli"
)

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
