package results

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// Upgrade is what the swaps of an upgrade did to the DaemonSets. upgrade.json has the whole differences.
type Upgrade struct {
	Effects []SwapEffect `json:"effects"`
	// Pending lists the pods that could not be scheduled before the first step.
	Pending []Pending `json:"pending,omitempty"`
}

// SwapEffect is what one swap did to one DaemonSet.
type SwapEffect struct {
	// Swap completes the sentence "swapping", as in "the API server from v1.33.4 to v1.34.3".
	Swap      string   `json:"swap"`
	DaemonSet string   `json:"daemonSet"`
	Pods      int      `json:"pods"`
	Replaced  int      `json:"podsReplaced"`
	Revisions []string `json:"revisionsCreated,omitempty"`
	// Spec is the ID of the spec that a replaced pod fails.
	Spec string `json:"spec"`
	// Cause says in a sentence why, if anything happened.
	Cause string `json:"cause,omitempty"`
}

func (r *Report) answerUpgrade(a *answer.Answer) {
	u := cmp.Or(r.Upgrade, &Upgrade{})
	var replaced, revisions int
	table := answer.Table{Title: "Each swap and DaemonSet", Rows: [][]string{{"swap", "DaemonSet", "pods replaced", "revisions created"}}}
	for _, e := range u.Effects {
		replaced, revisions = replaced+e.Replaced, revisions+len(e.Revisions)
		pods := cmp.Or(onlyIf(e.Pods == 0, "not judged: no pod runs"), strconv.Itoa(e.Replaced)+" of "+strconv.Itoa(e.Pods))
		table.Rows = append(table.Rows, []string{e.Swap, e.DaemonSet, pods, cmp.Or(strings.Join(e.Revisions, ", "), "none")})
	}
	a.Tables = lists.Filter([]answer.Table{table}, answer.Table.HasRows)
	detail := "the upgrade from " + strings.Join(r.Settings.Upgrade, " to ")
	if r.Upgrade != nil {
		detail = fmt.Sprintf("%s restarted needlessly and %s created, in %s", spelling.Plural(replaced, "pod"), spelling.Plural(revisions, "revision"), detail)
	}
	success := verdictLabel{answer.Good, "PASS"}
	unjudged := lists.Filter(u.Effects, func(e SwapEffect) bool { return e.Pods == 0 })
	if len(unjudged) > 0 {
		success.text += ", with " + spelling.Plural(len(lists.Distinct(unjudged, func(e SwapEffect) string { return e.DaemonSet })), "DaemonSet") + " not judged"
	}
	r.setHeadline(a, r.labelOr(success), detail)

	u.addFindings(a, answer.Bad, "replaces running pods", func(e SwapEffect) bool { return e.Replaced > 0 })
	for _, s := range lists.Filter(r.Specs, func(s Spec) bool { return s.Gates(false) }) {
		if !slices.ContainsFunc(u.Effects, func(e SwapEffect) bool { return e.Spec == s.ID && e.Replaced > 0 }) {
			a.Find(answer.Bad, s.ID, "%s", s.headline())
		}
	}
	u.addFindings(a, answer.Neutral, "creates a new revision, but replaces no pod", func(e SwapEffect) bool { return e.Replaced == 0 && len(e.Revisions) > 0 })
	if len(unjudged) > 0 {
		a.Warnings = append(a.Warnings, "Not judged, since no pod runs: "+daemonSetsOf(unjudged)+".")
	}
	a.Warnings = append(a.Warnings, lists.Map(u.Pending, Pending.String)...)
	if i := slices.IndexFunc(u.Effects, func(e SwapEffect) bool { return e.Replaced > 0 }); i >= 0 {
		a.Advise("expect those daemons to restart on every node, or give them the strategy OnDelete while you swap "+u.Effects[i].Swap, "")
	} else if len(unjudged) > 0 {
		a.Advise("to judge the DaemonSets without pods too, pass --nodes-from with nodes on which their pods can run", "")
	} else if r.ExitCode() == 0 {
		a.Advise("nothing; this upgrade leaves the daemons running", "")
	}
}

// addFindings adds a sentence for the DaemonSets to which one swap does the same, for the same cause.
func (u *Upgrade) addFindings(a *answer.Answer, tone answer.Tone, does string, include func(SwapEffect) bool) {
	for _, alike := range lists.GroupBy(lists.Filter(u.Effects, include), func(e SwapEffect) [2]string { return [2]string{e.Swap, e.Cause} }) {
		revision := ""
		if len(alike[0].Revisions) > 0 {
			revision = fmt.Sprintf(" (revision %s%s)", alike[0].Revisions[0], onlyIf(len(alike) > 1, ", …"))
		}
		a.Find(tone, daemonSetsOf(alike), "swapping %s %s%s%s", alike[0].Swap, does, revision, onlyIf(alike[0].Cause != "", "; "+alike[0].Cause))
		a.Findings[len(a.Findings)-1].FailureID = onlyIf(tone == answer.Bad, alike[0].Spec)
	}
}

func daemonSetsOf(effects []SwapEffect) string {
	return joinNames(lists.Distinct(effects, func(e SwapEffect) string { return e.DaemonSet }))
}

// joinNames lists names, but no more than fit in a sentence.
func joinNames(names []string) string {
	const room = 110
	for shown := 2; shown <= len(names); shown++ {
		if len(strings.Join(names[:shown], ", ")) > room {
			return fmt.Sprintf("%s and %d more", strings.Join(names[:shown-1], ", "), len(names)-shown+1)
		}
	}
	return strings.Join(names, ", ")
}
