package nightly

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/generated"
	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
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

// selectedSpecs are the rows of the README's table. Each tells some of the published subjects apart.
var selectedSpecs = []string{
	"rollout/budget-across-bad-templates", "lifecycle/succeeded-pod-replaced", "revisions/hash-collision",
	"isolation/pod-names-owner-in-other-namespace", "surge/rollout-beside-pod-of-deleted-node", "status/follows-taint-removed",
	"status/follows-taint-added", "skew/surge-with-node-ahead", "skew/node-behind-honours-min-ready",
}

func TestTheTableInTheReadmeIsCurrent(t *testing.T) {
	g, published := NewWithT(t), filepath.Join(repository, "results/published")
	folders, err := os.ReadDir(published)
	g.Expect(err).NotTo(HaveOccurred())
	var grid layout.Grid
	for _, folder := range folders {
		run, err := results.Load(filepath.Join(published, folder.Name()))
		g.Expect(err).NotTo(HaveOccurred())
		for _, id := range selectedSpecs {
			var spec results.Spec
			g.Expect(run.Specs).To(ContainElement(HaveField("ID", id), &spec))
			grid.Set("`"+id+"`", folder.Name(), map[results.Outcome]string{results.Pass: "✓", results.Fail: "✗"}[spec.Outcome])
		}
		for _, outcome := range []results.Outcome{results.Pass, results.Fail, results.Unsupported} {
			grid.Set(string(outcome), folder.Name(), strconv.Itoa(len(lists.Filter(run.Specs, func(s results.Spec) bool { return s.Outcome == outcome }))))
		}
	}
	generated.Table(t, filepath.Join(repository, "README.md"), grid.Table("spec", ""))
}
