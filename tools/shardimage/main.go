// Command shardimage builds the image with which the pods of a Job each run one shard.
package main

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/artifacts/shardimage"
	"github.com/rollcall/rollcall/tools/internal/cli"
)

func main() {
	var order shardimage.Order
	command := &cobra.Command{
		Use:   "shardimage [RELEASE...]",
		Short: "Pack rollcall and Kubernetes releases, by default its default one, into an image archive",
		RunE: func(command *cobra.Command, releases []string) error {
			order.Releases, order.Progress = releases, command.ErrOrStderr()
			return shardimage.Build(command.Context(), order)
		},
	}
	command.Flags().StringVar(&order.Rollcall, "rollcall", "bin/rollcall", "the rollcall `FILE` to pack")
	command.Flags().StringVar(&order.Tag, "tag", shardimage.DefaultTag, "the image's `NAME`")
	command.Flags().StringVar(&order.Out, "out", "shard-image.tar", "the `FILE` to write")
	cli.Main(command)
}
