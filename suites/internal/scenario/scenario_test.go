package scenario

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	"pgregory.net/rapid"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/sys/yamlfile"
)

var guarantees = []string{"availability-budget"}

func parse(text string) (*Scenario, error) {
	documents, err := yamlfile.Parse("s.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return fromDocuments("s.yaml", documents, guarantees)
}

func allCapabilities(workload.Capability) bool { return true }

func drawScenario(t *rapid.T, can func(workload.Capability) bool) *Scenario {
	return Generator{rapid.Uint64().Draw(t, "seed"), can}.Generate(rapid.Uint64Range(0, 1e6).Draw(t, "number"), rapid.Bool().Draw(t, "ownSubject"))
}

func TestPrintAndParseRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawScenario(t, allCapabilities)
		s.Finding = &RecordedFailure{guarantees[0], rapid.Bool().Draw(t, "wakeUp"),
			rapid.String().Draw(t, "message"), rapid.String().Draw(t, "subject"), "1 of 5"}
		NewWithT(t).Expect(parse(s.String())).To(Equal(s))
	})
}

func TestGeneratedScenariosUseOnlyTheSubjectsCapabilities(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		has := rapid.SliceOf(rapid.SampledFrom(workload.Capabilities())).Draw(t, "capabilities")
		s := drawScenario(t, func(c workload.Capability) bool { return slices.Contains(has, c) })
		g := NewWithT(t)
		g.Expect(s.validate()).To(BeNil())
		g.Expect(slices.DeleteFunc(s.Requires(), func(c workload.Capability) bool { return slices.Contains(has, c) })).To(BeEmpty())
	})
}

func TestAVariationIsValidAndLeavesItsParentAlone(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, s := NewWithT(t), drawScenario(t, allCapabilities)
		for generation := range uint64(5) {
			before := s.String()
			varied := Generator{1, allCapabilities}.Vary(s, rapid.Uint64().Draw(t, "number")+generation)
			g.Expect(varied.validate()).To(BeNil(), varied.String())
			g.Expect(varied.Steps[0]).To(Equal(s.Steps[0]))
			g.Expect(len(varied.Steps)).To(BeNumerically("<=", maxInherited+5))
			g.Expect(s.String()).To(Equal(before))
			s = varied
		}
	})
}

func TestASeedGivesTheSameScenariosWithEveryKindOfStep(t *testing.T) {
	g := NewWithT(t)
	seen := map[Kind]bool{}
	for number := range uint64(400) {
		s := Generator{7, allCapabilities}.Generate(number, number%4 == 0)
		g.Expect(Generator{7, allCapabilities}.Generate(number, number%4 == 0)).To(Equal(s))
		g.Expect(Generator{8, allCapabilities}.Generate(number, number%4 == 0)).NotTo(Equal(s))
		g.Expect(s.NeedsOwnSubject()).To(Equal(number%4 == 0))
		for _, step := range s.Steps {
			seen[step.Do] = true
		}
	}
	for _, byHand := range []Kind{Patch, ExpectPods, ExpectUntouched, ExpectStatus} {
		g.Expect(seen).NotTo(HaveKey(byHand))
		seen[byHand] = true
	}
	g.Expect(seen).To(HaveLen(len(keysByKind)))
}

// Users rerun an exploration by its seed, so a change of this digest belongs in the changelog.
func TestASeedGivesTheSameScenariosInEveryVersion(t *testing.T) {
	digest := sha256.New()
	for number := range uint64(400) {
		fmt.Fprint(digest, Generator{7, allCapabilities}.Generate(number, number%4 == 0))
	}
	NewWithT(t).Expect(fmt.Sprintf("%.8x", digest.Sum(nil))).To(Equal("64940ac1f4a810de"))
}

func TestShrinkCandidatesAreSmallerAndValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g, s := NewWithT(t), drawScenario(t, allCapabilities)
		before := s.String()
		for _, candidate := range slices.Concat(s.ShrinkCandidates(), s.InitialShrinkCandidates()) {
			g.Expect(candidate.Size()).To(BeNumerically("<", s.Size()), candidate.String())
			g.Expect(parse(candidate.String())).Error().NotTo(HaveOccurred())
		}
		g.Expect(s.String()).To(Equal(before))
	})
}

func TestShrinkingLeavesOnlyTheStepThatMatters(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := drawScenario(t, allCapabilities)
		s.Steps = slices.Insert(s.Steps, rapid.IntRange(0, len(s.Steps)).Draw(t, "position"), Step{Do: Cordon, Node: s.Nodes, When: Busy})
		for shrunk := true; shrunk; {
			shrunk = false
			for _, candidate := range s.ShrinkCandidates() {
				shrunk = candidate.Nodes > 0 && slices.Contains(candidate.Features(), "cordon")
				if shrunk {
					s = candidate
					break
				}
			}
		}
		g := NewWithT(t)
		g.Expect(s.Nodes).To(Equal(1))
		g.Expect(slices.DeleteFunc(s.Features(), func(f string) bool { return f == "add-node" })).To(ConsistOf("cordon"))
	})
}

