package compare

import (
	"slices"

	"github.com/rollcall/rollcall/internal/output/page"
)

// lead returns the summary at the top of the comparison's HTML page.
func (c *Comparison) lead() *page.Lead {
	lines := slices.Concat([]string{"old: " + c.Old.String(), "new: " + c.New.String()}, c.Reasons, c.Notes)
	lead := &page.Lead{Tone: verdicts[c.Verdict].tone, Headline: c.headline(), Lines: lines}
	addTable := func(title string, changes []Change) {
		rows := [][]string{{"what", "old", "new", "why"}}
		for _, change := range changes {
			rows = append(rows, []string{change.ID, change.Old, change.New, change.Why})
		}
		if len(changes) > 0 {
			lead.Tables = append(lead.Tables, page.Table{Title: title, Rows: rows})
		}
	}
	addTable("Regressions", c.Regressions)
	addTable("Improvements", c.Improvements)
	addTable("Changed", c.Changed)
	if len(c.Metrics) > 0 {
		lead.Tables = append(lead.Tables, page.Table{Title: "Benchmarks", Rows: c.metricRows()})
	}
	return lead
}
