package kubebuild

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
)

const (
	daemonFile = daemonFolder + "/daemon.go"
	typesFile  = stagingPrefix + "k8s.io/api/apps/word.go"
	cacheFile  = stagingPrefix + "k8s.io/client-go/cache/word.go"
)

// replacing returns the output of git diff --unified=0 for a change of one line.
func replacing(file, old, replacement string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\n--- a/%[1]s\n+++ b/%[1]s\n@@ -3 +3 @@\n-%s\n+%s\n", file, old, replacement)
}

func changingWord(file, word string) string {
	return replacing(file, fmt.Sprintf("const Word = %q", word), `const Word = "changed"`)
}

func adding(file, line string) string {
	return fmt.Sprintf("diff --git a/%[1]s b/%[1]s\nnew file mode 100644\n--- /dev/null\n+++ b/%[1]s\n@@ -0,0 +1 @@\n+%s\n", file, line)
}

var exclaiming = replacing(daemonFile, "\treturn word", "\treturn word + \"!\"")

func TestWhatAPatchChanges(t *testing.T) {
	s := newSmallSource(t)
	_, hunk, _ := strings.Cut(exclaiming, "+++ b/"+daemonFile+"\n")
	const exclaimed, date = "daemon! apps cache", "\t2026-01-31 09:00:00.000000000 +0000\n"
	for name, c := range map[string]struct{ patch, words, note string }{
		"git diff":             {patch: exclaiming, words: exclaimed},
		"git diff --no-prefix": {patch: strings.NewReplacer(" a/", " ", " b/", " ").Replace(exclaiming), words: exclaimed},
		"diff -ru":             {patch: "--- /src/old/" + daemonFile + date + "+++ /src/new/" + daemonFile + date + hunk, words: exclaimed},
		"diff -u in a folder":  {patch: "--- daemon.go.orig" + date + "+++ daemon.go" + date + hunk, words: exclaimed},
		"diff -u with a copy":  {patch: "--- " + daemonFile + date + "+++ /tmp/mine.go" + date + hunk, words: exclaimed},
		"a series":             {patch: exclaiming + replacing(daemonFile, "\treturn word + \"!\"", "\treturn word + \"?\""), words: "daemon? apps cache"},
		"a new file": {
			patch: adding(daemonFolder+"/new.go", `package daemon; const mark = "!"`) + replacing(daemonFile, "\treturn word", "\treturn word + mark"),
			words: exclaimed,
		},
		"the API types":    {patch: changingWord(typesFile, "apps"), words: "daemon changed cache; registry changed cache"},
		"the API server":   {patch: changingWord("pkg/registry/word.go", "registry"), words: "daemon apps cache; changed apps cache"},
		"a shared library": {patch: changingWord(cacheFile, "cache"), words: "daemon apps changed", note: "reaches only the controller"},
		"files that no module has": {
			patch: exclaiming + replacing("hack/tools/go.mod", "a", "b") + replacing(stagingPrefix+"k8s.io/kubectl/x.go", "a", "b"),
			words: exclaimed, note: "passed over the hunks .*: hack/tools/go.mod, staging/src/k8s.io/kubectl/x.go$",
		},
	} {
		t.Log(name)
		build, err := s.build(Request{}, c.patch)
		s.Expect(s.words(build, err)).To(Equal(c.words))
		s.Expect(strings.Join(build.Notes, "\n")).To(MatchRegexp(cmp.Or(c.note, "^$")))
	}
}

func TestAPatchThatCannotBeJudged(t *testing.T) {
	s := newSmallSource(t)
	for text, want := range map[string]string{
		exclaiming + "@@ -7 +7 @@\n-missing\n+}\n":                                         `^fix.diff: pkg/controller/daemon/daemon.go: hunk 2 \(.*\) doesn't apply: .*"missing"`,
		exclaiming + replacing(daemonFolder+"/absent.go", "a", "b"):                        "^fix.diff: pkg/controller/daemon/absent.go: hunk 1 doesn't apply: there is no such file",
		adding(daemonFile, "package daemon"):                                               "daemon.go: hunk 1 doesn't apply: it creates the file",
		replacing(daemonFolder+"/daemon_test.go", "package daemon", "package daemon_test"): "^fix.diff changes nothing in the build",
		replacing("pkg/kubelet/kubelet.go", "package kubelet", "package renamed"):          "^fix.diff changes nothing in the build",
		replacing(daemonFile, "\treturn word", "\treturn word"):                            "^fix.diff changes nothing in the build",
		adding("../../outside.go", "package x"):                                            "names no file of Kubernetes",
		replacing(daemonFile, "\treturn word", "\treturn word + typo"):                     `doesn't compile:\n(?s:.*)pkg/controller/daemon/daemon.go:7:16: undefined: typo$`,
	} {
		s.Expect(s.build(Request{}, text)).Error().To(And(Satisfy(usage.Is), MatchError(MatchRegexp(want))), text)
	}
}

