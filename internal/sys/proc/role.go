package proc

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"
)

// Role names a job that rollcall's own executable can be started for. It is passed as argv[0]: unlike an environment variable,
// that is not inherited, and it identifies the process in ps.
type Role string

// Serve runs main and exits if this process was started for the role, and returns at once otherwise.
// Call it from init, so that the role works in any executable that links the package, a user's test included.
func (r Role) Serve(main func(args []string) error) {
	if len(os.Args) == 0 || os.Args[0] != string(r) {
		return
	}
	// The output is a pipe to rollcall. If rollcall is killed, SIGPIPE must not cut the grace period short.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if err := main(os.Args[1:]); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", r, err)
		os.Exit(1)
	}
	os.Exit(0)
}