func TestParseErrorsGiveLineAndCause(t *testing.T) {
	const start = "nodes: 2\nsteps:\n  - {do: roll}\n"
	for text, want := range map[string]string{
		"# nothing\n":                  "s.yaml:1: the file is empty",
		"{}":                           "s.yaml:1: the scenario has neither",
		"nodes: 1\n---\nnodes: 2":      "s.yaml:3: a second document",
		"later: key\nformatVersion: 2": "s.yaml:2: format version 2",
		"nodes: 21":                    "s.yaml:1: nodes must be from 0 to 20",
		"nodes: 1\nfinding:\n  guarantee: budget":                                       `s.yaml:3: there is no guarantee "budget"`,
		"nodes: 1\ndaemonSet:\n  maxSurge: 0":                                           "s.yaml:3: maxSurge must be a number from 1",
		"nodes: 1\ndaemonSet:\n  maxSurge: 1\n  onDelete: true":                         "s.yaml:4: onDelete can't be combined with maxSurge",
		start + "  - {do: tiant}":                                                       `s.yaml:4: there is no step "tiant"; the nearest is "taint"`,
		start + "  - {node: 1}":                                                         "s.yaml:4: the step doesn't say what to do",
		start + "  - roll":                                                              "s.yaml:4: an item of steps must be keys with values",
		start + "  - {do: taint, node: 1}":                                              "s.yaml:4: taint needs effect",
		start + "  - do: cordon\n    node: 3":                                           "s.yaml:5: there is no node 3",
		start + "  - {do: cordon, node: 0}":                                             "s.yaml:4: cordon needs a node, counting from 1",
		start + "  - {do: cordon, node: 1, pods: ready}":                                "s.yaml:4: cordon takes no pods",
		start + "  - {do: clock, node: 1, offset: 5}":                                   "s.yaml:4: offset must be a time",
		start + "  - {do: fault, write: status, effect: overtake}":                      "s.yaml:4: effect must be one of conflict",
		start + "  - {do: fault, write: status, effect: conflict, lasts: 12}":           "s.yaml:4: lasts must be a time",
		start + "  - {do: fault, write: status, effect: conflict, lasts: 1s, times: 2}": "s.yaml:4: a fault that lasts",
		start + "  - {do: fault, write: status, effect: lose-reply, lasts: 1s}":         "s.yaml:4: only the effects",
		start + "  - {do: add-neighbour, in: default}":                                  "s.yaml:4: in must be one of",
		start + "  - {do: roll, when: later}":                                           "s.yaml:4: when must be one of quiet, busy, now",
		start + "  - {do: strategy, minReadySeconds: 11}":                               "s.yaml:4: minReadySeconds must be from 0 to 10",
		start + "  - {do: roll, pod: ready}":                                            `s.yaml:4: there is no key "pod"; the nearest is "pods"`,
		start + "  - {do: fault, write: everything, effect: time-out}":                  "s.yaml:4: write must be one of",
		start + "  - {do: clock, node: 1, offset: 1h}\ndaemonSet: {minReadySeconds: 1}": "s.yaml:4: with minReadySeconds",
	} {
		_, err := parse(text)
		NewWithT(t).Expect(err).To(And(MatchError(HavePrefix(want)), Satisfy(usage.Is)), text)
	}
}

func TestACorruptedFileIsRejectedOrValid(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := drawScenario(t, allCapabilities).String()
		from := rapid.IntRange(0, len(text)).Draw(t, "from")
		noise := rapid.StringMatching(`[-0-9a-z:{},%\[\]\n ]{0,4}`).Draw(t, "noise")
		text = text[:from] + noise + text[min(len(text), from+rapid.IntRange(0, 8).Draw(t, "lost")):]
		if s, err := parse(text); err != nil {
			NewWithT(t).Expect(err).To(And(MatchError(MatchRegexp(`^s\.yaml:\d+: `)), Satisfy(usage.Is)))
		} else {
			NewWithT(t).Expect(parse(s.String())).To(HaveField("Steps", HaveExactElements(s.Steps)))
		}
	})
}

func TestLoadFormatVersion1(t *testing.T) {
	g := NewWithT(t)
	s, err := Load("testdata/v1.yaml", guarantees)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(s.Finding).To(HaveField("Reproduced", "5 of 5"))
	g.Expect(s.DaemonSet).To(Equal(Settings{Select: "affinity", MaxUnavailable: "50%", MinReadySeconds: new(1)}))
	g.Expect(s.Steps).To(HaveExactElements(
		Step{Do: Clock, Node: 2, Offset: "-1m"},
		Step{Do: Fault, Write: "delete-pod", Effect: "lose-reply", Times: 2},
		Step{Do: Roll, Settings: Settings{Pods: "never-ready"}, When: Now},
		Step{Do: DelayWatch, Of: "pods", When: Busy},
	))
}
