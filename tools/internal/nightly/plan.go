package nightly

import (
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/bench"
	"github.com/rollcall/rollcall/internal/cluster"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
	"github.com/rollcall/rollcall/suites"
)

// plan is the file that says what a night runs.
type plan struct {
	Specs      []specsStep   `json:"specs"`
	Selftest   string        `json:"selftest"`
	Explore    []exploreStep `json:"explore"`
	Benchmarks []benchStep   `json:"benchmarks"`
}

// subject is what every step but selftest has.
type subject struct {
	Name       string `json:"name"`
	Controller string `json:"controller"`
}

type specsStep struct {
	subject
	// Baseline names a published run. By default it is the step's own.
	Baseline   string       `json:"baseline"`
	Cluster    cluster.Type `json:"cluster"`
	Kubernetes string       `json:"kubernetes"`
	Slow       bool         `json:"slow"`
}

type exploreStep struct {
	subject
	Duration string `json:"duration"`

	duration time.Duration
}

type benchStep struct {
	subject
	// Baseline is a subject.
	Baseline  string   `json:"baseline"`
	Scenarios []string `json:"scenarios"`
	Nodes     []int    `json:"nodes"`
	Repeat    int      `json:"repeat"`
}

const selftestName = "selftest"

// A name is a folder's too.
var soundName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.+_-]{0,79}$`)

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
	p, root := &plan{}, documents[0]
	if err := root.Into(p); err != nil {
		return nil, err
	}
	if !slices.Contains([]string{"", "all", "quick"}, p.Selftest) {
		return nil, root.Get("selftest").Errorf("selftest is all or quick, not %.80q", p.Selftest)
	}
	taken := map[string]bool{selftestName: true, "logs": true, "histories": true}
	settle := func(s *subject, fallback string, at yamlfile.Value) error {
		s.Name = cmp.Or(s.Name, fallback)
		switch {
		case s.Controller == "":
			return at.Errorf("this step has no controller")
		case !soundName.MatchString(s.Name) || slices.Contains([]string{".json", ".html", ".md", ".txt"}, filepath.Ext(s.Name)):
			return at.Errorf("%.80q can't name a step's folder: give it a name of letters, digits and . + _ -", s.Name)
		case taken[strings.ToLower(s.Name)]:
			return at.Errorf("the name %q is taken: give this step another", s.Name)
		}
		taken[strings.ToLower(s.Name)] = true
		return nil
	}
	for i := range p.Specs {
		s, at := &p.Specs[i], root.Get("specs", strconv.Itoa(i))
		if err := cmp.Or(settle(&s.subject, s.Controller, at), s.settle(at)); err != nil {
			return nil, err
		}
	}
	for i := range p.Explore {
		e, at := &p.Explore[i], root.Get("explore", strconv.Itoa(i))
		if err := cmp.Or(settle(&e.subject, "explore-"+e.Controller, at), e.settle(at)); err != nil {
			return nil, err
		}
	}
	for i := range p.Benchmarks {
		b, at := &p.Benchmarks[i], root.Get("benchmarks", strconv.Itoa(i))
		if err := cmp.Or(settle(&b.subject, "bench", at), b.check(at)); err != nil {
			return nil, err
		}
	}
	if len(p.steps()) == 0 {
		return nil, root.Errorf("the plan has no step; it needs specs, selftest, explore or benchmarks")
	}
	return p, nil
}

func (s *specsStep) settle(at yamlfile.Value) error {
	s.Baseline = cmp.Or(s.Baseline, s.Name)
	if !soundName.MatchString(s.Baseline) {
		return at.Get("baseline").Errorf("%.80q is not the name of a published run", s.Baseline)
	}
	if options := (cluster.Options{Type: s.Cluster}); options.Validate() != nil || !options.Can().Dedicated {
		return at.Get("cluster").Errorf("cluster is local or kind, not %.80q", s.Cluster)
	}
	return nil
}

func (e *exploreStep) settle(at yamlfile.Value) (err error) {
	e.duration, err = time.ParseDuration(e.Duration)
	if err != nil || e.duration <= 0 {
		return at.Get("duration").Errorf("duration must be a time such as 10m, but is %.80q", e.Duration)
	}
	return nil
}

func (b *benchStep) check(at yamlfile.Value) error {
	switch err := bench.CheckScenarios(b.Scenarios); {
	case b.Baseline == "":
		return at.Errorf("this step has no baseline, the subject that its controller takes turns with")
	case len(b.Scenarios) == 0:
		return at.Errorf("this step has no scenarios; [all] takes every one")
	case err != nil:
		return at.Get("scenarios").Errorf("%v", err)
	}
	return nil
}

// steps has the benchmarks last, when all is built and cached.
func (p *plan) steps() (all []step) {
	for i := range p.Specs {
		all = append(all, &p.Specs[i])
	}
	if p.Selftest != "" {
		all = append(all, &selftestStep{subject{Name: selftestName}, p.Selftest == "quick"})
	}
	for i := range p.Explore {
		all = append(all, &p.Explore[i])
	}
	for i := range p.Benchmarks {
		all = append(all, &p.Benchmarks[i])
	}
	return all
}

// choose applies the flags that narrow or change the plan.
func (o Options) choose(all []step) (chosen []step, leftOut []string, _ error) {
	var names, controllers []string
	for _, s := range all {
		names, controllers = append(names, s.who().Name), append(controllers, s.who().Controller)
	}
	for _, name := range slices.Concat(o.Only, o.Without) {
		if !slices.Contains(names, name) {
			return nil, nil, usage.Errorf("%s has no step %.80q; it has %s", o.Plan, name, strings.Join(names, ", "))
		}
	}
	for planned, instead := range o.Replace {
		if planned == "" || instead == "" || !slices.Contains(controllers, planned) {
			return nil, nil, usage.Errorf("--replace: it takes the controller of a step in %s, then = and a subject, and not %.80q", o.Plan, planned+"="+instead)
		}
	}
	for _, s := range all {
		if name := s.who().Name; len(o.Only) > 0 && !slices.Contains(o.Only, name) || slices.Contains(o.Without, name) {
			leftOut = append(leftOut, name)
		} else {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return nil, nil, usage.Errorf("--only and --without leave no step to run")
	}
	return chosen, leftOut, suites.Check(suites.Options{Focus: o.Focus, Slow: true})
}
