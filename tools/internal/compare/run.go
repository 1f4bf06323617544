package compare

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// The defaults. That many repeats are enough for 2,000 metrics.
const (
	DefaultRepeat    = 10
	DefaultThreshold = 10
)

// Options is the command's flags.
type Options struct {
	// Old and New are each a subject, or a run's folder or report.
	Old, New string
	// Specs is how they run. Its target, folder and progress are those of the whole comparison.
	Specs   suites.Options
	NoSpecs bool
	// Bench is how benchmarks do, if it names scenarios. For stored runs that only narrows what is compared.
	Bench     bench.Options
	Threshold float64
}

// contender is one side: a subject that is still to be run, or what was stored.
type contender struct {
	name, subject string
	Runs
}

// Run returns an error, and no comparison, for wrong usage.
func Run(ctx context.Context, o Options) (*Comparison, error) {
	terms, err := o.terms()
	if err != nil {
		return nil, err
	}
	sides := []*contender{{name: "old", subject: o.Old}, {name: "new", subject: o.New}}
	var live []*contender
	for _, side := range sides {
		if err := side.load(); err != nil {
			return nil, err
		} else if side.subject != "" {
			live = append(live, side)
		}
	}
	if err := o.check(sides, live); err != nil {
		return nil, err
	}
	for _, side := range live {
		if err := o.Specs.Target.WithController(side.subject).Check(ctx, o.Specs.Progress); err != nil {
			return nil, err
		}
	}
	own := []string{File}
	for _, side := range live {
		own = append(own, side.name, side.name+"-bench")
	}
	folder, err := runfolder.Claim(o.Specs.Out, own...)
	if err != nil {
		return nil, err
	}
	terms.Alternated = len(live) == 2
	terms.TwoLooks = terms.Alternated && o.Bench.Repeat == 0
	if terms.TwoLooks {
		o.Bench.MeasureAgain = terms.suspects
	}
	if err := o.measure(ctx, sides, live, folder.Dir); err != nil {
		folder.Release()
		return nil, err
	}
	c := Judge(sides[0].Runs, sides[1].Runs, terms)
	for _, side := range sides {
		if r := side.Bench; r != nil && len(r.Benchmarks) > 0 && kubebin.Skew(r.Subject.Name, r.Subject.Version, r.Cluster.Kubernetes) != "" {
			c.Notes = append(c.Notes, "in the benchmarks, "+kubebin.Skew(r.Subject.Name, r.Subject.Version, r.Cluster.Kubernetes))
		}
	}
	c.Dir = folder.Dir
	if ctx.Err() != nil {
		c.Verdict = Interrupted
	}
	return c, errors.Join(
		folder.Write(File, func(w io.Writer) error { return runfolder.WriteJSON(w, c) }),
		folder.WritePages(page.Of(c.lead(), slices.Concat(sides[0].all(), sides[1].all())...)),
	)
}

func (o Options) terms() (Terms, error) {
	terms := Terms{Threshold: o.Threshold, Expect: o.Specs.Expect, WantsMetrics: len(o.Bench.Scenarios) > 0}
	if !(o.Threshold >= 0 && o.Threshold <= 1e6) { // So that NaN is refused too.
		return terms, usage.Errorf("--threshold: %v is not a percentage from 0 on", o.Threshold)
	}
	focus, err := regexp.Compile(o.Specs.Focus)
	if err != nil {
		return terms, usage.Errorf("--focus: %w", err)
	}
	skip, err := regexp.Compile(o.Specs.Skip)
	if err != nil {
		return terms, usage.Errorf("--skip: %w", err)
	}
	terms.Spec = func(id string) bool {
		return !o.NoSpecs && focus.MatchString(id) && (o.Specs.Skip == "" || !skip.MatchString(id))
	}
	for _, id := range slices.Sorted(maps.Keys(terms.Expect)) {
		if !terms.Spec(id) {
			return terms, usage.Errorf("--expect: %s is not among the specs that are compared, so the pin could never fail", id)
		}
	}
	names := o.Bench.Scenarios
	terms.Metric = func(scenario, variant string) bool {
		return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool {
			// A user's workload takes the place of the variant that was named.
			return name == "all" || name == scenario || name == scenario+"/"+variant || variant == "workload" && strings.HasPrefix(name, scenario+"/")
		})
	}
	return terms, nil
}

// load reads a stored run. Anything else stays a subject.
func (c *contender) load() error {
	if !isRun(c.subject) {
		if c.subject == "" {
			return usage.Errorf("the %s side is empty: name a subject or a run", c.name)
		}
		return nil
	}
	report, err := results.Load(c.subject)
	if err != nil {
		return err
	} else if report.Settings.Debug {
		return usage.Errorf("%s is a run with --debug, which gives no verdict", c.subject)
	}
	c.subject, c.Runs = "", Runs{report, report}
	return nil
}

