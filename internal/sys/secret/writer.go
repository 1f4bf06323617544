package secret

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"
)

// maxBuffered is how much of an incomplete line a Writer buffers.
const maxBuffered = 256 << 10

// Writer masks a process's output, in which a secret may be split across writes. It passes on whole lines.
type Writer struct {
	mu       sync.Mutex
	out      io.Writer
	buffered []byte
}

// NewWriter returns a Writer that must be flushed at the end. It is safe for concurrent use.
func NewWriter(out io.Writer) *Writer { return &Writer{out: out} }

func (w *Writer) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.buffered = append(w.buffered, p...)
	if end := bytes.LastIndexByte(p, '\n'); end >= 0 {
		return len(p), w.emit(len(w.buffered) - len(p) + end + 1)
	}
	if len(w.buffered) > maxBuffered {
		return len(p), w.emit(registry.safeCut(string(w.buffered)))
	}
	return len(p), nil
}

// Flush passes on an incomplete last line.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.emit(len(w.buffered))
}

func (w *Writer) emit(n int) error {
	_, err := io.WriteString(w.out, MaskOutput(string(w.buffered[:n])))
	w.buffered = w.buffered[:copy(w.buffered, w.buffered[n:])]
	return err
}

// MaskOutput is Mask for the output of another program. That program may print secrets that were never registered, such as those
// in a wrapper script, so MaskOutput also masks bearer tokens, passwords in URLs, and the values of secret-sounding names.
func MaskOutput(text string) string {
	text = maskAssignments(Mask(text))
	if strings.Contains(text, "Bearer ") {
		text = printedBearer.ReplaceAllLiteralString(text, "Bearer "+placeholder)
	}
	if strings.Contains(text, "@") {
		text = printedPassword.ReplaceAllString(text, "$1"+placeholder+"@")
	}
	return text
}

var (
	printedBearer   = regexp.MustCompile(`Bearer [\w.~+/=-]{12,}`)
	printedPassword = regexp.MustCompile(`(://[^\s/?#"':]*:)[^\s/?#"']+@`)
	// noValue matches what follows a flag without a value: another flag, or a plain word as in "--token is required".
	noValue = regexp.MustCompile(`^(-|[a-z]{1,10}\b[^-])`)
)

// maskAssignments masks the value in NAME=value, --name=value and --name value. It leaves name=value alone, since
// structured logs have key="default/agent" on every line.
func maskAssignments(text string) string {
	var out strings.Builder
	done := 0
	for at := 0; at < len(text); at++ {
		start := at
		for at < len(text) && (alphanumeric(text[at]) || text[at] == '_' || text[at] == '-') {
			at++
		}
		if at == start || at == len(text) || !introducesSecret(text[start:at], text[at:]) {
			continue
		}
		rest, _, _ := strings.Cut(text[at+1:min(len(text), at+maxPrinted)], "\n")
		from, to, _ := leadingValue(rest)
		if found := rest[from:to]; !isHarmless(found) && found != tokenPlaceholder {
			out.WriteString(text[done:at+1+from] + placeholder)
			done = at + 1 + to
			at = done
		}
	}
	return out.String() + text[done:]
}

// maxPrinted is the longest value that maskAssignments masks.
const maxPrinted = 16 << 10

// introducesSecret reports whether word is a flag or a variable whose value, at the start of rest, is a secret.
func introducesSecret(word, rest string) bool {
	isFlag := len(word) > 2 && word[0] == '-'
	switch rest[0] {
	case '=':
		return (isFlag || word == strings.ToUpper(word)) && isSecretName(word)
	case ' ':
		return isFlag && isSecretName(word) && !noValue.MatchString(rest[1:min(len(rest), 64)])
	}
	return false
}
