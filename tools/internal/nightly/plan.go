package nightly

import (
	"cmp"
	"context"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/suites"
)

// plan is the file that says what a nightly run does.
type plan struct {
	Specs      []specsStep   `json:"specs"`
	Selftest   string        `json:"selftest"`
	Mutants    *mutantsStep  `json:"mutants"`
	Explore    []exploreStep `json:"explore"`
	Benchmarks []benchStep   `json:"benchmarks"`

	// steps has the steps to run, in order. selectSteps removes some, and leaves their names in omitted.
	steps   []plannedStep
	omitted []string
}

// plannedStep is one step of a plan, of any kind.
type plannedStep interface {
	config() *stepConfig
	// complete fills in the defaults of the keys that only this kind of step has, and validates them.
	complete(source yamlfile.Value) error
	// rerunArgs returns the arguments of the rollcall command that runs the step alone.
	rerunArgs(o Options) []string
	// targets returns what the step runs on, and so what has to be downloaded or built for it.
	targets(o Options) []testenv.Target
	// run fills in the result. An error counts as an infrastructure failure of this step only.
	run(ctx context.Context, o Options, out string, result *StepResult) error
}

// stepConfig holds the keys that all kinds of step share. The selftest and mutants steps have no controller.
type stepConfig struct {
	Name       string `json:"name"`
	Controller string `json:"controller"`
}

func (c *stepConfig) config() *stepConfig { return c }

type specsStep struct {
	stepConfig
	// Baseline names a published run. It defaults to the step's name.
	Baseline   string       `json:"baseline"`
	Cluster    cluster.Type `json:"cluster"`
	Kubernetes string       `json:"kubernetes"`
	Slow       bool         `json:"slow"`
}

type selftestStep struct {
	stepConfig
	quick bool
}

// mutantsStep judges one of Shards parts of the mutants. The run's seed chooses which.
type mutantsStep struct {
	Shards int `json:"shards"`
}

func (*mutantsStep) config() *stepConfig { return &stepConfig{Name: "mutants"} }

type exploreStep struct {
	stepConfig
	Duration string `json:"duration"`
	duration time.Duration
}

type benchStep struct {
	stepConfig
	// Baseline is the subject that the controller is compared with.
	Baseline  string   `json:"baseline"`
	Scenarios []string `json:"scenarios"`
	Nodes     []int    `json:"nodes"`
	Repeat    int      `json:"repeat"`
}

