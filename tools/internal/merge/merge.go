// Package merge joins the runs of several shards into one.
package merge

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/output/sharding"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// Runs merges the runs of all shards, and writes the result to the folder out, or to a new folder under results/runs.
func Runs(paths []string, out string) (*results.Report, error) {
	var shards []*results.Report
	for _, path := range paths {
		report, err := results.Load(path)
		if err != nil {
			return nil, err
		}
		shards = append(shards, report)
	}
	if err := orderShards(shards); err != nil {
		return nil, err
	}
	merged, err := mergeReports(shards)
	if err != nil {
		return nil, err
	}
	folder, err := runfolder.Claim(out)
	if err != nil {
		return nil, err
	}
	merged.Dir = folder.Dir
	for i, shard := range shards {
		if err := copyFiles(shard, i+1, folder); err != nil {
			return nil, err
		}
	}
	return merged, folder.Save(merged)
}

// orderShards sorts the shards by index. It fails unless each shard is there once, and all have the same settings.
func orderShards(shards []*results.Report) error {
	first := shards[0]
	want := sharedSettings(first)
	_, total, _ := sharding.Parse(first.Settings.Shard) // The loop reports an error.
	byIndex := map[int]*results.Report{}
	for _, shard := range shards {
		index, _, err := sharding.Parse(shard.Settings.Shard)
		if err != nil {
			return usage.Errorf("%s is not the run of a shard", shard.Dir)
		}
		for i, got := range sharedSettings(shard) {
			if got.value != want[i].value {
				return usage.Errorf("%s and %s have different %s: %q and %q", first.Dir, shard.Dir, got.name, want[i].value, got.value)
			}
		}
		if other := byIndex[index]; other != nil {
			return usage.Errorf("%s and %s are both shard %d/%d", other.Dir, shard.Dir, index, total)
		}
		byIndex[index] = shard
	}
	for index := 1; index <= total; index++ {
		if byIndex[index] == nil {
			return usage.Errorf("shard %d/%d is missing; only %d of %d are given", index, total, len(shards), total)
		}
		shards[index-1] = byIndex[index]
	}
	return nil
}

type setting struct{ name, value string }

// sharedSettings returns what must be equal in all shards. Machines and parallelism may differ.
func sharedSettings(r *results.Report) []setting {
	_, count, _ := strings.Cut(r.Settings.Shard, "/")
	return []setting{
		{"subjects", r.Subject.Title()},
		{"builds of the subject", r.Subject.SHA256},
		{"profiles of the subject", r.Subject.Profile},
		{"arguments of the subject", fmt.Sprintf("%q", r.Subject.Args)},
		{"arguments of the API server", fmt.Sprintf("%q", r.Cluster.APIServerArgs)},
		{"--expect", fmt.Sprint(r.Settings.Expect)},
		{"--debug", strconv.FormatBool(r.Settings.Debug)},
		{"numbers of shards", count},
		{"clusters", r.Cluster.Kind + " " + r.Cluster.Kubernetes},
		{"versions of rollcall", r.Rollcall},
		{"numbers of specs", strconv.Itoa(len(r.Specs) + r.NotSelected)},
		{"--focus", r.Settings.Focus},
		{"--specs", r.Settings.Specs},
		{"--skip", r.Settings.Skip},
		{"--strict", strconv.FormatBool(r.Settings.Strict)},
		{"--slow", strconv.FormatBool(r.Settings.Slow)},
	}
}

func mergeReports(shards []*results.Report) (*results.Report, error) {
	merged := *shards[0]
	merged.Settings.Shard = ""
	merged.Stop, merged.Specs, merged.Evidence, merged.OtherHistories = nil, nil, nil, nil
	merged.Coverage = nil // One shard's would pass for that of all.
	ended := merged.Started
	for i, shard := range shards {
		for _, spec := range shard.Specs {
			if slices.ContainsFunc(merged.Specs, func(s results.Spec) bool { return s.ID == spec.ID }) {
				return nil, usage.Errorf("%s has the spec %s, which another shard has too", shard.Dir, spec.ID)
			}
			merged.Specs = append(merged.Specs, spec)
		}
		merged.AddEvidence(shard.Evidence...)
		merged.MissingRules = lists.AppendUnique(slices.Clip(merged.MissingRules), shard.MissingRules...)
		for _, other := range shard.OtherHistories {
			merged.OtherHistories = append(merged.OtherHistories, shardHistoryPath(other, i+1))
		}
		// A failure of the subject takes precedence over any other reason why a shard stopped.
		if stop := shard.Stop; stop != nil && (merged.Stop == nil || stop.Cause == results.SubjectFailed) {
			merged.Stop = &results.Stop{Cause: stop.Cause, Message: fmt.Sprintf("shard %d/%d: %s", i+1, len(shards), stop.Message), Log: stop.Log}
		}
		merged.Started = slices.MinFunc([]time.Time{merged.Started, shard.Started}, time.Time.Compare)
		ended = slices.MaxFunc([]time.Time{ended, shard.Started.Add(time.Duration(shard.Seconds * float64(time.Second)))}, time.Time.Compare)
	}
	merged.Seconds = ended.Sub(merged.Started).Round(time.Millisecond).Seconds()
	merged.NotSelected = max(0, len(shards[0].Specs)+shards[0].NotSelected-len(merged.Specs))

	catalogue, err := suites.List("", "")
	ids := lists.Map(catalogue, func(i suites.Info) string { return i.ID })
	ids = lists.AppendUnique(ids, lists.SortedUnion(lists.Map(merged.Specs, func(s results.Spec) string { return s.ID }))...) // The user's own come last.
	slices.SortStableFunc(merged.Specs, func(a, b results.Spec) int { return slices.Index(ids, a.ID) - slices.Index(ids, b.ID) })
	return &merged, err
}

// shardHistoryPath prefixes the file name of a history that every shard has with the shard's index.
func shardHistoryPath(history string, shard int) string {
	return path.Join(path.Dir(history), fmt.Sprintf("shard-%d-%s", shard, path.Base(history)))
}

// copyFiles copies a shard's histories and logs into the merged folder. The shard's folder may hold only its report.
func copyFiles(shard *results.Report, index int, to *runfolder.Folder) error {
	// os.Root keeps the paths in an untrusted report from reaching outside its folder.
	from, err := os.OpenRoot(shard.Dir)
	if err != nil {
		return err
	}
	defer from.Close()
	histories := map[string]string{}
	for _, spec := range shard.Specs {
		histories[spec.History] = spec.History
	}
	for _, other := range shard.OtherHistories {
		histories[other] = shardHistoryPath(other, index)
	}
	for source, target := range histories {
		if !runfolder.IsHistoryPath(source) {
			continue
		}
		content, err := from.ReadFile(source)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		if err := to.WriteFile(target, content); err != nil {
			return err
		}
	}
	logs, err := fs.Sub(from.FS(), "logs")
	if err == nil {
		err = os.CopyFS(filepath.Join(to.Logs(), fmt.Sprint("shard-", index)), logs)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
