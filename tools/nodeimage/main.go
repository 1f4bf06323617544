// Command nodeimage builds a kind node image without a container registry.
package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/tools/internal/cli"
	"github.com/rollcall/rollcall/tools/internal/nodeimage"
)

func main() { cli.Main(newCommand()) }

func newCommand() *cobra.Command {
	var options nodeimage.Options
	command := &cobra.Command{
		Use:   "nodeimage --out FILE",
		Short: "Build a kind node image for podman load or docker load, and print its name",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options.Progress = command.ErrOrStderr()
			tag, err := nodeimage.Build(command.Context(), options)
			if err == nil {
				fmt.Fprintln(command.OutOrStdout(), tag)
			}
			return err
		},
	}
	flags := command.Flags()
	flags.StringVar(&options.Kubernetes, "kubernetes", kubebin.Default.String(), "the Kubernetes `VERSION`")
	flags.StringVar(&options.Out, "out", "", "the archive `FILE` to write")
	flags.StringVar(&options.Tag, "tag", "", "the image's `NAME` (default "+nodeimage.Repository+":VERSION)")
	return command
}
