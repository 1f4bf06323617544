package progress

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

// The clock in a synctest bubble is simulated, so the test takes no real time.
func TestATaskPrintsItsStatusAfterTenQuietSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		task := Begin(&out, "building %s", "etcd")
		task.SetDetail("%d of %d", 1, 2)
		<-time.After(15 * time.Second)
		fmt.Fprintln(task.Writer(), "nested")
		task.Track(func() Status { return Status{Fraction: 0.5, Remaining: time.Minute, Phase: "linking"} })
		<-time.After(16 * time.Second)
		task.End(nil)
		<-time.After(time.Minute)
		NewWithT(t).Expect(strings.Split(out.String(), "\n")).To(HaveExactElements(
			"• building etcd",
			"  building etcd: 1 of 2 (10s)",
			"  nested",
			"  building etcd 50%, about 1m0s left: linking",
			"✓ building etcd (31.0s)",
			"",
		))
	})
}

func TestDoReturnsTheErrorAndMarksTheTaskAsFailed(t *testing.T) {
	g, failure := NewWithT(t), errors.New("failure")
	var out strings.Builder
	g.Expect(Do(&out, "starting", func() error { return failure })).To(MatchError(failure))
	g.Expect(out.String()).To(HavePrefix("• starting\n✗ starting ("))
	g.Expect(Do(nil, "starting", func() error { return nil })).To(Succeed())
}

func TestTheBarKeepsItsWidth(t *testing.T) {
	for fraction, want := range map[float64]string{
		-1:   "[                    ] ",
		0.25: "[=====               ] 25%",
		2:    "[====================] ",
	} {
		NewWithT(t).Expect(Status{Fraction: fraction, Remaining: time.Minute}.text(true)).To(HavePrefix(want))
	}
}

func TestAnUnknownTimeLeftIsNotShown(t *testing.T) {
	NewWithT(t).Expect(Status{Fraction: 0.5, Phase: "measuring"}.text(true)).To(Equal("measuring"))
}

func TestANoteIsSanitized(t *testing.T) {
	var out strings.Builder
	Note(nil, "dropped")
	Note(&out, "a %s", "\x1b")
	NewWithT(t).Expect(out.String()).To(Equal("note: a \ufffd\n"))
}
