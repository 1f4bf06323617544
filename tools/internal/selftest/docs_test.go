package selftest

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/generated"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

var issueReference = regexp.MustCompile(`^(kubernetes|kruise)#(\d+)$`)

func cite(source string) string {
	if match := issueReference.FindStringSubmatch(source); match != nil {
		repository := map[string]string{"kubernetes": "kubernetes/kubernetes", "kruise": "openkruise/kruise"}[match[1]]
		return fmt.Sprintf("[%s](https://github.com/%s/issues/%s)", source, repository, match[2])
	} else if strings.HasPrefix(source, "https://") {
		return fmt.Sprintf("[%s](%s)", strings.TrimPrefix(path.Base(source), "#"), source)
	}
	return "`" + source + "`"
}

func quoted(words []string, between string) string {
	return "`" + strings.Join(words, "`"+between+"`") + "`"
}

func catalogue(specs []suites.Info) string {
	var page strings.Builder
	fmt.Fprintf(&page, "# The catalogue\n\n%d specs. `make generate` writes this page from them. The last two columns name the switches of the reference\n"+
		"controller on which [`rollcall selftest`](selftest.md) sees the spec fail, and the [published](nightly.md#baselines) releases that fail it.\n", len(specs))
	area := ""
	slices.SortStableFunc(specs, func(a, b suites.Info) int { return cmp.Compare(path.Dir(a.ID), path.Dir(b.ID)) })
	for _, spec := range specs {
		if path.Dir(spec.ID) != area {
			area = path.Dir(spec.ID)
			fmt.Fprintf(&page, "\n## %s\n\n| ID | level | promise | source | fails on | and on releases |\n|---|---|---|---|---|---|\n", area)
		}
		if spec.Behaviours != nil {
			spec.Promise += " Seen as " + quoted(spec.Behaviours, " or ") + "."
		}
		if spec.Requires != nil {
			spec.Promise += " Requires " + quoted(spec.Requires, ", ") + "."
		}
		if spec.Slow {
			spec.Level += ", slow"
		}
		var switches []string
		for _, d := range defects {
			if slices.Contains(d.specs, spec.ID) {
				switches = append(switches, d.switches)
			}
		}
		failures := lists.Filter(results.PublishedOutcomes(spec.ID), func(o results.ReleaseOutcome) bool { return o.Failed })
		releases := strings.Join(lists.Map(failures, func(o results.ReleaseOutcome) string { return o.Release.String() }), ", ")
		fmt.Fprintf(&page, "| `%s` | %s | %s | %s | %s | %s |\n", spec.ID, spec.Level, spec.Promise, cite(spec.Source), quoted(switches, ", "), releases)
	}
	return page.String()
}

func TestTheCatalogueIsCurrent(t *testing.T) {
	g := NewWithT(t)
	specs, err := suites.List("", "")
	g.Expect(err).NotTo(HaveOccurred())
	generated.File(t, "../../../docs/catalogue.md", catalogue(specs))
}

func TestThePageOfBugsNamesWhatSelftestShows(t *testing.T) {
	g := NewWithT(t)
	page, err := os.ReadFile("../../../docs/bugs.md")
	g.Expect(err).NotTo(HaveOccurred())
	rows := regexp.MustCompile("(?m)^\\| \\S+#.*\\| `(\\w+/[\\w-]+)` \\|.*\\| `([\\w+-]+)` \\|$").FindAllStringSubmatch(string(page), -1)
	g.Expect(rows).To(HaveLen(len(regexp.MustCompile("(?m)^\\|.*`\\w+/").FindAll(page, -1))))
	for _, row := range rows {
		g.Expect(defects).To(ContainElement(Satisfy(func(d plantedDefect) bool {
			return d.switches == row[2] && slices.Contains(d.specs, row[1])
		})), row[0])
	}
	specs, err := suites.List("", "")
	g.Expect(err).NotTo(HaveOccurred())
	for _, spec := range specs {
		if issueReference.MatchString(spec.Source) {
			g.Expect(bytes.Contains(page, []byte(spec.Source))).To(BeTrue(), "the page lacks %s", spec.Source)
		}
	}
}
