package results

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
)

// headline answers the rehearsal's question in a line.
func (r *Rehearsal) headline() string {
	count := func(has func(RehearsedDaemonSet) bool) int { return len(lists.Filter(r.DaemonSets, has)) }
	rolled := count(func(ds RehearsedDaemonSet) bool { return ds.Rollout != nil })
	stalled := count(func(ds RehearsedDaemonSet) bool { return ds.Rollout != nil && !ds.Rollout.Finished })
	lost := lists.SortedUnion(lists.Map(r.DaemonSets, func(ds RehearsedDaemonSet) []string { return ds.Lost })...)
	pending := count(func(ds RehearsedDaemonSet) bool { return ds.Pending > 0 })
	hurried := count(func(ds RehearsedDaemonSet) bool { return ds.hurried() > 0 })
	all := spelling.Plural(len(r.DaemonSets), "DaemonSet")
	switch {
	case r.Change == "" && pending > 0:
		return fmt.Sprintf("PENDING: pods of %d of %s don't fit, on %s", pending, all, spelling.Plural(r.Nodes, "node"))
	case r.Change == "":
		return fmt.Sprintf("PLACED: every pod of %s is scheduled, on %s", all, spelling.Plural(r.Nodes, "node"))
	case stalled > 0:
		return fmt.Sprintf("STALLS: %d of %s won't finish, when %s", stalled, spelling.Plural(rolled, "rollout"), r.Change)
	case len(lost) > 0:
		return fmt.Sprintf("DAEMONS LOST on %s, when %s", spelling.Plural(len(lost), "node"), r.Change)
	case rolled > 0:
		return "FINISHES: " + r.Change
	case hurried > 0:
		return fmt.Sprintf("NO GRACE PERIOD for pods of %d of %s, when %s", hurried, all, r.Change)
	}
	return "NO DAEMON LOST, when " + r.Change
}

// hasWarning reports whether something goes wrong that doesn't fail the rehearsal.
func (r *Rehearsal) hasWarning() bool {
	return slices.ContainsFunc(r.DaemonSets, r.troubles)
}

func (r *Rehearsal) troubles(ds RehearsedDaemonSet) bool {
	return ds.hurried()+ds.Returned+len(ds.Stranded)+len(ds.Blocked) > 0 || r.Change == "" && ds.Pending > 0
}

// findings says in a sentence what happens to each DaemonSet, the worst first. Those with the same fate share a sentence, and those
// that nothing happens to have none.
func (r *Rehearsal) findings() []answer.Finding {
	fate := func(ds RehearsedDaemonSet) string { return ds.fate(r.Change == "") }
	affected := lists.Filter(r.DaemonSets, func(ds RehearsedDaemonSet) bool { return fate(ds) != "" })
	slices.SortStableFunc(affected, func(a, b RehearsedDaemonSet) int {
		return cmp.Or(cmp.Compare(b.decide(), a.decide()), cmp.Compare(b.hurried(), a.hurried()), cmp.Compare(b.Returned, a.Returned), cmp.Compare(b.Pending, a.Pending))
	})
	return lists.Map(lists.GroupBy(affected, fate), func(group []RehearsedDaemonSet) answer.Finding {
		ds, tone := group[0], answer.Neutral
		switch {
		case ds.decide() == Gates:
			tone = answer.Bad
		case r.troubles(ds):
			tone = answer.Warning
		case ds.Rollout != nil || ds.Shutdown != nil:
			tone = answer.Good
		}
		return answer.Finding{Tone: tone, Name: namesOf(group), Text: fate(ds)}
	})
}

// hurried counts the pods that a scale-down doesn't give their grace period.
func (ds RehearsedDaemonSet) hurried() int {
	if ds.Shutdown == nil {
		return 0
	}
	return ds.Shutdown.CutOff + ds.Shutdown.Unawaited
}

func namesOf(daemonSets []RehearsedDaemonSet) string {
	return joinNames(lists.Map(daemonSets, RehearsedDaemonSet.name))
}

func (ds RehearsedDaemonSet) name() string { return ds.Name }

