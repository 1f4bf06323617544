package mutants

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
	"github.com/rollcall/rollcall/tools/internal/mutants/plant"
)

func newRun(t *testing.T, ids ...string) *run {
	folder, err := runfolder.Claim(filepath.Join(t.TempDir(), "run"))
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	r := &run{folder: folder}
	for i, id := range ids {
		r.planted = append(r.planted, plant.Mutant{ID: id, Line: i})
	}
	NewWithT(t).Expect(r.selectMutants(1, 1)).To(Succeed())
	return r
}

func TestEachSurvivorHasOneReasonOfOneLine(t *testing.T) {
	g := NewWithT(t)
	var file survivors
	g.Expect(yaml.UnmarshalStrict(survivorsYAML, &file)).To(Succeed())
	g.Expect(file.Release).To(Equal(kubebin.Newest.String()), "run make mutants on the new release, and read its survivors")
	listed := 0
	for _, entry := range file.Reasons {
		g.Expect(entry.Reason).To(MatchRegexp(`^[A-Z].*\.$`))
		g.Expect(entry.Mutants).To(HaveEach(MatchRegexp(`^\w+\.go:\d+:\d+:(if-)?(true|false|omit)$`)))
		listed += len(entry.Mutants)
	}
	g.Expect(recordedReasons()).To(HaveLen(listed))
}

func TestEachRecordedCatchIsByASpecOfTheCatalogue(t *testing.T) {
	g := NewWithT(t)
	g.Expect(yaml.UnmarshalStrict(catchesYAML, &catches{})).To(Succeed())
	specs, err := suites.List("", "")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(recordedCatchers()).NotTo(BeEmpty(), "run make mutants on the new release, and copy its catches.yaml")
	for id, spec := range recordedCatchers() {
		g.Expect(specs).To(ContainElement(HaveField("ID", spec)), id)
		g.Expect(recordedReasons()).NotTo(HaveKey(id))
	}
}

func TestOnlySpecsThatPassAndReachAMutantAreTriedWithItOnce(t *testing.T) {
	g, r := NewWithT(t), newRun(t, "m", "neighbour")
	reaching := func(spec string, n uint32) *baseline {
		return &baseline{Spec: spec, Outcome: results.Pass, Reaches: map[string]uint32{"m": n, "neighbour": 10}}
	}
	known := reaching("known", 9)
	known.Outcome = results.Fail
	r.baselines = []*baseline{reaching("rarely", 1), reaching("often", 8), reaching("catcher", 2), reaching("never", 0), reaching("tried", 5), known}
	r.verdicts[0].Tried, r.verdicts[1].Catch = []string{"tried"}, &Catch{Spec: "catcher"}
	g.Expect(r.untried(r.verdicts[0])).To(HaveExactElements("catcher", "often", "rarely"))
	g.Expect(r.untried(r.verdicts[1])).To(BeEmpty())
}

func TestOnlyASearchNeedsToKnowWhatEachSpecReaches(t *testing.T) {
	caught, survivors := slices.Sorted(maps.Keys(recordedCatchers())), slices.Sorted(maps.Keys(recordedReasons()))
	needsNoSearch := func(ids ...string) bool {
		r := newRun(t, ids...)
		r.Group = 2
		return r.needsNoSearch()
	}
	g := NewWithT(t)
	g.Expect(needsNoSearch(slices.Concat(caught, survivors[:2])...)).To(BeTrue())
	g.Expect(needsNoSearch(survivors[:3]...)).To(BeFalse())
	g.Expect(needsNoSearch(caught[0], "new")).To(BeFalse())
}