// isRun takes a folder without a report for a subject only if its name is that of one, and a file for a run unless it
// is an executable or a profile.
func isRun(path string) bool {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return filepath.Base(path) == results.ReportFile
	case info.IsDir():
		_, isRelease := kubebin.ParseRelease(path)
		_, err := os.Stat(filepath.Join(path, results.ReportFile))
		return err == nil || !isRelease && path != "reference" && path != "kruise"
	case !strings.EqualFold(filepath.Ext(path), ".json"):
		return false
	}
	documents, err := yamlfile.Read(path)
	var keys []yamlfile.Entry
	if err == nil && len(documents) > 0 {
		keys, _ = documents[0].Entries()
	}
	return !slices.ContainsFunc(keys, func(e yamlfile.Entry) bool { return e.Key.Value == "command" || e.Key.Value == "image" })
}

// check refuses, before anything runs for minutes, what is wrong or would have no effect.
func (o Options) check(sides, live []*contender) error {
	b := o.Bench
	shaped := len(b.Nodes)+b.Repeat+b.Events+b.SubjectQPS != 0 || b.Workload+b.NodesFrom != "" || b.Scheduler
	if err := o.Specs.Target.Cluster.Validate(); err != nil {
		return err
	}
	switch {
	case shaped && len(live) == 0:
		return usage.Errorf("stored runs are compared as they were measured, so they take no --nodes, --repeat, --workload or the like")
	case shaped && len(b.Scenarios) == 0:
		return usage.Errorf("--nodes, --repeat, --workload and the like go with --bench SCENARIO or --bench all")
	case o.NoSpecs && len(live) > 0 && len(b.Scenarios) == 0:
		return usage.Errorf("--no-specs leaves nothing to compare without --bench")
	case !o.Specs.Target.Cluster.Can().Dedicated:
		return usage.Errorf("an existing cluster has one controller: store a run of it before and after, and compare those")
	}
	if err := suites.Check(suites.Options{Expect: o.Specs.Expect}); err != nil {
		return err
	}
	if err := bench.CheckScenarios(b.Scenarios); err != nil {
		return err
	}
	for _, side := range sides {
		if len(live) == 1 && len(b.Scenarios) > 0 && side.Bench != nil && len(side.Bench.Benchmarks) == 0 {
			return usage.Errorf("--bench: %s has no benchmarks; name its subject instead, and the two are measured in turns", side.Bench.Dir)
		}
	}
	if len(live) > 0 {
		return suites.Check(o.Specs)
	}
	focus := regexp.MustCompile(o.Specs.Focus)
	if o.Specs.Focus != "" && !slices.ContainsFunc(slices.Concat(sides[0].Specs.Specs, sides[1].Specs.Specs), func(s results.Spec) bool { return focus.MatchString(s.ID) }) {
		return usage.Errorf("--focus %q matches no spec of either run", o.Specs.Focus)
	}
	return nil
}

// measure does the benchmarks first, since only they can still show the input to be wrong. Every side then has a run,
// if only one that was interrupted.
func (o Options) measure(ctx context.Context, sides, live []*contender, dir string) error {
	s, b := o.Specs, o.Bench
	if len(live) > 0 && len(b.Scenarios) > 0 {
		b.Target, b.Progress = s.Target, s.Progress
		b.Repeat = cmp.Or(b.Repeat, DefaultRepeat)
		var benchSides []bench.Side
		for _, side := range live {
			benchSides = append(benchSides, bench.Side{Controller: side.subject, Out: filepath.Join(dir, side.name+"-bench")})
		}
		reports, err := bench.Interleave(ctx, b, benchSides...)
		if err != nil {
			return err
		}
		for i, side := range live {
			side.Bench = reports[i]
		}
	}
	// A stored run of benchmarks alone has no specs to set against.
	noSpecs := o.NoSpecs || len(b.Scenarios) > 0 && slices.ContainsFunc(sides, func(c *contender) bool { return c.Specs != nil && len(c.Specs.Specs) == 0 })
	for _, side := range live {
		if noSpecs || ctx.Err() != nil && side.Bench != nil {
			continue
		}
		progress.Note(s.Progress, "the specs of the %s subject, %s", side.name, side.subject)
		s.Controller, s.Out = side.subject, filepath.Join(dir, side.name)
		report, err := suites.Run(ctx, s)
		if err != nil {
			return err
		}
		side.Specs = report
	}
	return nil
}