func (ds RehearsedDaemonSet) fate(placementOnly bool) string {
	var parts []string
	add := func(holds bool, format string, args ...any) {
		if holds {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	switch {
	case placementOnly:
		if ds.Running == ds.Desired && len(ds.LeftOutBecause) == 0 {
			return ""
		}
		add(true, "runs on %d of %s", ds.Running, spelling.Plural(ds.Desired, "desired node"))
		add(ds.Pending > 0, "Pending on %s", DescribeGroups(ds.PendingBecause))
		add(len(ds.LeftOutBecause) > 0, "leaves out %s", DescribeGroups(ds.LeftOutBecause))
	case ds.Rollout != nil:
		add(true, "%s", ds.Rollout.describe(ds.Desired))
		add(len(ds.Lost) > 0, "leaves %s without it", DescribeNodes(ds.Lost))
	case ds.Shutdown != nil:
		add(ds.Shutdown.CutOff > 0, "cut off without a signal on %s", spelling.Plural(ds.Shutdown.CutOff, "node"))
		add(ds.Shutdown.Unawaited > 0, "evicted on %s, but with only as long as the other pods take", spelling.Plural(ds.Shutdown.Unawaited, "node"))
		add(ds.Shutdown.Graceful > 0, "gets its grace period on %s", spelling.Plural(ds.Shutdown.Graceful, "node"))
		add(ds.Returned > 0, "comes back on %s", spelling.Plural(ds.Returned, "dying node"))
	default:
		add(len(ds.Lost) > 0, "leaves %s", DescribeNodes(ds.Lost))
		add(len(ds.Gained) > 0, "arrives on %s", DescribeNodes(ds.Gained))
		add(len(ds.Stranded) > 0, "stays on %s, but would not be replaced there", DescribeNodes(ds.Stranded))
		add(ds.Returned > 0, "is evicted from %s and comes back", spelling.Plural(ds.Returned, "node"))
		add(ds.EvictedEverySeconds > 0, "that repeats every %s", describeSeconds(ds.EvictedEverySeconds))
		add(len(ds.Blocked) > 0, "is Pending on %s", DescribeGroups(ds.Blocked))
	}
	return strings.Join(parts, "; ")
}

func (r *RehearsedRollout) describe(desired int) string {
	peak := fmt.Sprintf("with at most %s without a daemon", spelling.Plural(r.PeakUnavailable, "node"))
	if !r.Finished {
		holds := lists.Map(r.Obstacles, func(o Obstacle) string { return o.Holds })
		return fmt.Sprintf("stalls at %d of %d updated, %s, since %s", r.Updated, desired, peak, strings.Join(holds, ", and "))
	}
	text := fmt.Sprintf("finishes in %s, %s", describeSeconds(r.Seconds), peak)
	if r.Projection != nil {
		text += fmt.Sprintf("; the projection for %d nodes is %s", r.Projection.Nodes, describeSeconds(r.Projection.Seconds))
	}
	return text
}

func describeSeconds(seconds float64) string {
	return max(time.Second, time.Duration(seconds*float64(time.Second)).Round(time.Second)).String()
}

// DescribeNodes counts nodes, and names the first few.
func DescribeNodes(nodes []string) string {
	const named = 2
	names := strings.Join(nodes[:min(named, len(nodes))], ", ")
	return fmt.Sprintf("%s (%s%s)", spelling.Plural(len(nodes), "node"), names, onlyIf(len(nodes) > named, ", …"))
}

// DescribeGroups counts the nodes of each reason.
func DescribeGroups(groups []NodeGroup) string {
	return strings.Join(lists.Map(groups, func(g NodeGroup) string { return fmt.Sprintf("%d (%s)", len(g.Nodes), g.Reason) }), ", ")
}

// remedies says what would free each stalled rollout, or what else would help.
func (r *Rehearsal) remedies() []answer.Step {
	var remedies []string
	freed := map[string][]RehearsedDaemonSet{}
	for _, ds := range r.DaemonSets {
		for _, obstacle := range cmp.Or(ds.Rollout, &RehearsedRollout{}).Obstacles {
			remedies, freed[obstacle.Frees] = lists.AppendUnique(remedies, obstacle.Frees), append(freed[obstacle.Frees], ds)
		}
	}
	if len(remedies) > 0 {
		return lists.Map(remedies, func(remedy string) answer.Step {
			return answer.Step{Text: fmt.Sprintf("to free %s, %s", namesOf(freed[remedy]), remedy)}
		})
	}
	switch anyHas := func(has func(RehearsedDaemonSet) bool) bool { return slices.ContainsFunc(r.DaemonSets, has) }; {
	case anyHas(func(ds RehearsedDaemonSet) bool { return len(ds.Lost) > 0 }):
		return []answer.Step{{Text: "if those nodes need their daemons, change the DaemonSets' selectors or tolerations first, and rehearse again"}}
	case anyHas(func(ds RehearsedDaemonSet) bool { return ds.hurried() > 0 }):
		return []answer.Step{{Text: "a daemon that must flush needs an autoscaler that evicts it and waits, and must not tolerate that autoscaler's taint"}}
	case anyHas(func(ds RehearsedDaemonSet) bool { return ds.Returned+len(ds.Stranded) > 0 }):
		return []answer.Step{{Text: "a daemon that is to stay on those nodes must tolerate their taint with no time limit, and one that is to go must not tolerate it"}}
	case r.hasWarning():
		return []answer.Step{{Text: "make room on those nodes, give the daemons a higher priority, or leave the nodes out"}}
	}
	return nil
}

// poolRows returns the table of pools with its header.
func (r *Rehearsal) poolRows() [][]string {
	percent := func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
	return append([][]string{{"pool", "nodes", "daemons' share of CPU", "of memory", "of pods"}}, lists.Map(r.Pools, func(p Pool) []string {
		return []string{p.Name, strconv.Itoa(p.Nodes), percent(p.CPU), percent(p.Memory), percent(p.Pods)}
	})...)
}

// exposed returns the DaemonSets that a deviation concerns, in words.
func (r *Rehearsal) exposed(d Deviation) string {
	sure := lists.Filter(r.DaemonSets, func(ds RehearsedDaemonSet) bool { return slices.Contains(ds.Deviations, d.Spec) })
	possibly := lists.Filter(r.DaemonSets, func(ds RehearsedDaemonSet) bool { return slices.Contains(ds.PossibleDeviations, d.Spec) })
	names := strings.Join(lists.Map(slices.Concat(sure, possibly), RehearsedDaemonSet.name), ", ")
	if len(sure)+len(possibly) == len(r.DaemonSets) && len(r.DaemonSets) > 1 {
		names = "all"
	}
	return onlyIf(len(possibly) > 0, "possibly ") + names
}

// fix says which release fixes the deviation.
func (d Deviation) fix() string {
	if d.FixedIn == "" {
		return "no fix is known"
	}
	return "fixed by " + d.FixedIn
}

func (r *Report) answerRehearsal(a *answer.Answer) {
	rehearsal := r.Rehearsal
	a.Tone, a.Headline = answer.Good, rehearsal.headline()
	if slices.ContainsFunc(rehearsal.DaemonSets, func(ds RehearsedDaemonSet) bool { return ds.decide() == Gates }) {
		a.Tone = answer.Bad
	} else if label, failed := exitCodeLabels[r.ExitCode()]; failed {
		a.Tone, a.Headline = label.tone, label.text+", for the reason below; apart from that, "+a.Headline
	} else if rehearsal.hasWarning() {
		a.Tone = answer.Warning
	}
	a.Findings = append(a.Findings, rehearsal.findings()...)
	a.Warnings, a.Notes = append(a.Warnings, rehearsal.Assumptions...), append(a.Notes, rehearsal.Notes...)
	a.Next = append(a.Next, rehearsal.remedies()...)
	switch {
	case a.Tone != answer.Good:
	case rehearsal.Change == "":
		a.Advise("rehearse a change, such as --roll, --unlabel, --taint or --scale-down", "")
	default:
		a.Advise("nothing has to be changed first", "")
	}
	pools := answer.Table{Title: "Pools, before any change", Rows: rehearsal.poolRows()}
	if rehearsal.Change == "" {
		a.Glance = pools
	}
	deviations := answer.Table{Title: "Known deviations of " + r.Subject.Title(), Rows: [][]string{{"DaemonSets", "what goes wrong", "fix", "spec"}}}
	for _, d := range rehearsal.Deviations {
		deviations.Rows = append(deviations.Rows, []string{rehearsal.exposed(d), d.Sentence, d.fix(), d.Spec})
	}
	if deviations.HasRows() {
		specific := lists.Filter(rehearsal.Deviations, func(d Deviation) bool { return d.NeedsSettings })
		a.Warnings = append(a.Warnings, fmt.Sprintf("Apart from this, the DaemonSets are exposed to %s of %s, %d through their settings; the report and --verbose list them.",
			spelling.Plural(len(rehearsal.Deviations), "known deviation"), r.Subject.Title(), len(specific)))
	}
	fates := answer.Table{Title: "What happens to each DaemonSet", Rows: [][]string{{"DaemonSet", "what happens"}}}
	for _, ds := range rehearsal.DaemonSets {
		if fate := ds.fate(rehearsal.Change == ""); fate != "" {
			fates.Rows = append(fates.Rows, []string{ds.Name, fate})
		}
	}
	a.Tables = lists.Filter([]answer.Table{rehearsal.poolGrid(), fates, pools, deviations}, answer.Table.HasRows)
}

// poolGrid draws the pools against the DaemonSets.
func (r *Rehearsal) poolGrid() answer.Table {
	heading := append([]string{"DaemonSet"}, lists.Map(r.Pools, func(p Pool) string { return fmt.Sprintf("%s (%d)", p.Name, p.Nodes) })...)
	grid := answer.Table{Open: true, Title: "Where the daemons run in the end", Rows: [][]string{heading}, Tones: [][]answer.Tone{nil}}
	for _, ds := range r.DaemonSets {
		row, tones := []string{ds.Name}, []answer.Tone{""}
		for _, placement := range ds.ByPool {
			tone, text := describePlacement(placement)
			row, tones = append(row, tone.Sign()+" "+text), append(tones, tone)
		}
		grid.Rows, grid.Tones = append(grid.Rows, row), append(grid.Tones, tones)
	}
	return grid
}

func describePlacement(p Placement) (answer.Tone, string) {
	tone, parts := answer.Good, []string{fmt.Sprintf("%d of %d", p.Running, p.Desired)}
	switch {
	case p.Desired+p.Running == 0:
		tone, parts = answer.Neutral, nil
	case p.Pending > 0 || p.Running < p.Desired:
		tone = answer.Bad
	case p.Running > p.Desired:
		tone = answer.Warning
	}
	if p.Pending > 0 {
		parts = append(parts, "Pending on "+DescribeGroups(p.PendingBecause))
	}
	if len(p.LeftOutBecause) > 0 {
		parts = append(parts, "leaves out "+DescribeGroups(p.LeftOutBecause))
	}
	return tone, strings.Join(parts, "; ")
}
