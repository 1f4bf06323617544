package page

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"text/template"
	"text/template/parse"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/results"
)

// markBranches appends a unique text to every branch under list, and returns those texts.
func markBranches(tree *parse.Tree, list *parse.ListNode) (marks []string) {
	if list == nil {
		return nil
	}
	for _, node := range list.Nodes {
		var branch parse.BranchNode
		switch node := node.(type) {
		case *parse.IfNode:
			branch = node.BranchNode
		case *parse.WithNode:
			branch = node.BranchNode
		case *parse.RangeNode:
			branch = node.BranchNode
		}
		marks = slices.Concat(marks, markBranches(tree, branch.List), markBranches(tree, branch.ElseList))
	}
	location, _ := tree.ErrorContext(list)
	mark := fmt.Sprintf("[branch at %s]", location)
	list.Nodes = append(list.Nodes, &parse.TextNode{NodeType: parse.NodeText, Text: []byte(mark)})
	return append(marks, mark)
}

// The compiler doesn't check the names in page.html, and a template resolves a name only in a branch that it executes.
func TestEveryBranchOfTheTemplateExecutes(t *testing.T) {
	g := NewWithT(t)
	layout, err := template.New("page.html").Funcs(templateFuncs).Parse(templateText)
	g.Expect(err).NotTo(HaveOccurred())
	var marks []string
	for _, each := range layout.Templates() {
		marks = append(marks, markBranches(each.Tree, each.Root)...)
	}

	failed, stopped := storedReport(g), storedReport(g)
	failed.Specs[0].Evidence = append(failed.Specs[0].Evidence, results.Evidence{Message: "about no node"})
	failed.Specs[1].Observed = "a behaviour"
	failed.MissingRules = []results.Rule{{Resource: "pods", Verb: "delete"}}
	failed.Specs[0].Features, failed.Specs[0].Cause = []string{"core"}, "a cause"
	alike, passed := failed.Specs[0], failed.Specs[0]
	alike.ID, alike.Known = "a/alike", false
	passed.ID, passed.Outcome, passed.Evidence, passed.Timeline = "custom/a", results.Pass, nil, []results.Moment{{Text: "an event"}}
	failed.Specs = append(failed.Specs, alike, passed, results.Spec{Outcome: results.Unsupported, Features: []string{"surge"}, Lacks: []string{"surge"}})
	stopped.Subject.Notes = []string{"a note"}
	stopped.Coverage = &results.Coverage{Packages: []results.PackageCoverage{{Package: "a"}}}
	stopped.Stop = &results.Stop{Message: "a message", Log: []string{"a line"}}
	stopped.Specs = stopped.Specs[1:]
	stopped.Specs[0] = results.Spec{
		ID: failed.Specs[1].ID, Outcome: results.Fail, Known: true, Reason: "a reason", Deviation: "a deviation",
		Timeline: []results.Moment{{Text: "an event"}},
	}
	skipped := &results.Report{Specs: []results.Spec{{ID: "a/b", Outcome: results.Skipped}}}
	conclusion := &answer.Answer{
		Findings: []answer.Finding{{Name: "a name", Text: strings.Repeat("long ", 200)}, {Tone: answer.Bad, Name: failed.Specs[0].ID}},
		Warnings: []string{"a warning"}, Next: []answer.Step{{Command: "a command"}}, Notes: []string{"a footnote"},
		Tables: []answer.Table{{Open: true, Rows: [][]string{{"a"}, {"b"}}, Tones: [][]answer.Tone{nil, {answer.Good}}}},
	}
	p := New(conclusion, failed, stopped, skipped, benchmarkReport(1, 100), benchmarkReport(2, 100))
	p.Sections[0].Omitted = 1
	lanes := p.Failures[slices.IndexFunc(p.Failures, func(f *failureView) bool { return f.Lanes != nil })].Lanes
	lanes.Omitted = 1
	lanes.Violations = append(lanes.Violations, markView{Label: "left", LabelLeft: true}, markView{Label: "right"})

	var output strings.Builder
	g.Expect(layout.Execute(&output, p)).To(Succeed())
	g.Expect(slices.DeleteFunc(marks, func(mark string) bool { return strings.Contains(output.String(), mark) })).To(BeEmpty())
}
