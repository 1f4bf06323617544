package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

// formatVersion is the version that String writes, and that is assumed for a file that names none.
const formatVersion = 1

// Load reads and validates a scenario file, whose finding may name one of the guarantees. Every error is a usage error with a line number.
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
	root := documents[0]
	// The version is checked first, since a newer format may have keys that this one lacks.
	entries, _ := root.Entries() // Into returns the same error below.
	for _, e := range entries {
		version, err := strconv.Atoi(e.Value.Value)
		if e.Key.Value == "formatVersion" && err == nil && (version < 1 || version > formatVersion) {
			return nil, e.Key.Errorf("format version %d is not one that this rollcall reads; it knows %d", version, formatVersion)
		}
	}
	s := &Scenario{}
	if err := root.DecodeStrict(s); err != nil {
		return nil, err
	}
	invalid := s.validate()
	switch {
	case invalid != nil:
		return nil, root.Get(append(invalid.parent, invalid.key)...).Errorf("%s", invalid.message)
	case s.Nodes == 0 && len(s.Steps) == 0:
		return nil, root.Errorf("the scenario has neither nodes nor steps")
	case s.Finding != nil && s.Finding.Guarantee != "" && !slices.Contains(guarantees, s.Finding.Guarantee):
		return nil, root.Get("finding", "guarantee").UnknownNameError("guarantee", s.Finding.Guarantee, guarantees)
	}
	waivable := lists.Map(invariants.Guarantees(), func(g invariants.Guarantee) string { return string(g) })
	for i, name := range s.Waive {
		if !slices.Contains(waivable, name) {
			return nil, root.Get("waive", strconv.Itoa(i)).UnknownNameError("invariant", name, waivable)
		}
	}
	for i, step := range s.Steps {
		if step.When == "quiet" {
			s.Steps[i].When = Quiet
		}
	}
	s.FormatVersion = formatVersion
	return s, nil
}

// String returns the scenario as the text of a file.
func (s *Scenario) String() string {
	var text strings.Builder
	fmt.Fprintf(&text, "formatVersion: %d\n", formatVersion)
	if s.Promise != "" {
		fmt.Fprintf(&text, "promise: %s\n", strconv.Quote(s.Promise))
	}
	if len(s.Waive) > 0 {
		fmt.Fprintf(&text, "waive: [%s]\n", strings.Join(s.Waive, ", "))
	}
	if f := s.Finding; f != nil {
		fmt.Fprintf(&text, "finding:\n  guarantee: %s\n", f.Guarantee)
		if f.MissedWakeUp {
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
		fmt.Fprintf(&text, "daemonSet: %s\n", flowMapping(fields))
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

func (s Settings) String() string { return flowMapping(fieldsOf(&s)) }

func (s Step) String() string { return flowMapping(fieldsOf(&s)) }

// flowMapping prints fields as a YAML mapping on one line.
func flowMapping(fields []field) string {
	pairs := lists.Map(fields, func(f field) string { return f.key + ": " + f.String() })
	return "{" + strings.Join(pairs, ", ") + "}"
}
