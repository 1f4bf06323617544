package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/suites"
)

func listCommand() *cobra.Command {
	var asJSON bool
	options := suites.Options{Slow: true}
	command := &cobra.Command{
		Use:   "list",
		Short: "List the specs with their levels and promises",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			specs, err := options.List()
			if err != nil {
				return err
			}
			if asJSON {
				encoder := json.NewEncoder(command.OutOrStdout())
				encoder.SetIndent("", "  ")
				return encoder.Encode(specs)
			}
			table := tabwriter.NewWriter(command.OutOrStdout(), 0, 0, 2, ' ', 0)
			for _, spec := range specs {
				if len(spec.Behaviours) > 0 {
					spec.Promise += " (" + strings.Join(spec.Behaviours, " or ") + ")"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\n", terminal.Sanitize(spec.ID), spec.Level, terminal.Sanitize(spec.Promise))
			}
			return table.Flush()
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, which also has the source of each spec's promise")
	addSelectionFlags(command.Flags(), &options)
	return command
}
