// Package layout arranges the tables and lists that the summaries and the page share.
package layout

import (
	"cmp"
	"fmt"

	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Section prints a heading with indented entries and a blank line, or nothing if there are no entries.
func Section[Entry any](p *terminal.Page, colour terminal.Colour, title string, entries []Entry) {
	if len(entries) == 0 {
		return
	}
	p.Heading(colour, title)
	for _, entry := range entries {
		p.Indented(fmt.Sprint(entry))
	}
	p.Printf("\n")
}

// Truncate keeps the first limit lines, and replaces any others with a line that refers to the file that has them all.
func Truncate(lines []string, limit int, file string) []string {
	if len(lines) <= limit {
		return lines
	}
	return append(lines[:limit:limit], fmt.Sprintf("and %d more, which %s lists", len(lines)-limit, file))
}

// Grid is a table whose rows and columns are in the order in which they were first set. The zero value is empty.
type Grid struct {
	Columns []string
	rows    []string
	cells   map[[2]string]string
}

// Set sets the text of a cell.
func (g *Grid) Set(row, column, text string) {
	if g.cells == nil {
		g.cells = map[[2]string]string{}
	}
	g.rows = lists.AppendUnique(g.rows, row)
	g.Columns = lists.AppendUnique(g.Columns, column)
	g.cells[[2]string{row, column}] = text
}

// Get returns the text of a cell, or "" if it is not set.
func (g *Grid) Get(row, column string) string { return g.cells[[2]string{row, column}] }

// Table returns the names of the columns after corner, and then each row after its name. A cell that is not set shows blank.
func (g *Grid) Table(corner, blank string) [][]string {
	table := [][]string{append([]string{corner}, g.Columns...)}
	for _, row := range g.rows {
		cells := lists.Map(g.Columns, func(column string) string { return cmp.Or(g.Get(row, column), blank) })
		table = append(table, append([]string{row}, cells...))
	}
	return table
}
