// Command rollcall judges Kubernetes DaemonSet controllers.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/rollcall/rollcall/internal/terminal"
	"github.com/rollcall/rollcall/internal/usage"
)

// The exit codes that don't come from a report.
const (
	exitUsage       = 2
	exitHarness     = 3
	exitInterrupted = 130
)

// exitCode ends the command with no further message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

func main() {
	// client-go's complaints about a cluster that is going down would only bury the real cause.
	klog.SetLogger(logr.Discard())
	log.SetOutput(io.Discard)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// With this, a reader that goes away makes writes fail, and the run still cleans up and writes its report.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	code := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	parsed := false
	root := &cobra.Command{
		Use:              "rollcall",
		Short:            "rollcall tells whether a Kubernetes DaemonSet controller is correct",
		SilenceErrors:    true,
		SilenceUsage:     true,
		PersistentPreRun: func(*cobra.Command, []string) { parsed = true },
	}
	root.AddCommand(conformanceCommand(), listCommand(), doctorCommand(), cleanCommand(), versionCommand())
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)

	command, err := root.ExecuteContextC(ctx)
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case ctx.Err() != nil:
		return exitInterrupted
	case !parsed:
		err = usage.Errorf("%w; see %s --help", err, command.CommandPath())
	}
	if usage.Is(err) {
		fmt.Fprintln(stderr, "rollcall: "+terminal.Plain(strings.Join(strings.Fields(err.Error()), " ")))
		return exitUsage
	}
	fmt.Fprintln(stderr, "rollcall: "+terminal.Plain(err.Error()))
	return exitHarness
}
