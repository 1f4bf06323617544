// Package cli is what rollcall's commands share: signals, error lines and exit codes.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// The exit codes that don't come from a report: wrong usage, a failure of rollcall or its cluster, and a signal.
const (
	Usage         Exit = 2
	HarnessFailed Exit = 3
	Interrupted   Exit = 130
)

// Exit is an error that ends the command with the given exit code, and prints nothing.
type Exit int

func (c Exit) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Main runs a command, and exits with its code.
func Main(root *cobra.Command) {
	// client-go's log messages about a cluster that is shutting down would only hide the real cause.
	klog.SetLogger(logr.Discard())
	log.SetOutput(io.Discard)
	secret.AddEnvironment()
	root.SetOut(terminal.Stream{File: os.Stdout})
	root.SetErr(terminal.Stream{File: os.Stderr})
	exit(Run(watchSignals(), root))
}

// Run runs a command, prints its error, and returns its exit code.
func Run(ctx context.Context, root *cobra.Command) Exit {
	parsed := false
	root.SilenceErrors, root.SilenceUsage = true, true
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	command, err := root.ExecuteContextC(ctx)
	var code Exit
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return code
	case ctx.Err() != nil:
		return Interrupted
	case !parsed:
		err = usage.Errorf("%w; see %s --help", err, command.CommandPath())
	}
	if usage.Is(err) { // Wrong usage gets a single line.
		message, output := err.Error(), usage.Output(err)
		line := strings.Join(strings.Fields(secret.Mask(strings.TrimSuffix(message, output))), " ")
		PrintError(root, strings.TrimSpace(line+"\n"+output))
		return Usage
	}
	PrintError(root, err.Error())
	return HarnessFailed
}

// PrintError writes an error message to the standard error, after the program's name.
func PrintError(command *cobra.Command, message string) {
	command.PrintErrln(command.Root().Name() + ": " + terminal.Sanitize(message))
}
