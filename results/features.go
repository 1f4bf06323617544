package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/lists"
)

// The features that every subject offers. Each other feature is a capability.
const (
	// CoreFeature is the core specs that need no capability, and ExtendedFeature the catalogue's other such specs.
	CoreFeature     = "core"
	ExtendedFeature = "extended"
	// CustomFeature is the user's own specs.
	CustomFeature = "custom"
)

// FeatureResult is the verdict on one feature.
type FeatureResult string

// The results of a feature.
const (
	FeaturePassed   FeatureResult = "passed"
	FeatureDeviates FeatureResult = "known-deviations"
	FeatureFailed   FeatureResult = "failed"
	// FeaturePartial means that nothing failed, but that the run may have left out specs of the feature.
	FeaturePartial    FeatureResult = "partial"
	FeatureNotOffered FeatureResult = "not-offered"
)

// Feature is a group of specs that a subject passes, fails or doesn't offer as a whole. Advisory specs count only if they gate.
type Feature struct {
	Name   string        `json:"name"`
	Result FeatureResult `json:"result"`
	// Passed, Known, Failed and NotRun count its specs.
	Passed int `json:"passed"`
	Known  int `json:"known"`
	Failed int `json:"failed"`
	NotRun int `json:"notRun"`
}

// Counts describes the feature's specs.
func (f Feature) Counts() string {
	if f.Result == FeatureNotOffered {
		return fmt.Sprintf("%d not run", f.NotRun)
	}
	return fmt.Sprintf("%d passed", f.Passed) + countIfAny(f.Failed, "failed") + countIfAny(f.Known, "failed as known") + countIfAny(f.NotRun, "not run")
}

// JudgeFeatures returns the verdict on each feature that a spec of the run counts towards. The first reports of format version 1 don't record those.
func (r *Report) JudgeFeatures() []Feature {
	names := lists.SortedUnion(lists.FlatMap(r.Specs, func(s Spec) []string { return s.Features }))
	rank := func(name string) int {
		return -slices.Index([]string{CustomFeature, ExtendedFeature, CoreFeature}, name)
	}
	slices.SortStableFunc(names, func(a, b string) int { return cmp.Compare(rank(a), rank(b)) })
	return lists.Map(names, r.judgeFeature)
}

func (r *Report) judgeFeature(name string) Feature {
	f := Feature{Name: name}
	offered, whole := true, r.NotSelected == 0 && r.Settings.Skip == "" && r.Stop == nil && !r.Settings.Debug
	for _, s := range lists.Filter(r.Specs, func(s Spec) bool { return slices.Contains(s.Features, name) }) {
		offered = offered && !slices.Contains(s.Lacks, name)
		switch decision := s.Decide(r.Settings.Strict); {
		case decision == Gates:
			f.Failed++
		case decision == NotJudged || decision == Undecided:
			f.NotRun++
			whole = whole && decision == NotJudged && !s.leavesCoreOpen()
		case s.Level == Advisory && !r.Settings.Strict:
		case decision == Excused:
			f.Known++
		default:
			f.Passed++
		}
	}
	failedAsAWhole := name == CoreFeature && (r.stoppedBy(SubjectFailed) || len(r.Evidence) > 0)
	switch {
	case f.Failed > 0 || failedAsAWhole:
		f.Result = FeatureFailed
	case !offered && f.Passed+f.Known == 0:
		f.Result = FeatureNotOffered
	case f.Known > 0:
		f.Result = FeatureDeviates
	case !whole || !offered || f.Passed == 0:
		f.Result = FeaturePartial
	default:
		f.Result = FeaturePassed
	}
	return f
}

// leavesCoreOpen reports whether a core spec was not judged, although the subject claims all that it needs.
func (s *Spec) leavesCoreOpen() bool {
	return s.Level == Core && s.Decide(false) == NotJudged && len(s.Lacks) == 0
}

// Claims says what the verdict on a subject that doesn't offer every feature is about. It is "" for any other subject.
func (r *Report) Claims() string {
	var offered, missing []string
	for _, f := range r.JudgeFeatures() {
		if f.Result == FeatureNotOffered {
			missing = append(missing, f.Name)
		} else {
			offered = append(offered, f.Name)
		}
	}
	if len(missing) == 0 || len(offered) == 0 {
		return ""
	}
	return fmt.Sprintf("The verdict is on %s. The subject doesn't offer %s.", strings.Join(offered, ", "), strings.Join(missing, ", "))
}
