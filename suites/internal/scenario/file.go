package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// FormatVersion is that of the files which String writes. A file that names none has it too.
const FormatVersion = 1

// Load reads a file, whose finding may name one of the guarantees. Every error is wrong usage, with a line and a cause.
func Load(path string, guarantees []string) (*Scenario, error) {
	documents, err := yamlfile.Read(path)
	if err != nil {
		return nil, err
	}
	return fromDocuments(path, documents, guarantees)
}

func fromDocuments(name string, documents []yamlfile.Value, guarantees []string) (*Scenario, error) {
	if len(documents) == 0 {
		return nil, usage.Errorf("%s:1: the file is empty; a scenario has nodes and steps", name)
	} else if len(documents) > 1 {
		return nil, documents[1].Errorf("a second document begins here, but a file has only one scenario")
	}
	s, root := &Scenario{}, documents[0]
	entries, _ := root.Entries() // Into says what is wrong.
	for _, e := range entries {
		// This comes first, since a newer format may have keys that this one lacks.
		if version, err := strconv.Atoi(e.Value.Value); e.Key.Value == "formatVersion" && err == nil && (version < 1 || version > FormatVersion) {
			return nil, e.Key.Errorf("format version %d is not one that this rollcall reads; it knows %d", version, FormatVersion)
		}
	}
	if err := root.Into(s); err != nil {
		return nil, err
	}
	if f := s.check(); f != nil {
		return nil, root.Get(f.path...).Errorf("%s", f.cause)
	} else if s.Nodes == 0 && len(s.Steps) == 0 {
		return nil, root.Errorf("the scenario has neither nodes nor steps")
	} else if f := s.Finding; f != nil && f.Guarantee != "" && !slices.Contains(guarantees, f.Guarantee) {
		return nil, root.Get("finding", "guarantee").Unknown("guarantee", f.Guarantee, guarantees)
	}
	for i, step := range s.Steps {
		if step.When == "quiet" {
			s.Steps[i].When = Quiet
		}
	}
	s.FormatVersion = FormatVersion
	return s, nil
}

// String is the file.
func (s *Scenario) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "formatVersion: %d\n", FormatVersion)
	if f := s.Finding; f != nil {
		fmt.Fprintf(&text, "finding:\n  guarantee: %s\n", f.Guarantee)
		if f.WakeUp {
			text.WriteString("  missedWakeUp: true\n")
		}
		for _, pair := range [][2]string{{"message", f.Message}, {"subject", f.Subject}, {"reproduced", f.Reproduced}} {
			fmt.Fprintf(&text, "  %s: %s\n", pair[0], strconv.Quote(strings.ToValidUTF8(pair[1], "\ufffd")))
		}
	}
	fmt.Fprintf(&text, "nodes: %d\n", s.Nodes)
	if s.Alone {
		text.WriteString("alone: true\n")
	}
	if fields := fieldsOf(&s.DaemonSet); len(fields) > 0 {
		fmt.Fprintf(&text, "daemonSet: %s\n", inLine(fields))
	}
	text.WriteString("steps:")
	if len(s.Steps) == 0 {
		text.WriteString(" []")
	}
	for _, step := range s.Steps {
		fmt.Fprintf(&text, "\n  - %v", step)
	}
	return text.String() + "\n"
}

func (s Settings) String() string { return inLine(fieldsOf(&s)) }

func (s Step) String() string { return inLine(fieldsOf(&s)) }

// inLine quotes nothing: check allows no value that would need it.
func inLine(fields []field) string {
	pairs := make([]string, len(fields))
	for i, f := range fields {
		pairs[i] = f.key + ": " + f.String()
	}
	return "{" + strings.Join(pairs, ", ") + "}"
}
