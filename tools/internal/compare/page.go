package compare

import (
	"cmp"
	"slices"

	"github.com/rollcall/rollcall/internal/output/page"
)

// lead is the comparison at the top of its page.
func (c *Comparison) lead() *page.Lead {
	_, words := c.headline()
	tone := cmp.Or(map[Verdict]page.Tone{Regression: page.Bad, NoRegression: page.Good}[c.Verdict], page.Doubt)
	lead := &page.Lead{Tone: tone, Headline: words, Lines: slices.Concat([]string{"old: " + c.Old.String(), "new: " + c.New.String()}, c.Reasons, c.Notes)}
	for _, section := range []struct {
		title   string
		changes []Change
	}{{"Regressions", c.Regressions}, {"Improvements", c.Improvements}, {"Changed", c.Changed}} {
		table := page.Table{Title: section.title, Rows: [][]string{{"what", "old", "new", "why"}}}
		for _, change := range section.changes {
			table.Rows = append(table.Rows, []string{change.ID, change.Old, change.New, change.Why})
		}
		if len(section.changes) > 0 {
			lead.Tables = append(lead.Tables, table)
		}
	}
	if len(c.Metrics) > 0 {
		lead.Tables = append(lead.Tables, page.Table{Title: "Benchmarks", Rows: c.rows()})
	}
	return lead
}
