package patch

import (
	"fmt"
	"slices"
	"strings"

	"github.com/bluekeyes/go-gitdiff/gitdiff"
)

// Line is a line of a file, with its line ending.
type Line struct {
	Text string
	// Added is true if a patch has put the line there.
	Added bool
}

// Text is the content of a file.
type Text []Line

// NewText splits a file into lines.
func NewText(content string) (text Text) {
	for line := range strings.Lines(content) {
		text = append(text, Line{Text: line})
	}
	return text
}

func (t Text) String() string {
	var content strings.Builder
	for _, line := range t {
		content.WriteString(line.Text)
	}
	return content.String()
}

// Apply returns the text with the file's hunks applied. As with git apply, a hunk may have moved, but every one of its old
// lines must be there. The parser's own Apply allows no move, which a patch for another release nearly always needs.
func (t Text) Apply(file *File) (Text, error) {
	var result Text
	copied, moved := 0, 0
	for i, hunk := range file.TextFragments {
		stated := int(hunk.OldPosition)
		if hunk.OldLines > 0 { // A hunk without old lines names the line before it.
			stated--
		}
		start, found := t.find(hunk, stated+moved, copied)
		if !found {
			return nil, fmt.Errorf("hunk %d (%s) doesn't apply: %s", i+1, strings.TrimSpace(hunk.Header()), t.explainMismatch(hunk))
		}
		moved = start - stated
		result = append(result, t[copied:start]...)
		copied = start
		for _, line := range hunk.Lines {
			switch line.Op {
			case gitdiff.OpAdd:
				result = append(result, Line{Text: line.Line, Added: true})
			case gitdiff.OpContext:
				result = append(result, t[copied])
				copied++
			case gitdiff.OpDelete:
				copied++
			}
		}
	}
	return append(result, t[copied:]...), nil
}

// find returns the index, from first on and nearest to expected, at which the text has a hunk's old lines.
func (t Text) find(hunk *gitdiff.TextFragment, expected, first int) (int, bool) {
	old := oldLines(hunk)
	if len(old) == 0 {
		return expected, first <= expected && expected <= len(t)
	}
	last := len(t) - len(old)
	expected = max(first, min(expected, last))
	for distance := 0; expected-distance >= first || expected+distance <= last; distance++ {
		for _, start := range []int{expected + distance, expected - distance} {
			if first <= start && start <= last && slices.EqualFunc(t[start:start+len(old)], old, Line.is) {
				return start, true
			}
		}
	}
	return 0, false
}

func oldLines(hunk *gitdiff.TextFragment) (lines []string) {
	for _, line := range hunk.Lines {
		if line.Old() {
			lines = append(lines, line.Line)
		}
	}
	return lines
}

// is compares a line with one of a hunk, whatever their line endings.
func (l Line) is(text string) bool {
	return strings.TrimRight(l.Text, "\r\n") == strings.TrimRight(text, "\r\n")
}

func (t Text) explainMismatch(hunk *gitdiff.TextFragment) string {
	for _, wanted := range oldLines(hunk) {
		if !slices.ContainsFunc(t, func(line Line) bool { return line.is(wanted) }) {
			return fmt.Sprintf("the file has no line %.120q", strings.TrimRight(wanted, "\n"))
		}
	}
	return "the file doesn't have its lines in that order; it may have the change already"
}

// MarkAdded marks the lines that the file's hunks add, in a text to which they have been applied already.
func (t Text) MarkAdded(file *File) {
	for _, hunk := range file.TextFragments {
		index := int(hunk.NewPosition) - 1
		for _, line := range hunk.Lines {
			if line.Op == gitdiff.OpAdd && index < len(t) {
				t[index].Added = true
			}
			if line.New() {
				index++
			}
		}
	}
}