func TestWhatCountsAsACatch(t *testing.T) {
	r := &run{baselines: []*baseline{{Spec: "a", Observed: "keeps"}}}
	ended := func(s results.Spec) results.Report { s.ID = "a"; return results.Report{Specs: []results.Spec{s}} }
	evidence := []results.Evidence{{Message: "wrong"}}
	for name, c := range map[string]struct {
		report results.Report
		want   *Catch
	}{
		"a pass":            {ended(results.Spec{Outcome: results.Pass, Observed: "keeps"}), nil},
		"an error":          {ended(results.Spec{Outcome: results.Error}), nil},
		"a failure":         {ended(results.Spec{Outcome: results.Fail, Evidence: evidence}), &Catch{Spec: "a", Message: "wrong"}},
		"another behaviour": {ended(results.Spec{Outcome: results.Pass, Observed: "evicts"}), &Catch{"a", "the behaviour is evicts, and not keeps", true, ""}},
		"a crash":           {results.Report{Stop: &results.Stop{Message: "exited"}}, &Catch{Message: "exited"}},
		"a stray write":     {results.Report{Evidence: evidence}, &Catch{Message: "wrong"}},
	} {
		NewWithT(t).Expect(r.catchIn(&c.report)).To(Equal(c.want), name)
	}
}

func TestShardsCoverEachMutantOnce(t *testing.T) {
	planted := newRun(t, strings.Split("abcdefghijk", "")...).planted
	rapid.Check(t, func(t *rapid.T) {
		count := rapid.IntRange(1, len(planted)).Draw(t, "count")
		var all []*Verdict
		for index := range count {
			r := &run{planted: planted}
			NewWithT(t).Expect(r.selectMutants(index+1, count)).To(Succeed())
			all = append(all, slices.Concat(deal(r.verdicts, rapid.IntRange(1, 20).Draw(t, "hands"))...)...)
		}
		NewWithT(t).Expect(slices.Sorted(strings.SplitSeq(idsOf(all), ","))).To(Equal(strings.Split("abcdefghijk", "")))
	})
}

func TestResumingJoinsWhatEarlierRunsFound(t *testing.T) {
	g, first, second := NewWithT(t), newRun(t, "a:1", "b:2"), newRun(t, "a:1", "b:2")
	a, b := first.verdicts[0], second.verdicts[1]
	g.Expect(first.addBaseline(&baseline{Spec: "x/y", Reaches: map[string]uint32{"a:1": 1}})).To(Succeed())
	g.Expect(first.update(a, func() { a.UnitTested, a.UnitTest, a.Tried = true, "TestA", []string{"x/y"} })).To(Succeed())
	g.Expect(second.update(b, func() { b.Catch = &Catch{Spec: "x/y"} })).To(Succeed())

	resumed := newRun(t, "a:1", "b:2")
	earlier, err := loadAll([]string{first.folder.Dir, second.folder.Dir})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(resumed.takeOver(earlier)).To(Succeed())
	g.Expect(resumed.verdicts).To(Equal([]*Verdict{a, b}))
	g.Expect(resumed.baselines).To(Equal(first.baselines))

	var summary strings.Builder
	g.Expect(resumed.result().WriteSummary(&summary)).To(Succeed())
	g.Expect(summary.String()).To(MatchRegexp(`(?s)a:1 +TestA +survives 1 spec\n.*both +0\nrollcall alone +1\nthe unit tests alone +1\n.*FAIL: .* 1 survive`))
	g.Expect(resumed.result().ExitCode()).To(Equal(1))
}

func TestResumingRefusesWhatItCannotUse(t *testing.T) {
	for text, want := range map[string]string{`{"release": "v1.30.3"}`: "a.json: it is not about", `{"rel`: "a.json: unexpected end"} {
		g, dir := NewWithT(t), t.TempDir()
		g.Expect(loadAll([]string{dir})).Error().To(MatchError(ContainSubstring("has nothing")))
		g.Expect(os.Mkdir(filepath.Join(dir, verdictsDir), 0o755)).To(Succeed())
		g.Expect(os.WriteFile(filepath.Join(dir, verdictsDir, "a.json"), []byte(text), 0o644)).To(Succeed())
		g.Expect(loadAll([]string{dir})).Error().To(And(MatchError(ContainSubstring(want)), Satisfy(usage.Is)))
	}
}
