package compare

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/page"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

const (
	// DefaultRepeat is for a subject that is compared with a stored run. It gives enough samples for 2,000 metrics.
	DefaultRepeat = 10
	// DefaultThreshold is the percentage by which a metric must be worse to be a regression.
	DefaultThreshold = 10
	// DefaultBudget is the time that --bench all may take.
	DefaultBudget = 18 * time.Minute
	// smallBudget is the budget below which the benchmarks run at half of their usual sizes.
	smallBudget = time.Hour
)

// Options holds the flags of rollcall compare.
type Options struct {
	// Old and New are each a subject, or a stored run's folder or report.
	Old, New string
	// Specs says how the specs are run. Its Target, Out and Progress apply to the whole comparison.
	Specs   suites.Options
	NoSpecs bool
	// Bench says how the benchmarks are run, if it names scenarios. For stored runs it only narrows what is compared.
	Bench     bench.Options
	Threshold float64
	// Budget is how long the benchmarks of two subjects may take.
	Budget time.Duration
}

// Run runs each side that is a subject, and compares the two. It returns an error, and no comparison, for wrong usage.
func Run(ctx context.Context, o Options) (*Comparison, error) {
	criteria, err := o.criteria()
	if err != nil {
		return nil, err
	}
	sides := []*sideInput{{name: "old", subject: o.Old}, {name: "new", subject: o.New}}
	var live []*sideInput // These are the sides that have to be run.
	files := []string{FileName}
	for _, side := range sides {
		if err := side.load(); err != nil {
			return nil, err
		}
		if side.subject != "" {
			live = append(live, side)
			files = append(files, side.name, side.name+"-bench")
		}
	}
	if err := o.validate(ctx, sides, live); err != nil {
		return nil, err
	}
	folder, err := runfolder.Claim(o.Specs.Out, files...)
	if err != nil {
		return nil, err
	}
	criteria.Interleaved = len(live) == 2
	criteria.Planned = criteria.Interleaved && o.Bench.Repeat == 0
	if criteria.Planned {
		criteria.Budget, criteria.Sweep = o.budget(), len(o.Bench.Nodes) > 1
		o.Bench.Small = criteria.Budget > 0 && criteria.Budget < smallBudget && slices.Contains(o.Bench.Scenarios, "all")
		o.Bench.Plan = newPlanner(criteria).next
	}
	// The benchmarks come first, since only they can still show the input to be wrong.
	err = o.runBenchmarks(ctx, live, folder.Dir)
	if err == nil {
		err = o.runSpecs(ctx, sides, live, folder.Dir)
	}
	if err != nil {
		folder.Release()
		return nil, err
	}
	c := Judge(sides[0].Runs, sides[1].Runs, criteria)
	c.Notes = append(c.Notes, versionSkewNotes(sides)...)
	c.Dir = folder.Dir
	switch cause := context.Cause(ctx); {
	case cause == nil:
	case !errors.Is(cause, interrupt.ErrTimeout):
		c.Verdict = Interrupted
	case c.Verdict != NoVerdict:
		c.downgrade(NoVerdict, "%v", cause)
	}
	reports := slices.Concat(sides[0].reports(), sides[1].reports())
	return c, errors.Join(folder.WriteJSON(FileName, c), folder.WritePages(page.New(c.Answer(), reports...)))
}

// budget returns the time for planned benchmarks, or 0 for no limit. A scenario that is named beside all gets the time that it needs.
func (o Options) budget() time.Duration {
	if o.Budget == 0 && slices.Equal(o.Bench.Scenarios, []string{"all"}) {
		return DefaultBudget
	}
	return o.Budget
}

func versionSkewNotes(sides []*sideInput) (notes []string) {
	for _, side := range sides {
		if r := side.Bench; r != nil && len(r.Benchmarks) > 0 {
			if skew := kubebin.SkewWarning(r.Subject.Name, r.Subject.Version, r.Cluster.Kubernetes); skew != "" {
				notes = append(notes, "in the benchmarks, "+skew)
			}
		}
	}
	return notes
}

// criteria validates the flags that say what is compared, and how strictly.
func (o Options) criteria() (Criteria, error) {
	criteria := Criteria{Threshold: o.Threshold, Expect: o.Specs.Expect, WantsMetrics: len(o.Bench.Scenarios) > 0, Pprof: o.Bench.Pprof}
	if !(o.Threshold >= 0 && o.Threshold <= 1e6) { // This form rejects NaN too.
		return criteria, usage.Errorf("--threshold: %v is not a percentage of 0 or more", o.Threshold)
	}
	focus, err := regexp.Compile(o.Specs.Focus)
	if err != nil {
		return criteria, usage.Errorf("--focus: %w", err)
	}
	skip, err := regexp.Compile(o.Specs.Skip)
	if err != nil {
		return criteria, usage.Errorf("--skip: %w", err)
	}
	criteria.IncludesSpec = func(id string) bool {
		return !o.NoSpecs && focus.MatchString(id) && (o.Specs.Skip == "" || !skip.MatchString(id))
	}
	for _, id := range slices.Sorted(maps.Keys(criteria.Expect)) {
		if !criteria.IncludesSpec(id) {
			return criteria, usage.Errorf("--expect: %s is not among the specs that are compared, so the pin could never fail", id)
		}
	}
	names := o.Bench.Scenarios
	criteria.IncludesVariant = func(scenario, variant string) bool {
		return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool {
			// A user's workload takes the place of the variant that was named.
			return name == "all" || name == scenario || name == scenario+"/"+variant ||
				variant == "workload" && strings.HasPrefix(name, scenario+"/")
		})
	}
	return criteria, nil
}