func TestABuildIsCachedByContentAndLeavesTheModuleCacheAlone(t *testing.T) {
	s := newSmallSource(t)
	plain, err := s.build(Request{})
	s.Expect(s.words(plain, err)).To(Equal("daemon apps cache"))
	modules := s.snapshot(filepath.Join(s.moduleCache, "k8s.io"))

	first, err := s.build(Request{}, exclaiming, changingWord(cacheFile, "cache"))
	s.Expect(s.words(first, err)).To(Equal("daemon! apps changed"))
	var progress strings.Builder
	again, err := s.build(Request{Progress: &progress}, changingWord(cacheFile, "cache")+exclaiming+adding("README.md", "text"))
	s.Expect(again, err).To(HaveField("ControllerManager", first.ControllerManager))
	s.Expect(progress.String()).NotTo(ContainSubstring("Building"))
	s.Expect(s.snapshot(filepath.Join(s.moduleCache, "k8s.io"))).To(Equal(modules))
}

func TestACheckoutIsBuiltAsItStandsAndNotWrittenTo(t *testing.T) {
	s := newSmallSource(t)
	build := func() (*Checkout, *Build, string) {
		before := s.snapshot(s.dir)
		c, err := OpenCheckout(t.Context(), s.dir)
		s.Expect(err).NotTo(HaveOccurred())
		built, err := s.build(Request{Checkout: c})
		s.Expect(s.snapshot(s.dir)).To(Equal(before))
		return c, built, s.words(built, err)
	}
	c, _, words := build()
	s.Expect(words).To(Equal("daemon apps cache"))
	s.Expect(c).To(And(HaveField("Commit", ""), HaveField("Release.String()", "v1.99")))

	s.commit()
	s.run("git", "tag", smallRelease.String())
	c, _, _ = build()
	s.Expect(c).To(And(HaveField("Commit", s.run("git", "rev-parse", "HEAD")), HaveField("Dirty", false), HaveField("Release", smallRelease)))

	s.edit(daemonFile, "return word", "return word + mark")
	s.edit(daemonFolder+"/new.go", "", "package daemon\n\nconst mark = \"!\"\n")
	c, built, words := build()
	s.Expect(c.Dirty).To(BeTrue())
	s.Expect(words).To(Equal("daemon! apps cache"))
	s.Expect(built.Changes).To(HaveExactElements(HaveField("Lines", []int{7}), HaveField("Lines", []int{1, 3})))

	s.edit(typesFile, `"apps"`, `"changed"`)
	s.commit()
	_, built, words = build()
	s.Expect(words).To(Equal("daemon! changed cache; registry changed cache"))
	s.Expect(built.Changes).To(HaveLen(3))

	s.run("go", "work", "vendor")
	s.edit(cacheFile, `"cache"`, `"vendored"`)
	_, _, words = build()
	s.Expect(words).To(Equal("daemon! changed vendored; registry changed vendored"))
}

func TestCountersSurviveTheKill(t *testing.T) {
	s := newSmallSource(t)
	build, err := s.build(Request{Cover: true}, strings.Replace(exclaiming, "+3 @@\n", "+3,4 @@\n+\tif word == \"\" {\n+\t\tword = \"none\"\n+\t}\n", 1))
	s.Expect(err).NotTo(HaveOccurred())
	theirs, ours, err := os.Pipe()
	s.Expect(err).NotTo(HaveOccurred())
	defer theirs.Close()
	counters, command := t.TempDir(), exec.CommandContext(t.Context(), build.ControllerManager, "forever")
	command.Env, command.ExtraFiles = []string{"GOCOVERDIR=" + counters, CoverageFDVariable + "=3"}, []*os.File{theirs}
	out, err := command.StdoutPipe()
	s.Expect(errors.Join(err, command.Start())).To(Succeed())
	s.Expect(bufio.NewReader(out).ReadString('\n')).To(HavePrefix("daemon!"))
	s.Expect(ours.Close()).To(Succeed())
	s.Expect(command.Wait()).To(MatchError("signal: killed"))

	profile, summary, err := ReadCoverage(t.Context(), counters, build.Changes)
	s.Expect(string(profile), err).To(And(HavePrefix("mode: atomic\n"), Not(ContainSubstring("cmd/"))))
	s.Expect(summary).To(Equal(&results.Coverage{
		Packages: []results.PackageCoverage{
			{Package: qualified(daemonFolder), Statements: 4, Reached: 3}, {Package: qualified(daemonFolder + "/util"), Statements: 1, Reached: 1},
		},
		Changed: []results.ChangedFile{{Path: daemonFile, Reached: []int{7, 10}, Unreached: []int{8}}},
	}))
	s.Expect(summary.Lines()).To(ContainElements("No spec reached 1 of the 3 changed lines of code:", "  "+daemonFile+":8"))
}

func TestTheRaceDetectorNeedsACCompiler(t *testing.T) {
	if runtime.GOOS == "darwin" {
		NewWithT(t).Expect(CheckTools(t.Context(), true)).To(Succeed())
		return
	}
	t.Setenv("CC", "no-such-compiler -m64")
	NewWithT(t).Expect(CheckTools(t.Context(), false)).To(Succeed())
	NewWithT(t).Expect(CheckTools(t.Context(), true)).To(MatchError(HavePrefix("--race needs a C compiler, and there is no no-such-compiler on PATH")))
}
