package rehearse

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/version"

	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites"
)

// addExposure adds the known deviations of the controller that concern each of the DaemonSets, which are as the user gave them.
func addExposure(r *results.Rehearsal, daemonSets []*appsv1.DaemonSet, controller results.Subject) error {
	specs, err := suites.List("", "")
	if err != nil {
		return err
	}
	for _, spec := range specs {
		known := knownFor(spec.ID, controller)
		if known.likelihood == passes || spec.Gate != "" || !slices.ContainsFunc(daemonSets, spec.Concerns) {
			continue
		}
		r.Deviations = append(r.Deviations, results.Deviation{
			Spec: spec.ID, Sentence: cmp.Or(controller.Deviations[spec.ID], "It doesn't keep this promise: "+spec.Promise),
			FixedIn: known.fixedIn, NeedsSettings: spec.NeedsSettings(),
		})
		for i, ds := range daemonSets {
			switch exposed := &r.DaemonSets[i]; {
			case !spec.Concerns(ds):
			case known.likelihood == fails:
				exposed.Deviations = append(exposed.Deviations, spec.ID)
			default:
				exposed.PossibleDeviations = append(exposed.PossibleDeviations, spec.ID)
			}
		}
	}
	rank := map[bool]int{true: 0, false: 1}
	slices.SortStableFunc(r.Deviations, func(a, b results.Deviation) int { return rank[a.NeedsSettings] - rank[b.NeedsSettings] })
	return nil
}

type likelihood int

const (
	passes likelihood = iota
	mayFail
	fails
)

// knowledge is what is known of a controller and one spec.
type knowledge struct {
	likelihood likelihood
	fixedIn    string
}

// knownFor goes by the published outcomes for a release of Kubernetes, and by its profile for any other controller.
func knownFor(spec string, controller results.Subject) knowledge {
	if release, err := version.ParseGeneric(controller.Release); err == nil {
		return knownOfRelease(results.PublishedOutcomes(spec), release)
	}
	if controller.Deviations[spec] != "" {
		return knowledge{likelihood: fails}
	}
	return knowledge{}
}

// knownOfRelease goes by the outcome of the same minor release, or else by those of the nearest on either side.
func knownOfRelease(outcomes []results.ReleaseOutcome, release *version.Version) (k knowledge) {
	next := slices.IndexFunc(outcomes, func(o results.ReleaseOutcome) bool { return o.Release.Minor() >= release.Minor() })
	var nearest []results.ReleaseOutcome
	switch {
	case len(outcomes) == 0:
		return k
	case next < 0:
		next, nearest = len(outcomes), outcomes[len(outcomes)-1:]
	case outcomes[next].Release.Minor() == release.Minor():
		nearest = outcomes[next : next+1]
	default:
		nearest = outcomes[max(0, next-1) : next+1]
	}
	failed := func(o results.ReleaseOutcome) bool { return o.Failed }
	passed := func(o results.ReleaseOutcome) bool { return !o.Failed }
	switch {
	case !slices.ContainsFunc(nearest, failed):
		return k
	case slices.ContainsFunc(nearest, passed):
		k.likelihood = mayFail
	default:
		k.likelihood = fails
	}
	if i := slices.IndexFunc(outcomes[next:], passed); i >= 0 {
		k.fixedIn = outcomes[next+i].Release.String()
	}
	return k
}
