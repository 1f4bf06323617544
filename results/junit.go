package results

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

type junitSuites struct {
	XMLName xml.Name   `xml:"testsuites"`
	Suite   junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name      string      `xml:"name,attr"`
	Tests     int         `xml:"tests,attr"`
	Failures  int         `xml:"failures,attr"`
	Errors    int         `xml:"errors,attr"`
	Skipped   int         `xml:"skipped,attr"`
	Time      float64     `xml:"time,attr"`
	Timestamp string      `xml:"timestamp,attr"`
	Cases     []junitCase `xml:"testcase"`
}

type junitCase struct {
	Name    string        `xml:"name,attr"`
	Class   string        `xml:"classname,attr"`
	Time    float64       `xml:"time,attr"`
	Failure *junitMessage `xml:"failure"`
	Error   *junitMessage `xml:"error"`
	Skipped *junitMessage `xml:"skipped"`
	Output  string        `xml:"system-out,omitempty"`
}

type junitMessage struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes the report as JUnit XML, which has a failure or an error exactly when the exit code isn't 0. So a failure that
// doesn't gate is shown as skipped, with its evidence, and an early stop is a test case of its own.
func (r *Report) WriteJUnit(w io.Writer) error {
	cases := r.junitCases()
	suite := junitSuite{
		Name: "rollcall: " + r.Subject.Title(), Time: r.Seconds, Timestamp: r.Started.UTC().Format(time.RFC3339), Cases: cases,
		Tests:    len(cases),
		Failures: len(lists.Filter(cases, func(c junitCase) bool { return c.Failure != nil })),
		Errors:   len(lists.Filter(cases, func(c junitCase) bool { return c.Error != nil })),
		Skipped:  len(lists.Filter(cases, func(c junitCase) bool { return c.Skipped != nil })),
	}
	text, err := xml.MarshalIndent(junitSuites{Suite: suite}, "", "  ")
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, xml.Header+string(text)+"\n")
	return err
}

func (r *Report) junitCases() []junitCase {
	cases := lists.Map(r.Specs, func(spec Spec) junitCase { return spec.junit(r.Settings.Strict) })
	for _, t := range r.Trials {
		if t.Decide() == Gates {
			name := fmt.Sprintf("%s/%s, %d nodes, repeat %d", t.Scenario, t.Variant, t.Nodes, t.Repeat)
			cases = append(cases, junitCase{Name: name, Class: "rollcall.bench", Time: t.Seconds, Failure: junitMessageOf(t.Evidence)})
		}
	}
	if len(r.Evidence) > 0 {
		cases = append(cases, junitCase{Name: "subject", Class: "rollcall", Failure: junitMessageOf(r.Evidence)})
	}
	run := junitCase{Name: "run", Class: "rollcall"}
	switch {
	case r.stoppedBy(SubjectFailed):
		run.Failure = &junitMessage{r.Stop.Message, strings.Join(r.Stop.Log, "\n")}
	case r.Stop != nil && !r.stoppedBy(FailedFast):
		run.Error = &junitMessage{r.Stop.Message, strings.Join(r.Stop.Log, "\n")}
	case r.NoVerdictReason() != "":
		run.Error = &junitMessage{Message: r.NoVerdictReason()}
	default:
		return cases
	}
	return append(cases, run)
}

func junitMessageOf(evidence []Evidence) *junitMessage {
	lines := lists.Map(evidence, Evidence.String)
	return &junitMessage{firstLine(lines[0]), strings.Join(lines, "\n")}
}

func (s *Spec) junit(strict bool) junitCase {
	c := junitCase{Name: s.ID, Class: "rollcall." + s.area(), Time: s.Seconds}
	switch decision := s.Decide(strict); {
	case decision == Gates:
		c.Failure = &junitMessage{s.headline(), s.Explain()}
	case decision == Excused && s.Known:
		c.Skipped = &junitMessage{"failed, as a known deviation: " + s.Deviation, s.Explain()}
	case decision == Excused:
		c.Skipped = &junitMessage{"failed, but is only advisory: " + s.headline(), s.Explain()}
	case s.errored():
		c.Error = &junitMessage{cmp.Or(s.Reason, "no outcome"), s.Explain()}
	case s.Outcome != Pass:
		c.Skipped = &junitMessage{Message: string(s.Outcome) + ": " + s.Reason}
	case s.Observed != "":
		c.Output = "observed: " + s.Observed
	}
	return c
}
