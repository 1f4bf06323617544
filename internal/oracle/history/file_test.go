package history

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

var anyHistory = rapid.Custom(func(t *rapid.T) *History {
	return &History{Name: rapid.String().Draw(t, "name"), Events: rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Event {
		event := Event{At: time.Unix(0, rapid.Int64Range(0, 1<<60).Draw(t, "at")).UTC()}
		text, version := rapid.String().Draw(t, "text"), Version(rapid.Uint64().Draw(t, "version"))
		switch rapid.IntRange(0, 3).Draw(t, "kind") {
		case 0:
			event.Stimulus = &Stimulus{Text: text}
		case 1:
			event.Change = &Change{Gone: version%2 == 0, Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: text}}}
		case 2:
			event.Request = &Request{Verb: Create, Resource: Pods, Rejection: text, Version: version}
		default:
			event.Barrier = &Barrier{Version: version}
		}
		return event
	}), 1, 10).Draw(t, "events")}
})

func written(t *rapid.T, h *History) []byte {
	var file bytes.Buffer
	if err := h.write(&file); err != nil {
		t.Fatal(err)
	}
	return file.Bytes()
}

func TestAHistoryIsReadAsItWasWritten(t *testing.T) {
	same := equality.Semantic.Copy()
	NewWithT(t).Expect(same.AddFunc(func(a, b time.Time) bool { return a.Equal(b) })).To(Succeed())
	rapid.Check(t, func(t *rapid.T) {
		h := anyHistory.Draw(t, "history")
		got, err := read(bytes.NewReader(written(t, h)))
		if err != nil || !same.DeepEqual(got, h) {
			t.Fatalf("got %+v, %v", got, err)
		}
	})
}

// The sample is resync/pod-deleted on four nodes.
func TestAStoredCondensedHistoryOfFormatVersion1RoundTrips(t *testing.T) {
	g := NewWithT(t)
	lines := func(zipped []byte) []string {
		r, err := gzip.NewReader(bytes.NewReader(zipped))
		g.Expect(err).NotTo(HaveOccurred())
		text, err := io.ReadAll(r)
		g.Expect(err).NotTo(HaveOccurred())
		return slices.Collect(strings.Lines(string(text)))
	}
	stored, err := os.ReadFile("testdata/v1-condensed" + Extension)
	g.Expect(err).NotTo(HaveOccurred())
	h, err := read(bytes.NewReader(stored))
	g.Expect(h, err).To(HaveField("Condensed", true))
	var again bytes.Buffer
	g.Expect(h.write(&again)).To(Succeed())
	rewritten := lines(again.Bytes())
	for i, line := range lines(stored) {
		g.Expect(rewritten[i]).To(MatchJSON(line))
	}
}

func TestATruncatedFileIsNeverAShorterHistory(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		file := written(t, anyHistory.Draw(t, "history"))
		if h, err := read(bytes.NewReader(file[:rapid.IntRange(0, len(file)-1).Draw(t, "cut")])); err == nil {
			t.Fatalf("read %d events without an error", len(h.Events))
		}
	})
}

func TestBadFilesNameTheLineAndTheCause(t *testing.T) {
	const head = `{"format":"rollcall-history","formatVersion":1,"events":1}` + "\n"
	for text, want := range map[string]string{
		`{"kind":"Pod"}`: "line 1: not a rollcall history",
		`{"format":"rollcall-history","formatVersion":2}`: "format version 2",
		head:                   "line 2: the file has 0 events",
		head + `{"change":{}}`: "line 2: a change without an object",
		head + `{"at":7}`:      "line 2: ",
	} {
		var file bytes.Buffer
		zipped := gzip.NewWriter(&file)
		g := NewWithT(t)
		g.Expect(zipped.Write([]byte(text))).To(Equal(len(text)))
		g.Expect(zipped.Close()).To(Succeed())
		g.Expect(read(&file)).Error().To(MatchError(ContainSubstring(want)))
	}
}

func TestSaveAndLoad(t *testing.T) {
	g, path := NewWithT(t), filepath.Join(t.TempDir(), "area", "spec"+Extension)
	g.Expect(Load(path)).Error().To(MatchError(os.ErrNotExist))
	h := &History{Name: "area/spec", Unreported: []string{"numberAvailable"}, Scope: &Scope{RunPrefix: "run-"}}
	g.Expect(h.Save(path)).To(Succeed())
	g.Expect(Load(path)).To(Equal(h))
	g.Expect(os.WriteFile(path, []byte("plain text"), 0o600)).To(Succeed())
	g.Expect(Load(path)).Error().To(MatchError(HavePrefix(path + ": not a rollcall history")))
}
