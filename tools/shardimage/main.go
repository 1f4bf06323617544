// Command shardimage builds the image for a Job whose pods each run one shard of the specs.
package main

import (
	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/artifacts/shardimage"
	"github.com/rollcall/rollcall/tools/internal/cli"
)

func main() {
	var options shardimage.Options
	command := &cobra.Command{
		Use:   "shardimage [RELEASE...]",
		Short: "Pack rollcall and Kubernetes releases (the default release if none is named) into an image archive",
		RunE: func(command *cobra.Command, releases []string) error {
			options.Releases = releases
			options.Progress = command.ErrOrStderr()
			return shardimage.Build(command.Context(), options)
		},
	}
	command.Flags().StringVar(&options.Rollcall, "rollcall", "bin/rollcall", "the rollcall `FILE` to pack")
	command.Flags().StringVar(&options.Tag, "tag", shardimage.DefaultTag, "the image's `NAME`")
	command.Flags().StringVar(&options.Out, "out", "shard-image.tar", "the `FILE` to write")
	cli.Main(command)
}
