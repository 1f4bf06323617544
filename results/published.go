package results

import (
	"embed"
	"encoding/json"
	"io/fs"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

//go:embed published/1.*/report.json
var publishedReports embed.FS

// ReleaseOutcome is what one release of Kubernetes did in one spec.
type ReleaseOutcome struct {
	Release *version.Version
	Failed  bool
}

// PublishedOutcomes returns the outcomes of a spec in the nightly run's baselines, the oldest release first. It leaves out the releases that
// the spec hasn't judged.
func PublishedOutcomes(spec string) []ReleaseOutcome { return publishedOutcomes()[spec] }

// PublishedReleases returns the releases of Kubernetes that have a baseline.
func PublishedReleases() []string {
	folders, _ := publishedReports.ReadDir("published") // It is embedded.
	return lists.Map(folders, fs.DirEntry.Name)
}

var publishedOutcomes = sync.OnceValue(func() map[string][]ReleaseOutcome {
	outcomes := map[string][]ReleaseOutcome{}
	paths, _ := fs.Glob(publishedReports, "published/*/report.json") // The pattern is valid.
	for _, path := range paths {
		var report Report
		text, _ := publishedReports.ReadFile(path) // It is embedded.
		if err := json.Unmarshal(text, &report); err != nil {
			panic(err)
		}
		for _, spec := range report.Specs {
			if spec.Outcome == Pass || spec.Outcome == Fail {
				outcomes[spec.ID] = append(outcomes[spec.ID], ReleaseOutcome{version.MustParse(report.Subject.Version), spec.Outcome == Fail})
			}
		}
	}
	for _, all := range outcomes {
		slices.SortFunc(all, func(a, b ReleaseOutcome) int {
			order, _ := a.Release.Compare(b.Release.String()) // It has been parsed before.
			return order
		})
	}
	return outcomes
})
