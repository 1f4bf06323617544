package yamlfile

import (
	"bytes"
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/rollcall/rollcall/internal/sys/usage"
)

var newline = []byte("\n")

// checkEncoding rejects text that is not UTF-8. Unlike the parsers, it reports the line. number is that of the first line.
func checkEncoding(name string, text []byte, number int) error {
	for line := range bytes.Lines(text) {
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return usage.Errorf("%s:%d: this is not UTF-8 text; save the file as UTF-8", name, number)
		}
		number++
	}
	return nil
}

var (
	// The parsers' errors have no types, so their text is all there is to go by.
	parserError = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	// quotingError matches the causes that go on to quote the file, which may contain a secret.
	quotingError  = regexp.MustCompile(`^(?:(?:unknown )?anchor|cannot decode|(?:invalid|unsupported) map key|invalid Yaml document separator)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)'`)
	helmAction    = regexp.MustCompile(`\{\{-?\s*(?:\.Values|\.Release|\.Chart|include|template|toYaml|if|with|range)\b`)
)

// syntaxError rewrites a YAML parser's error about a text that begins on firstLine of its file. It quotes no value.
func syntaxError(name string, text []byte, firstLine int, err error) error {
	match := parserError.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(cmp.Or(match[1], "1"))
	cause := match[2]
	if anchor := unknownAnchor.FindStringSubmatch(cause); anchor != nil {
		before, _, _ := bytes.Cut(text, []byte("*"+anchor[1]))
		line = 1 + bytes.Count(before, newline)
	}
	quoting := quotingError.FindString(cause)
	switch {
	case quoting == "anchor":
		cause = "an anchor contains itself"
	case quoting == "cannot decode":
		cause = "a value doesn't fit its !!tag"
	case quoting != "":
		cause = quoting
	case strings.Contains(cause, "exceeded max depth"):
		cause = fmt.Sprintf("the nesting is deeper than the limit of %d", maxDepth)
	case strings.Contains(cause, "cannot start any token"):
		cause += "; indent with spaces, not tabs, and put a text that begins with ` or @ in quotes"
	}
	if pasteLine, pasteCause := findPasteError(text, line); pasteCause != "" {
		line, cause = pasteLine, pasteCause
	}
	if helmAction.Match(text) {
		cause += "; if this is a Helm template, run `helm template` on its chart and pass the output"
	}
	return usage.Errorf("%s:%d: %s", name, firstLine+line-1, cause)
}

// pasteErrors are common mistakes in text that was copied from elsewhere, which the parser's messages don't explain.
var pasteErrors = []struct {
	line  *regexp.Regexp
	cause string
}{
	{regexp.MustCompile("^```"), "this is a Markdown fence; remove it"},
	{regexp.MustCompile(`^\s*//`), "neither JSON nor YAML has comments that begin with //"},
	{regexp.MustCompile(`^[^#"']*\x{a0}`), "this line has a no-break space; replace it with a plain one"},
}

// findPasteError checks the lines where the cause of a syntax error often is: the reported line, the line before it, and line 1.
func findPasteError(text []byte, last int) (number int, cause string) {
	for line := range bytes.Lines(text) {
		number++
		if number > last {
			break
		}
		for _, pasteError := range pasteErrors {
			if (number == 1 || number >= last-1) && pasteError.line.Match(line) {
				return number, pasteError.cause
			}
		}
	}
	return 0, ""
}