// validate rejects options that are wrong or would have no effect, before anything runs for minutes.
func (o Options) validate(ctx context.Context, sides, live []*sideInput) error {
	b := o.Bench
	hasBenchFlags := len(b.Nodes)+b.Repeat+b.Events+b.SubjectQPS != 0 || b.Workload+b.NodesFrom != "" || b.Scheduler || b.Duration != 0
	if err := o.Specs.Target.Cluster.Validate(); err != nil {
		return err
	}
	switch {
	case hasBenchFlags && len(live) == 0:
		return usage.Errorf("stored runs are compared as they were measured, so they take no --nodes, --repeat, --workload or the like")
	case o.Budget < 0:
		return usage.Errorf("--budget: %v is not a length of time", o.Budget)
	case o.Budget > 0 && (len(live) < 2 || b.Repeat != 0):
		return usage.Errorf("--budget chooses the repeats of two subjects, so it goes with neither a stored run nor --repeat")
	case (hasBenchFlags || o.Budget > 0 || b.Pprof && len(live) > 0) && len(b.Scenarios) == 0:
		return usage.Errorf("--nodes, --repeat, --workload and the like go with --bench SCENARIO or --bench all")
	case (o.NoSpecs || len(live) == 0) && (o.Specs.Target.Race || o.Specs.Target.Cover):
		return usage.Errorf("--race and --cover are for specs that compare runs itself")
	case len(live) == 0 && len(o.Specs.Target.ControllerArgs)+len(o.Specs.Target.APIServerArgs)+len(o.Specs.Target.FeatureGates) > 0:
		return usage.Errorf("stored runs are compared as they were run, so they take no arguments or feature gates")
	case o.NoSpecs && len(live) > 0 && len(b.Scenarios) == 0:
		return usage.Errorf("--no-specs leaves nothing to compare without --bench")
	case !o.Specs.Target.Cluster.Can().Dedicated:
		return usage.Errorf("an existing cluster has one controller: store a run of it before and after, and compare those")
	}
	if err := bench.CheckScenarios(b.Scenarios); err != nil {
		return err
	}
	for _, side := range sides {
		if b.Pprof && side.Bench != nil && (side.Bench.Settings.Bench == nil || !side.Bench.Settings.Bench.Pprof) {
			return usage.Errorf("--pprof: %s was measured without it, and has no profiles", side.Bench.Dir)
		}
	}
	if len(live) == 0 {
		return o.validateStored(slices.Concat(sides[0].Specs.Specs, sides[1].Specs.Specs))
	}
	for _, side := range sides {
		if len(b.Scenarios) > 0 && side.Bench != nil && len(side.Bench.Benchmarks) == 0 {
			return usage.Errorf("--bench: %s has no benchmarks; name its subject instead, and both are measured, interleaved", side.Bench.Dir)
		}
	}
	if err := suites.Check(o.Specs); err != nil {
		return err
	}
	return o.checkTargets(ctx, sides)
}

// validateStored checks --focus and --expect for two stored runs, which together have the given specs.
func (o Options) validateStored(specs []results.Spec) error {
	focus := regexp.MustCompile(o.Specs.Focus) // Options.criteria has validated it.
	if o.Specs.Focus != "" && !slices.ContainsFunc(specs, func(s results.Spec) bool { return focus.MatchString(s.ID) }) {
		return usage.Errorf("--focus %q matches no spec of either run", o.Specs.Focus)
	}
	return suites.Check(suites.Options{Expect: o.Specs.Expect})
}

func (o Options) runBenchmarks(ctx context.Context, live []*sideInput, dir string) error {
	b := o.Bench
	if len(live) == 0 || len(b.Scenarios) == 0 {
		return nil
	}
	b.Target, b.Progress = o.Specs.Target, o.Specs.Progress
	b.Target.Race, b.Target.Cover = false, false // They would be all that is measured.
	if b.Plan == nil {
		b.Repeat = cmp.Or(b.Repeat, DefaultRepeat)
	}
	benchSides := lists.Map(live, func(side *sideInput) bench.Side {
		return bench.Side{Controller: side.subject, Kubernetes: side.target.Kubernetes, Out: filepath.Join(dir, side.name+"-bench")}
	})
	reports, err := bench.Interleave(ctx, b, benchSides...)
	for i, report := range reports {
		live[i].Bench = report
	}
	return err
}

// runSpecs leaves every side with a report, even after an interrupt: it skips a side only if that has a run of benchmarks.
func (o Options) runSpecs(ctx context.Context, sides, live []*sideInput, dir string) (err error) {
	// A stored run of benchmarks alone has no specs to compare with.
	storedWithoutSpecs := slices.ContainsFunc(sides, func(s *sideInput) bool { return s.Specs != nil && len(s.Specs.Specs) == 0 })
	if o.NoSpecs || len(o.Bench.Scenarios) > 0 && storedWithoutSpecs {
		return nil
	}
	for _, side := range live {
		if ctx.Err() != nil && side.Bench != nil {
			continue
		}
		progress.Note(o.Specs.Progress, "the specs of the %s subject, %s", side.name, side.subject)
		options := o.Specs
		options.Target, options.Out, options.FailFast = side.target, filepath.Join(dir, side.name), false
		if o.Specs.FailFast && side == sides[1] && sides[0].Specs != nil {
			options.StopAt = func(spec results.Spec) bool { return isRegression(sides[0].Specs, spec) }
		}
		if side.Specs, err = suites.Run(ctx, options); err != nil {
			return err
		}
	}
	return nil
}
