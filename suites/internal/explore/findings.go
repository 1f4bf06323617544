package explore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/coordinator"
	"github.com/rollcall/rollcall/suites/internal/scenario"
)

// finding is one cause, with the smallest scenario that shows it.
type finding struct {
	*sighting
	name string
	// forms is the other scenarios that were cut down to the same cause.
	forms []*scenario.Scenario
	// seen counts the generated scenarios that were put down to it. Its own showed it so many times out of so many.
	seen, shown, of int
	seconds         float64
	// like is the spec whose signature it has, and reason says why it is known, if it is.
	like, reason string
	// saved is the sighting that its files have.
	saved *sighting
	spec  results.Spec
}

func includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(feature string) bool { return !slices.Contains(all, feature) })
}

// explains reports whether a scenario that hasn't been cut down has all that this finding needs, in one of its forms.
func (f *finding) explains(s *sighting) bool {
	within := func(form *scenario.Scenario) bool { return includes(s.cause.Features(), form.Features()) }
	return f.symptom == s.symptom && (within(f.cause) || slices.ContainsFunc(f.forms, within))
}

// sameCause is for two that have been cut down.
func (f *finding) sameCause(other *finding) bool {
	return f.symptom == other.symptom && f.like == other.like &&
		(f.like != "" || f.cause.Trigger() == other.cause.Trigger() || f.explains(other.sighting) || other.explains(f.sighting))
}

func (s *sighting) title() string {
	name := s.guarantee + "-after-" + string(s.cause.Trigger())
	if s.wakeUp {
		name += "-until-poked"
	}
	return name
}

func (l *lab) writeScenario(dir, name string, s *scenario.Scenario) (relative string, _ error) {
	relative = filepath.Join(dir, name+".yaml")
	if err := os.MkdirAll(filepath.Join(l.Folder.Dir, dir), 0o755); err != nil {
		return "", err
	}
	return relative, l.Folder.Write(relative, func(w io.Writer) error {
		_, err := fmt.Fprint(w, "# rollcall explore --replay FILE plays this against any subject.\n", s)
		return err
	})
}

func (l *lab) annotated(s *sighting, reproduced string) *scenario.Scenario {
	file := s.cause.Clone()
	file.Finding = &scenario.RecordedFailure{
		Guarantee: s.guarantee, MissedWakeUp: s.wakeUp, Message: s.evidence.Message, Subject: strings.TrimSpace(l.Profile.Name + " " + l.Profile.Version), Reproduced: reproduced,
	}
	return file
}

// save writes a finding's scenario and history, and makes the spec that stands for it in the report.
func (l *lab) save(f *finding) error {
	if f.saved == f.sighting {
		return nil
	}
	file, err := l.writeScenario(coordinator.FindingsDir, f.name, l.annotated(f.sighting, fmt.Sprintf("%d of %d", f.shown, f.of)))
	if err != nil {
		return err
	}
	f.spec, err = l.specOf(f.trial, "explore/"+f.name, []results.Evidence{f.evidence}, filepath.Join(l.Folder.Dir, file))
	f.spec.Promise, f.spec.Known, f.spec.Deviation, f.saved = "The guarantee "+f.guarantee+" holds, unprompted.", f.reason != "", f.reason, f.sighting
	if f.evidence.Invariant != "" { // A finding is about its one guarantee. Another that the scenario breaks is a finding of its own.
		f.spec.About = []string{f.evidence.Invariant}
	}
	return err
}

// specOf copies a trial's history to where a spec of that ID has it.
func (l *lab) specOf(t *trial, id string, evidence []results.Evidence, file string) (results.Spec, error) {
	from, _ := l.Folder.History(t.id)
	h, err := history.Load(from)
	if err != nil {
		return results.Spec{}, err
	}
	h.Name = id
	h.Sort()
	to, relative := l.Folder.History(id)
	return results.Spec{
		ID: id, Level: results.Extended, Outcome: results.Fail, Nodes: results.Fleet, Seconds: judge.Seconds(h, h.Events[len(h.Events)-1].At),
		Evidence: evidence, Timeline: judge.TimelineBeforeFailure(h, evidence), History: filepath.ToSlash(relative),
		Rerun: shellquote.Join(append(l.Rerun("explore"), "--replay", file)...),
	}, h.Save(to)
}

// publish puts the findings into the report, those that aren't known first.
func (l *lab) publish(findings []*finding, more func(*results.Exploration)) error {
	var errs []error
	for _, f := range findings {
		errs = append(errs, l.save(f))
	}
	findings = slices.Clone(findings)
	slices.SortStableFunc(findings, func(a, b *finding) int { return cmp.Compare(min(len(a.reason), 1), min(len(b.reason), 1)) })
	return errors.Join(append(errs, l.Update(func(r *results.Report) {
		r.Specs, r.Exploration.Findings = []results.Spec{}, []results.Finding{}
		for _, f := range findings {
			r.Specs = append(r.Specs, f.spec)
			r.Exploration.Findings = append(r.Exploration.Findings, results.Finding{
				ID: f.spec.ID, File: filepath.ToSlash(filepath.Join(coordinator.FindingsDir, f.name+".yaml")), Guarantee: f.guarantee, MissedWakeUp: f.wakeUp,
				Trigger: string(f.cause.Trigger()), Steps: len(f.cause.Steps), Seen: f.seen, Reproduced: f.shown, Tries: f.of, Seconds: f.seconds, Like: f.like, Known: f.reason != "",
			})
		}
		more(r.Exploration)
	}))...)
}

// tidy removes the histories and logs of the trials, of which the findings have their own copies.
func (l *lab) tidy(keep []string) error {
	var errs []error
	for n := range l.played.Load() {
		if id := fmt.Sprintf("trials/%d", n+1); !slices.Contains(keep, id) {
			errs = append(errs, l.RemoveFiles(id))
		}
	}
	return errors.Join(errs...)
}
