package compare

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	pprof "github.com/google/pprof/profile"

	"github.com/rollcall/rollcall/internal/output/runfolder"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/results"
)

// maxFunctions is how many functions are listed for one variant.
const maxFunctions = 8

// FunctionShift is a function whose share of the subject's CPU time has changed.
type FunctionShift struct {
	// Variant is SCENARIO/VARIANT/nodes=N.
	Variant  string `json:"variant"`
	Function string `json:"function"`
	// Old and New are shares from 0 to 1, and include what the function calls.
	Old float64 `json:"old"`
	New float64 `json:"new"`
}

// call is a function and one that it calls. With no callee, it stands for the function as a whole.
type call struct{ caller, callee string }

// callCounts has the number of a profile's samples in which each call is on the stack.
type callCounts struct {
	samples map[call]float64
	total   float64
}

func (c callCounts) share(of call) float64 { return c.samples[of] / c.total }

// compareProfiles lists, for each variant that both runs have CPU profiles of, the functions whose share changed most.
func (c *Comparison) compareProfiles(old, current *results.Report, criteria Criteria) {
	variantOf := func(t results.Trial) string { return fmt.Sprintf("%s/%s/nodes=%d", t.Scenario, t.Variant, t.Nodes) }
	for _, trials := range lists.GroupBy(current.Trials, variantOf) {
		variant := variantOf(trials[0])
		if !criteria.IncludesVariant(trials[0].Scenario, trials[0].Variant) {
			continue
		}
		before, oldErr := countCalls(old.Dir, lists.Filter(old.Trials, func(t results.Trial) bool { return variantOf(t) == variant }))
		after, newErr := countCalls(current.Dir, trials)
		if err := cmp.Or(oldErr, newErr); err != nil {
			c.Notes = append(c.Notes, fmt.Sprintf("the profiles of %s can't be compared: %v", variant, err))
			continue
		}
		c.profiled = true
		for _, function := range shiftedFunctions(before, after) {
			whole := call{caller: function}
			c.Functions = append(c.Functions, FunctionShift{variant, function, before.share(whole), after.share(whole)})
		}
	}
}

func countCalls(dir string, trials []results.Trial) (callCounts, error) {
	counts := callCounts{samples: map[call]float64{}}
	for _, t := range trials {
		if t.Skipped != "" || !filepath.IsLocal(t.Name()) {
			continue
		}
		path := filepath.Join(runfolder.LogsIn(dir), t.Name()+results.CPUProfileSuffix)
		data, err := os.ReadFile(path)
		if err != nil {
			return counts, err
		}
		profile, err := pprof.ParseData(data)
		if err != nil {
			return counts, fmt.Errorf("%s: %w", path, err)
		}
		counts.add(profile)
	}
	return counts, nil
}

func (c *callCounts) add(profile *pprof.Profile) {
	for _, sample := range profile.Sample {
		seen, callee := map[call]bool{}, ""
		for _, function := range stackOf(sample) {
			seen[call{function, ""}], seen[call{function, callee}], callee = true, true, function
		}
		if len(sample.Value) > 0 { // The first value of a CPU profile is the number of samples.
			c.total += float64(sample.Value[0])
			for call := range seen {
				c.samples[call] += float64(sample.Value[0])
			}
		}
	}
}

// stackOf returns the functions of a sample, the innermost first. The work of Go's own packages goes to the code that asked for it, or to
// the outermost function if none did, as in garbage collection.
func stackOf(sample *pprof.Sample) []string {
	var all []string
	for _, location := range sample.Location {
		for _, line := range location.Line {
			if line.Function != nil {
				all = append(all, line.Function.Name)
			}
		}
	}
	own := lists.Filter(all, func(function string) bool {
		host, _, hasPath := strings.Cut(function, "/")
		return strings.HasPrefix(function, "main.") || hasPath && strings.Contains(host, ".") && !strings.Contains(host, "[")
	})
	if len(own) == 0 {
		return all[max(0, len(all)-1):]
	}
	return own
}

// shiftedFunctions returns the functions whose share changed by more than sampling explains, the largest change first. It leaves out a
// function if most of its change lies in one call, since the function that is called says more.
func shiftedFunctions(old, current callCounts) []string {
	if old.total <= 0 || current.total <= 0 {
		return nil
	}
	change := func(c call) float64 { return current.share(c) - old.share(c) }
	shifted := map[string]float64{}
	calls := slices.Concat(slices.Collect(maps.Keys(old.samples)), slices.Collect(maps.Keys(current.samples)))
	for _, c := range calls {
		pooled := (old.samples[c] + current.samples[c]) / (old.total + current.total)
		standardError := math.Sqrt(pooled * (1 - pooled) * (1/old.total + 1/current.total))
		if c.callee == "" && math.Abs(change(c)) > max(0.01, 3.5*standardError) {
			shifted[c.caller] = change(c)
		}
	}
	listed := maps.Clone(shifted)
	for _, c := range calls {
		if own := shifted[c.caller]; c.callee != c.caller && own*shifted[c.callee] > 0 && change(c)/own >= 0.8 {
			delete(listed, c.caller)
		}
	}
	names := slices.SortedFunc(maps.Keys(listed), func(a, b string) int {
		return cmp.Or(cmp.Compare(math.Abs(listed[b]), math.Abs(listed[a])), cmp.Compare(a, b))
	})
	return names[:min(len(names), maxFunctions)]
}

// functionRows returns the table of functions with its header.
func (c *Comparison) functionRows() [][]string {
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	return append([][]string{{"variant", "old", "new", "function"}}, lists.Map(c.Functions, func(f FunctionShift) []string {
		return []string{f.Variant, percent(f.Old), percent(f.New), f.Function}
	})...)
}
