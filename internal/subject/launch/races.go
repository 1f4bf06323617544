package launch

import (
	"bytes"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// A report of Go's race detector begins with raceStart, and ends before a line of equals signs.
const (
	raceStart = "WARNING: DATA RACE"
	raceEnd   = "=================="
)

const (
	maxRaces = 20
	// A report is read up to maxRaceRead, and masked before it is truncated to maxRaceKept, so that no secret is split.
	maxRaceRead = 256 << 10
	maxRaceKept = 16 << 10
)

// raceOptions returns the value of GORACE that keeps the given options, and sends reports to the subject's output.
func raceOptions(given string) string { return strings.TrimSpace(given + " log_path=stderr") }

type raceReports struct {
	mu      sync.Mutex
	reports []string
}

// RaceReports returns the distinct reports, at most 20, that Go's race detector has printed in any replica of the subject, with their
// secrets masked. The list is complete once the replicas have been stopped. It may be called after Close.
func (i *Installation) RaceReports() []string {
	i.races.mu.Lock()
	defer i.races.mu.Unlock()
	return slices.Clone(i.races.reports)
}

// volatileParts matches what differs between two reports of the same race.
var volatileParts = regexp.MustCompile(`0x[0-9a-f]+|[Gg]oroutine \d+|\((running|finished)\)`)

func (r *raceReports) add(raw []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.reports) == maxRaces {
		return
	}
	report := strings.TrimSpace(secret.MaskOutput(string(raw)))
	report = strings.ToValidUTF8(report[:min(len(report), maxRaceKept)], "?")
	normalized := volatileParts.ReplaceAllString(report, "")
	if !slices.ContainsFunc(r.reports, func(other string) bool { return volatileParts.ReplaceAllString(other, "") == normalized }) {
		r.reports = append(r.reports, report)
	}
}

// raceScanner is a writer that finds race reports in the output of one process.
type raceScanner struct {
	found *raceReports
	// pending is a report that hasn't ended yet, or else the few bytes that may be the start of one.
	pending []byte
}

func (s *raceScanner) Write(p []byte) (int, error) {
	s.pending = append(s.pending, p...)
	rest := s.pending
	for {
		start := bytes.Index(rest, []byte(raceStart))
		if start < 0 {
			rest = rest[max(0, len(rest)-len(raceStart)):]
			break
		}
		rest = rest[start:]
		end := bytes.Index(rest, []byte(raceEnd))
		if end < 0 && len(rest) < maxRaceRead {
			break
		} else if end < 0 {
			end = maxRaceRead
		}
		s.found.add(rest[:end])
		rest = rest[end:]
	}
	s.pending = append(s.pending[:0], rest...)
	return len(p), nil
}

// Close keeps a report that was still incomplete when the process exited.
func (s *raceScanner) Close() error {
	if bytes.HasPrefix(s.pending, []byte(raceStart)) {
		s.found.add(s.pending)
	}
	s.pending = nil
	return nil
}
