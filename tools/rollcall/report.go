package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/tools/internal/cli"
	"github.com/rollcall/rollcall/tools/internal/merge"
	"github.com/rollcall/rollcall/tools/internal/rejudge"
)

func reportCommand() *cobra.Command {
	var merging, rejudging bool
	var out string
	command := &cobra.Command{
		Use:   "report RUN...",
		Short: "Show stored runs, judge them again, or join the runs of shards",
		Long: `Show stored runs, and write them as report.html and report.md.
With --merge, join the runs of all shards into one. With --rejudge, check the invariants
over their histories again. Both exit as such a run would have. A RUN is a run's folder or its report.json.`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, runs []string) error {
			if merging {
				merged, err := merge.Runs(runs, out)
				if err != nil {
					return err
				}
				runs = []string{merged.Dir}
			} else if !rejudging {
				runs = withReports(command, runs)
			}
			code := 0
			var reports []*results.Report
			for _, run := range runs {
				report, err := loadRun(command, run, rejudging)
				if err == nil {
					report = runfolder.Masked(report)
					err = report.WriteSummary(command.OutOrStdout())
				}
				if err != nil {
					return err
				}
				reports = append(reports, report)
				if (merging || rejudging) && code != 1 { // A verdict against a subject comes first.
					code = cmp.Or(report.ExitCode(), code)
				}
			}
			if !merging && (!rejudging || out != "") {
				if err := writePages(command, out, reports); err != nil {
					return err
				}
			}
			return cli.Exit(code)
		},
	}
	command.Flags().BoolVar(&merging, "merge", false, "join the runs of all shards into one")
	command.Flags().BoolVar(&rejudging, "rejudge", false, "check the invariants over the stored histories, with no cluster; changes no run")
	addOutFlag(command.Flags(), &out)
	command.Flags().Lookup("out").Usage += "; the pages of a single run go into its own folder by default"
	return command
}

// withReports passes over what else results/runs/* matches, such as a comparison's folder. If that leaves nothing,
// it keeps all, so that loading them says what is wrong.
func withReports(command *cobra.Command, runs []string) []string {
	var kept, passed []string
	for _, run := range runs {
		_, err := os.Stat(run)
		if _, within := os.Stat(filepath.Join(run, results.ReportFile)); err == nil && errors.Is(within, fs.ErrNotExist) {
			passed = append(passed, run)
		} else {
			kept = append(kept, run)
		}
	}
	if len(kept) == 0 {
		return runs
	}
	for _, run := range passed {
		progress.Note(command.ErrOrStderr(), "%s is left out, since it has no %s", run, results.ReportFile)
	}
	return kept
}

// writePages only notes a failure in a folder that the user didn't name: a run that is read-only can still be shown.
// A file of the user's that is in the way is an error there too.
func writePages(command *cobra.Command, out string, reports []*results.Report) error {
	folder, err := runfolder.ForPages(out, reports)
	if err == nil {
		err = folder.WritePages(page.Of(nil, reports...))
	}
	if err == nil {
		progress.Note(command.ErrOrStderr(), "the page is %s", filepath.Join(folder.Dir, page.HTMLFile))
	} else if out == "" && !errors.Is(err, runfolder.ErrInTheWay) {
		progress.Note(command.ErrOrStderr(), "the page can't be written: %v", err)
		return nil
	}
	return err
}

func loadRun(command *cobra.Command, run string, rejudging bool) (*results.Report, error) {
	if !rejudging {
		return results.Load(run)
	}
	again, err := rejudge.Run(run)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Outcomes that change when judged again: %s\nHistories judged: %d\n", cmp.Or(strings.Join(again.Changed, "; "), "none"), again.Judged)
	if len(again.Lacking) > 0 {
		text += fmt.Sprintf("Histories that the run lacks, whose outcomes stand as stored (%d): %s\n", len(again.Lacking), strings.Join(again.Lacking, ", "))
	}
	fmt.Fprintln(command.OutOrStdout(), terminal.Plain(text))
	return again.Report, nil
}
