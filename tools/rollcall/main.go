// Command rollcall judges Kubernetes DaemonSet controllers.
package main

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/tools/internal/cli"
)

func main() {
	root := &cobra.Command{Use: "rollcall", Short: "rollcall tells whether a Kubernetes DaemonSet controller is correct, and what it costs"}
	root.AddCommand(conformanceCommand(), benchCommand(), compareCommand(), upgradeCommand(), bisectCommand(), exploreCommand(),
		reportCommand(), nightlyCommand(), acceptCommand(), selftestCommand(), listCommand(), fetchCommand(), doctorCommand(), cleanCommand(), versionCommand())
	cli.Main(root)
}
