package secret

import (
	"bytes"
	"io"
	"regexp"
	"strings"
	"sync"
)

// maxBuffered is how much of an unfinished line a Writer holds back.
const maxBuffered = 256 << 10

// Writer masks a process's output, in which a secret may be split across writes. It passes on whole lines.
type Writer struct {
	mu       sync.Mutex
	out      io.Writer
	buffered []byte
}

// NewWriter returns a Writer that must be flushed at the end. It may be used from any goroutine.
func NewWriter(to io.Writer) *Writer { return &Writer{out: to} }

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

// Flush passes on an unfinished last line.
func (w *Writer) Flush() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.emit(len(w.buffered))
}

func (w *Writer) emit(n int) error {
	if n == 0 {
		return nil
	}
	_, err := io.WriteString(w.out, MaskOutput(string(w.buffered[:n])))
	w.buffered = w.buffered[:copy(w.buffered, w.buffered[n:])]
	return err
}

// MaskOutput is Mask for what another program has printed. That program may have secrets that rollcall never saw, such
// as those in a wrapper script, so this also masks what is plainly one by its form.
func MaskOutput(text string) string {
	text = maskAssignments(Mask(text))
	if strings.Contains(text, "Bearer ") {
		text = printedBearer.ReplaceAllLiteralString(text, "Bearer "+Placeholder)
	}
	if strings.Contains(text, "@") {
		text = printedPassword.ReplaceAllString(text, "$1"+Placeholder+"@")
	}
	return text
}

var (
	printedBearer   = regexp.MustCompile(`Bearer [\w.~+/=-]{12,}`)
	printedPassword = regexp.MustCompile(`(://[^\s/?#"':]*:)[^\s/?#"']+@`)
	// noValue follows a flag that has none: another flag, or a plain word as in "--token is required".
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
		value := leadingValue.FindStringSubmatchIndex(rest)
		if value == nil {
			continue
		}
		from, to := max(value[2], value[4], value[6]), max(value[3], value[5], value[7])
		if found := rest[from:to]; !isHarmless(found) && found != tokenPlaceholder {
			out.WriteString(text[done:at+1+from] + Placeholder)
			done = at + 1 + to
			at = done
		}
	}
	if done == 0 {
		return text
	}
	return out.String() + text[done:]
}

// maxPrinted is the longest value that is masked by its form alone.
const maxPrinted = 16 << 10

// introducesSecret takes a word of some output, and what follows it.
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
