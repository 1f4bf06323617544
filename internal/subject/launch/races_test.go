package launch

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

func raceReport(line, goroutine int) string {
	return fmt.Sprintf("WARNING: DATA RACE\nWrite at 0x00c0%04x by goroutine %d:\n  main.sync()\n      /src/main.go:%d +0x44\n\nGoroutine %d (running) created at:", goroutine, goroutine, line, goroutine)
}

func TestEachDistinctRaceIsFoundHoweverTheOutputIsSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		i := Installation{races: &raceReports{}}
		var lines []int
		var want []string
		for process := range 2 {
			text := "starting\n"
			for n, line := range rapid.SliceOfN(rapid.IntRange(1, 3), 0, 4).Draw(t, "lines") {
				report := raceReport(line, 10*process+n)
				text += raceEnd + "\n" + report + "\n" + raceEnd + "\nWARNING: no race\n"
				if !slices.Contains(lines, line) {
					lines, want = append(lines, line), append(want, report)
				}
			}
			scanner := &raceScanner{found: i.races}
			for text != "" {
				n := rapid.IntRange(1, len(text)).Draw(t, "size")
				fmt.Fprint(scanner, text[:n])
				text = text[n:]
			}
			if scanner.Close() != nil || !slices.Equal(i.RaceReports(), want) {
				t.Fatalf("found %q, not %q", i.RaceReports(), want)
			}
		}
	})
}

func TestAnIncompleteRaceReportIsKeptAndMasked(t *testing.T) {
	g := NewWithT(t)
	secret.Add("hunter22")
	i := Installation{races: &raceReports{}}
	scanner := &raceScanner{found: i.races}
	fmt.Fprint(scanner, "WARNING: DATA RACE\nhunter22 "+strings.Repeat("x", 2*maxRaceRead)+"WARNING: DATA RACE\nRead")
	g.Expect(scanner.Close()).To(Succeed())
	g.Expect(i.RaceReports()).To(HaveExactElements(And(HavePrefix("WARNING: DATA RACE\n*** x"), HaveLen(maxRaceKept)), "WARNING: DATA RACE\nRead"))
}

func TestTheSecretsOfAPodAreMasked(t *testing.T) {
	addPodSecrets(&corev1.Pod{Spec: corev1.PodSpec{Containers: []corev1.Container{{
		Env:  []corev1.EnvVar{{Name: "API_KEY", Value: "from-env"}, {Name: "X", Value: "by-reference"}},
		Args: []string{"--token", "from-args", "--password=$(X)"},
	}}}})
	NewWithT(t).Expect(secret.Mask("from-env from-args by-reference")).To(Equal("*** *** ***"))
}
