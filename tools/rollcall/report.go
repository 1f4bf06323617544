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
	"github.com/rollcall/rollcall/internal/sys/lists"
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
		Example: `  rollcall report results/runs/* --out pages
  rollcall report --merge shard-1 shard-2 --out whole`,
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
			reports, err := showRuns(command, runs, rejudging, out)
			if err == nil && !merging && (!rejudging || out != "") {
				err = writePages(command, out, reports)
			} else if err == nil && len(reports) > 1 {
				err = printLead(command, page.New(nil, reports...), "")
			}
			if err != nil || !merging && !rejudging {
				return err
			}
			return combinedExitCode(reports)
		},
	}
	command.Flags().BoolVar(&merging, "merge", false, "join the runs of all shards into one")
	command.Flags().BoolVar(&rejudging, "rejudge", false, "check the invariants over the stored histories, with no cluster; changes no run")
	addVerboseFlag(command.Flags())
	addOutFlag(command.Flags(), &out)
	command.Flags().Lookup("out").Usage += "; the pages of a single run go into its own folder by default"
	return command
}

// showRuns loads the runs, masks their secrets and prints their summaries.
func showRuns(command *cobra.Command, runs []string, rejudging bool, out string) (reports []*results.Report, _ error) {
	for _, run := range runs {
		report, err := loadRun(command, run, rejudging)
		if err != nil {
			return nil, err
		}
		report = runfolder.Masked(report)
		report.PagesDir = out
		if err := printSummary(command, report); err != nil {
			return nil, err
		}
		reports = append(reports, report)
	}
	return reports, nil
}

// combinedExitCode returns 1 if any run has a verdict against its subject, and otherwise the last exit code that isn't 0.
func combinedExitCode(reports []*results.Report) (code cli.Exit) {
	for _, report := range reports {
		if code != 1 {
			code = cmp.Or(cli.Exit(report.ExitCode()), code)
		}
	}
	return code
}

// withReports drops the folders that results/runs/* matches but that have no report, such as a comparison's. If that leaves
// nothing, it keeps all, so that loading them says what is wrong.
func withReports(command *cobra.Command, runs []string) []string {
	skipped := lists.Filter(runs, func(run string) bool {
		_, err := os.Stat(run)
		_, reportErr := os.Stat(filepath.Join(run, results.ReportFile))
		return err == nil && errors.Is(reportErr, fs.ErrNotExist)
	})
	if len(skipped) == len(runs) {
		return runs
	}
	for _, run := range skipped {
		progress.Note(command.ErrOrStderr(), "%s is left out, since it has no %s", run, results.ReportFile)
	}
	return lists.Without(runs, skipped...)
}

// writePages writes report.html and report.md. Without --out a failure is only a note, so that a read-only run can still
// be shown, unless a file of the user's is in the way.
func writePages(command *cobra.Command, out string, reports []*results.Report) error {
	whole, dir := page.New(nil, reports...), ""
	folder, err := runfolder.ForPages(out, reports)
	if err == nil {
		err = folder.WritePages(whole)
	}
	switch {
	case err == nil:
		dir = folder.Dir
		progress.Note(command.ErrOrStderr(), "the page is %s", filepath.Join(dir, page.HTMLFile))
	case out == "" && !errors.Is(err, runfolder.ErrForeignFile):
		progress.Note(command.ErrOrStderr(), "the page can't be written: %v", err)
	default:
		return err
	}
	if len(reports) == 1 {
		return nil
	}
	return printLead(command, whole, dir)
}

// printLead prints the answer for several runs together, so that the last run's doesn't pass for it.
func printLead(command *cobra.Command, whole *page.Page, dir string) error {
	fmt.Fprintln(command.OutOrStdout())
	screen := terminal.NewPage(command.OutOrStdout())
	whole.Lead.Print(screen, dir)
	return screen.Flush()
}

func loadRun(command *cobra.Command, run string, rejudging bool) (*results.Report, error) {
	if !rejudging {
		return results.Load(run)
	}
	rejudged, err := rejudge.Run(run)
	if err != nil {
		return nil, err
	}
	text := fmt.Sprintf("Outcomes that change when judged again: %s\nHistories judged: %d\n",
		cmp.Or(strings.Join(rejudged.Changed, "; "), "none"), rejudged.Judged)
	if len(rejudged.WithoutHistory) > 0 {
		text += fmt.Sprintf("Histories that the run lacks, whose outcomes stand as stored (%d): %s\n",
			len(rejudged.WithoutHistory), strings.Join(rejudged.WithoutHistory, ", "))
	}
	fmt.Fprintln(command.OutOrStdout(), terminal.Sanitize(text))
	return rejudged.Report, nil
}