// validName matches the name of a step or a baseline, which also names its folder.
var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.+_-]{0,79}$`)

func loadPlan(path string) (*plan, error) {
	documents, err := yamlfile.Read(path)
	switch {
	case err != nil:
		return nil, err
	case len(documents) == 0:
		return nil, usage.Errorf("%s:1: the file is empty; a plan needs specs, selftest, explore or benchmarks", path)
	case len(documents) > 1:
		return nil, documents[1].Errorf("a second document begins here, but a plan is only one")
	}
	p := &plan{}
	if err := documents[0].DecodeStrict(p); err != nil {
		return nil, err
	}
	return p, p.complete(documents[0])
}

// complete fills in the plan's defaults, validates it, and lists its steps. An error gives its line in the source.
func (p *plan) complete(source yamlfile.Value) error {
	if !slices.Contains([]string{"", "all", "quick"}, p.Selftest) {
		return source.Get("selftest").Errorf("selftest is all or quick, not %.80q", p.Selftest)
	}
	var errs []error
	for i := range p.Specs {
		errs = append(errs, p.addStep(&p.Specs[i], p.Specs[i].Controller, source.Get("specs", strconv.Itoa(i))))
	}
	if p.Selftest != "" {
		p.steps = append(p.steps, &selftestStep{stepConfig{Name: "selftest"}, p.Selftest == "quick"})
	}
	if p.Mutants != nil {
		p.steps = append(p.steps, p.Mutants)
		errs = append(errs, p.Mutants.complete(source.Get("mutants")))
	}
	for i := range p.Explore {
		errs = append(errs, p.addStep(&p.Explore[i], "explore-"+p.Explore[i].Controller, source.Get("explore", strconv.Itoa(i))))
	}
	for i := range p.Benchmarks { // They run last, when everything is built and cached.
		errs = append(errs, p.addStep(&p.Benchmarks[i], "bench", source.Get("benchmarks", strconv.Itoa(i))))
	}
	if len(p.steps) == 0 {
		errs = append(errs, source.Errorf("the plan has no step; it needs specs, selftest, explore or benchmarks"))
	}
	return cmp.Or(errs...)
}

func (p *plan) addStep(step plannedStep, defaultName string, source yamlfile.Value) error {
	c := step.config()
	c.Name = cmp.Or(c.Name, defaultName)
	reserved := slices.Contains([]string{"selftest", "logs", "histories"}, strings.ToLower(c.Name))
	switch {
	case c.Controller == "":
		return source.Errorf("this step has no controller")
	case !validName.MatchString(c.Name) || slices.Contains([]string{".json", ".html", ".md", ".txt"}, filepath.Ext(c.Name)):
		return source.Errorf("%.80q can't name a step's folder: give it a name of letters, digits and . + _ -", c.Name)
	case reserved || slices.ContainsFunc(p.steps, func(other plannedStep) bool { return strings.EqualFold(other.config().Name, c.Name) }):
		return source.Errorf("the name %q is taken: give this step another", c.Name)
	}
	p.steps = append(p.steps, step)
	return step.complete(source)
}

func (s *specsStep) complete(source yamlfile.Value) error {
	s.Baseline = cmp.Or(s.Baseline, s.Name)
	if !validName.MatchString(s.Baseline) {
		return source.Get("baseline").Errorf("%.80q is not the name of a published run", s.Baseline)
	}
	if options := (cluster.Options{Type: s.Cluster}); options.Validate() != nil || !options.Can().Dedicated {
		return source.Get("cluster").Errorf("cluster is local or kind, not %.80q", s.Cluster)
	}
	return nil
}

func (*selftestStep) complete(yamlfile.Value) error { return nil }

func (s *mutantsStep) complete(source yamlfile.Value) error {
	if s.Shards < 1 {
		return source.Errorf("mutants needs shards: into how many parts they are split, of which one is judged")
	}
	return nil
}

func (s *exploreStep) complete(source yamlfile.Value) (err error) {
	s.duration, err = time.ParseDuration(s.Duration)
	if err != nil || s.duration <= 0 {
		return source.Get("duration").Errorf("duration must be a time such as 10m, but is %.80q", s.Duration)
	}
	return nil
}

func (s *benchStep) complete(source yamlfile.Value) error {
	err := bench.CheckScenarios(s.Scenarios)
	switch {
	case s.Baseline == "":
		return source.Errorf("this step has no baseline, the subject that its controller is compared with")
	case len(s.Scenarios) == 0:
		return source.Errorf("this step has no scenarios; [all] takes every one")
	case err != nil:
		return source.Get("scenarios").Errorf("%v", err)
	}
	return nil
}

// selectSteps loads the plan, checks the flags that refer to it, and applies --only and --without.
func (o Options) selectSteps() (*plan, error) {
	p, err := loadPlan(o.Plan)
	if err != nil {
		return nil, err
	}
	names := lists.Map(p.steps, func(step plannedStep) string { return step.config().Name })
	if unknown := lists.Without(slices.Concat(o.Only, o.Without), names...); len(unknown) > 0 {
		return nil, usage.Errorf("%s has no step %.80q; it has %s", o.Plan, unknown[0], strings.Join(names, ", "))
	}
	controllers := lists.Map(p.steps, func(step plannedStep) string { return step.config().Controller })
	for controller, subject := range o.Replace {
		if controller == "" || subject == "" || !slices.Contains(controllers, controller) {
			return nil, usage.Errorf("--replace: %.80q is not CONTROLLER=SUBJECT, with a controller of %s", controller+"="+subject, o.Plan)
		}
	}
	p.omitted = lists.Filter(names, func(name string) bool { return excludes(o.Only, name) || slices.Contains(o.Without, name) })
	p.steps = slices.DeleteFunc(p.steps, func(step plannedStep) bool { return slices.Contains(p.omitted, step.config().Name) })
	if len(p.steps) == 0 {
		return nil, usage.Errorf("--only and --without leave no step to run")
	}
	return p, suites.Check(suites.Options{Focus: o.Focus, Slow: true})
}

// excludes reports whether the value of --only leaves a step out.
func excludes(only []string, name string) bool { return len(only) > 0 && !slices.Contains(only, name) }
