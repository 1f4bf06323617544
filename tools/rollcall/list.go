package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

func listCommand() *cobra.Command {
	var asJSON bool
	options := suites.Options{Slow: true}
	command := &cobra.Command{
		Use:   "list [SPEC]",
		Short: "List the specs with their levels and promises, or show one with its ground and the releases that fail it",
		Example: `  rollcall list --focus '^rollout/'
  rollcall list status/follows-taint-added`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, ids []string) error {
			specs, err := options.List()
			if err != nil {
				return err
			}
			if len(ids) == 1 {
				specs = lists.Filter(specs, func(spec suites.Info) bool { return spec.ID == ids[0] })
				if len(specs) == 0 {
					return usage.Errorf("no spec has the ID %q; rollcall list --focus finds those that match a pattern", ids[0])
				}
			}
			switch out := command.OutOrStdout(); {
			case asJSON:
				encoder := json.NewEncoder(out)
				encoder.SetIndent("", "  ")
				return encoder.Encode(specs)
			case len(ids) == 1:
				return printRows(out, describeSpec(specs[0]))
			default:
				return printRows(out, lists.Map(specs, specRow))
			}
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON, which also has the source of each spec's promise")
	addSelectionFlags(command.Flags(), &options)
	return command
}

func specRow(spec suites.Info) []string {
	if len(spec.Behaviours) > 0 {
		spec.Promise += " (" + strings.Join(spec.Behaviours, " or ") + ")"
	}
	return []string{spec.ID, string(spec.Level), spec.Promise}
}

func describeSpec(spec suites.Info) [][]string {
	outcomes := results.PublishedOutcomes(spec.ID)
	releases := func(failed bool) string {
		alike := lists.Filter(outcomes, func(o results.ReleaseOutcome) bool { return o.Failed == failed })
		return strings.Join(lists.Map(alike, func(o results.ReleaseOutcome) string { return o.Release.String() }), ", ")
	}
	noFailure := "none of the published releases"
	if len(outcomes) == 0 {
		noFailure = "unknown, since no published run has judged it"
	}
	return slices.DeleteFunc([][]string{
		{"spec", spec.ID}, {"level", string(spec.Level)}, {"promise", spec.Promise}, {"allows", strings.Join(spec.Behaviours, " or ")},
		{"ground", spec.Source}, {"requires", strings.Join(spec.Requires, ", ")}, {"feature gate", spec.Gate},
		{"fails on", cmp.Or(releases(true), noFailure)}, {"passes on", releases(false)},
	}, func(row []string) bool { return row[1] == "" })
}

func printRows(w io.Writer, rows [][]string) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(table, strings.Join(lists.Map(row, terminal.Sanitize), "\t"))
	}
	return table.Flush()
}
