package nightly

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/results"
)

const repository = "../../.."

func TestThePlanAndTheBaselinesAgree(t *testing.T) {
	g, published := NewWithT(t), filepath.Join(repository, "results/published")
	p, err := loadPlan(filepath.Join(repository, ".ci/nightly.yaml"))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(orphanedBaselines(p, published)).To(BeEmpty())
	for _, s := range p.Specs {
		g.Expect(results.Load(filepath.Join(published, s.Baseline))).To(WithTransform(invalidBaselineReason, BeEmpty()))
	}
}

// The matrix has a column for each published run. A row is a spec, or the count of an outcome.
func TestTheReadmeShowsWhatIsPublished(t *testing.T) {
	g := NewWithT(t)
	readme, err := os.ReadFile(filepath.Join(repository, "README.md"))
	g.Expect(err).NotTo(HaveOccurred())
	var rows [][]string
	for line := range strings.Lines(string(regexp.MustCompile(`(?m)^\| spec \|.*\n(\|.*\n)+`).Find(readme))) {
		rows = append(rows, strings.Split(strings.NewReplacer(" ", "", "`", "").Replace(strings.Trim(line, "|\n")), "|"))
	}
	g.Expect(len(rows)).To(BeNumerically(">", 3))
	g.Expect(os.ReadDir(filepath.Join(repository, "results/published"))).To(HaveLen(len(rows[0]) - 1))
	for column, name := range rows[0][1:] {
		run, err := results.Load(filepath.Join(repository, "results/published", name))
		g.Expect(err).NotTo(HaveOccurred())
		for _, row := range rows[2:] {
			matching := slices.DeleteFunc(slices.Clone(run.Specs), func(s results.Spec) bool { return s.ID != row[0] && string(s.Outcome) != row[0] })
			want := strconv.Itoa(len(matching))
			if len(matching) == 1 && matching[0].ID == row[0] {
				want = map[results.Outcome]string{results.Pass: "✓", results.Fail: "✗"}[matching[0].Outcome]
			}
			g.Expect(row[column+1]).To(Equal(want), "%s on %s", row[0], name)
		}
	}
}
