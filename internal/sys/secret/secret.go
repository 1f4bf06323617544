// Package secret keeps the values that rollcall must never write, and masks them in texts, logs and documents.
//
// There is one registry of secrets for the whole process. Code that comes across a secret adds it, and code that writes
// output masks it, so neither needs to know of the other.
package secret

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// The texts that replace secrets.
const (
	placeholder      = "***"
	tokenPlaceholder = "[token]"
)

// The shorter a value is, the likelier it is to turn up by chance, so the fewer places it is masked in.
const (
	// minWord is the shortest value that is masked as a whole word. A shorter value is masked only after its name.
	minWord = 4
	// minSubstring is the shortest value that is masked inside other words too.
	minSubstring = 8
	// minUnique is the shortest value that is masked even in identifiers.
	minUnique = 16
)

// Pattern is one encoding of a secret.
type Pattern struct {
	Text, Replacement string
	// Length is the length of the secret before it was encoded.
	Length int
}

// patternSet finds any number of patterns in one pass over a text.
type patternSet struct {
	mu  sync.RWMutex
	all []Pattern
	// byStart has the patterns that begin with the same minWord bytes, longest first.
	byStart map[string][]Pattern
	// starts is indexed by the first two bytes of each pattern, which avoids most map lookups.
	starts  [1 << 16]bool
	longest int
}

var registry = &patternSet{byStart: map[string][]Pattern{}}

var endsInEscape = regexp.MustCompile(`(\\[nrt]|%[0-9A-F]{2}|\x1b\[[0-9;]*m)$`)

// Add registers a value as a secret, both verbatim and in its common encodings.
func Add(value string) { add(value, placeholder) }

// AddToken is Add for a token that gives access to the run's cluster. It is masked as [token].
func AddToken(token string) { add(token, tokenPlaceholder) }

func add(value, replacement string) {
	value = strings.TrimSpace(value)
	if len(value) < minWord {
		return
	}
	for _, text := range encodings(value) {
		registry.add(Pattern{text, replacement, len(value)})
	}
	if strings.Contains(value, "\n") { // Logs are masked line by line.
		for line := range strings.Lines(value) {
			if len(strings.TrimSpace(line)) >= minSubstring {
				add(line, replacement)
			}
		}
	}
}

// encodings returns a value as JSON, Go, a shell, a URL and base64 write it.
func encodings(value string) []string {
	inner := func(quoted string) string { return quoted[1 : len(quoted)-1] }
	encoded, _ := json.Marshal(value) // A string can always be encoded.
	all := []string{
		value, inner(string(encoded)), inner(strconv.Quote(value)), strings.ReplaceAll(value, "'", `'\''`),
		url.QueryEscape(value), url.PathEscape(value), url.User(value).String(), base64.StdEncoding.EncodeToString([]byte(value)),
	}
	// Within a longer text in base64, a value starts at one of three offsets. The characters at its edges also depend
	// on its neighbours, and are left out.
	for offset := 0; offset < 3 && len(value) >= minSubstring; offset++ {
		padded := append(make([]byte, offset), value...)
		for _, encoding := range []*base64.Encoding{base64.StdEncoding, base64.URLEncoding} {
			all = append(all, encoding.EncodeToString(padded)[(offset*8+5)/6:len(padded)*8/6])
		}
	}
	return all
}

// Export returns all registered secrets, for a child process that writes files of its own.
func Export() []Pattern {
	registry.mu.RLock()
	defer registry.mu.RUnlock()
	return slices.Clone(registry.all)
}

// Import adds the secrets that another process has exported.
func Import(patterns []Pattern) {
	for _, p := range patterns {
		registry.add(p)
	}
}

// Mask replaces every secret in a text.
func Mask(text string) string { return registry.mask(text, 0) }

// MayContain reports whether a text, or a JSON document, may have a secret in it. It is much faster than Masked.
func MayContain(text string) bool {
	registry.mu.RLock()
	defer registry.mu.RUnlock()
	at, _ := registry.find(text, 0, func(int, Pattern) bool { return true })
	return at >= 0
}

func (s *patternSet) add(p Pattern) {
	if len(p.Text) < minWord {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	start := p.Text[:minWord]
	if slices.ContainsFunc(s.byStart[start], func(other Pattern) bool { return other.Text == p.Text }) {
		return
	}
	s.all = append(s.all, p)
	s.byStart[start] = append(s.byStart[start], p)
	slices.SortFunc(s.byStart[start], func(a, b Pattern) int { return len(b.Text) - len(a.Text) })
	s.starts[firstTwo(start)] = true
	s.longest = max(s.longest, len(p.Text))
}

func firstTwo(text string) uint16 { return uint16(text[0])<<8 | uint16(text[1]) }

// find returns the first match at or after from for which accept is true. The offset is -1 if there is none.
func (s *patternSet) find(text string, from int, accept func(at int, p Pattern) bool) (int, Pattern) {
	for at := from; at+minWord <= len(text); at++ {
		if !s.starts[firstTwo(text[at:])] {
			continue
		}
		for _, p := range s.byStart[text[at:at+minWord]] {
			if strings.HasPrefix(text[at:], p.Text) && accept(at, p) {
				return at, p
			}
		}
	}
	return -1, Pattern{}
}

// mask replaces the secrets that are at least minLength long. Secrets that overlap get one replacement.
func (s *patternSet) mask(text string, minLength int) string {
	s.mu.RLock()
	defer s.mu.RUnlock()
	accept := func(at int, p Pattern) bool {
		return p.Length >= minLength && (p.Length >= minSubstring || !inWord(text, at) && !inWord(text, at+len(p.Text)))
	}
	var out strings.Builder
	done := 0
	for at, p := s.find(text, 0, accept); at >= 0; at, p = s.find(text, at+1, accept) {
		if at >= done {
			out.WriteString(text[done:at])
			out.WriteString(p.Replacement)
		}
		done = max(done, at+len(p.Text))
	}
	return out.String() + text[done:]
}

// safeCut returns an offset near the end of an incomplete text that no secret spans, however the text continues.
func (s *patternSet) safeCut(text string) int {
	s.mu.RLock()
	defer s.mu.RUnlock()
	cut := max(0, len(text)-s.longest)
	for {
		at, _ := s.find(text, max(0, cut-s.longest), func(at int, p Pattern) bool { return at < cut && at+len(p.Text) > cut })
		if at < 0 {
			return cut
		}
		cut = at
	}
}

// inWord reports whether an offset is between two letters or digits. The end of an escape sequence, such as \n, is no letter.
func inWord(text string, at int) bool {
	if at == 0 || at == len(text) || !alphanumeric(text[at-1]) || !alphanumeric(text[at]) {
		return false
	}
	return !endsInEscape.MatchString(text[max(0, at-16):at])
}

func alphanumeric(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9'
}
