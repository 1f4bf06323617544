package results

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/layout"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/terminal"
)

// Headline answers the rehearsal's question in a line.
func (r *Rehearsal) Headline() string {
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

// HasWarning reports whether something goes wrong that doesn't fail the rehearsal.
func (r *Rehearsal) HasWarning() bool {
	return slices.ContainsFunc(r.DaemonSets, func(ds RehearsedDaemonSet) bool {
		return r.Change == "" && ds.Pending > 0 || ds.hurried() > 0
	})
}

// Findings says in a sentence what happens to each DaemonSet, the worst first. Those with the same fate share a sentence, and those
// that nothing happens to have none.
func (r *Rehearsal) Findings() []string {
	fate := func(ds RehearsedDaemonSet) string { return ds.fate(r.Change == "") }
	affected := lists.Filter(r.DaemonSets, func(ds RehearsedDaemonSet) bool { return fate(ds) != "" })
	slices.SortStableFunc(affected, func(a, b RehearsedDaemonSet) int {
		return cmp.Or(cmp.Compare(b.decide(), a.decide()), cmp.Compare(b.hurried(), a.hurried()), cmp.Compare(b.Returned, a.Returned), cmp.Compare(b.Pending, a.Pending))
	})
	return lists.Map(lists.GroupBy(affected, fate), func(group []RehearsedDaemonSet) string { return namesOf(group) + ": " + fate(group[0]) })
}

// hurried counts the pods that a scale-down doesn't give their grace period.
func (ds RehearsedDaemonSet) hurried() int {
	if ds.Shutdown == nil {
		return 0
	}
	return ds.Shutdown.CutOff + ds.Shutdown.Unawaited
}

func namesOf(daemonSets []RehearsedDaemonSet) string {
	return strings.Join(lists.Map(daemonSets, func(ds RehearsedDaemonSet) string { return ds.Name }), ", ")
}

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

// Remedies says what would free each stalled rollout.
func (r *Rehearsal) Remedies() []string {
	var remedies []string
	freed := map[string][]RehearsedDaemonSet{}
	for _, ds := range r.DaemonSets {
		for _, obstacle := range cmp.Or(ds.Rollout, &RehearsedRollout{}).Obstacles {
			remedies, freed[obstacle.Frees] = lists.AppendUnique(remedies, obstacle.Frees), append(freed[obstacle.Frees], ds)
		}
	}
	return lists.Map(remedies, func(remedy string) string { return fmt.Sprintf("To free %s: %s", namesOf(freed[remedy]), remedy) })
}

// PoolRows returns the table of pools with its header.
func (r *Rehearsal) PoolRows() [][]string {
	percent := func(share float64) string { return fmt.Sprintf("%.0f%%", 100*share) }
	return append([][]string{{"pool", "nodes", "daemons' share of CPU", "of memory", "of pods"}}, lists.Map(r.Pools, func(p Pool) []string {
		return []string{p.Name, strconv.Itoa(p.Nodes), percent(p.CPU), percent(p.Memory), percent(p.Pods)}
	})...)
}

// Exposed returns the DaemonSets that a deviation concerns, in words.
func (r *Rehearsal) Exposed(d Deviation) string {
	sure := lists.Filter(r.DaemonSets, func(ds RehearsedDaemonSet) bool { return slices.Contains(ds.Deviations, d.Spec) })
	possibly := lists.Filter(r.DaemonSets, func(ds RehearsedDaemonSet) bool { return slices.Contains(ds.PossibleDeviations, d.Spec) })
	names := namesOf(slices.Concat(sure, possibly))
	if len(sure)+len(possibly) == len(r.DaemonSets) && len(r.DaemonSets) > 1 {
		names = "all"
	}
	return onlyIf(len(possibly) > 0, "possibly ") + names
}

// Fix says which release fixes the deviation.
func (d Deviation) Fix() string {
	if d.FixedIn == "" {
		return "no fix is known"
	}
	return "fixed by " + d.FixedIn
}

// screenLines is the height of a terminal, which a rehearsal's summary keeps to.
const screenLines = 24

func (s *summary) printRehearsal() {
	r, colour := s.Rehearsal, terminal.Green
	if s.ExitCode() != 0 {
		colour = terminal.Red
	} else if r.HasWarning() {
		colour = terminal.Yellow
	}
	s.Heading(colour, r.Headline())
	const details = "report.md"
	var rest []string
	if s.Stop != nil {
		rest = append(rest, "The rehearsal stopped early: "+s.Stop.Message)
	}
	broken := lists.Map(s.Evidence, func(e Evidence) string { return "The controller broke an invariant: " + e.String() })
	rest = slices.Concat(rest, layout.Truncate(broken, 2, details), layout.Truncate(r.Remedies(), 3, details), r.Assumptions)
	rest = append(rest, r.exposureLine(s.Subject.Title()), "Pools, reasons and known deviations: "+filepath.Join(s.Dir, "report.html"))
	var pools [][]string
	if r.Change == "" {
		pools = r.PoolRows()[:1+min(len(r.Pools), 5)]
	}
	findings := r.Findings()
	room := max(3, screenLines-2-len(rest)-len(pools))
	if len(findings) > room {
		findings = layout.Truncate(findings, room-1, details)
	}
	for _, finding := range findings {
		s.Indented(finding)
	}
	if pools != nil {
		s.Table(pools)
	}
	s.Printf("\n%s\n", strings.Join(rest, "\n"))
}

func (r *Rehearsal) exposureLine(controller string) string {
	specific := lists.Filter(r.Deviations, func(d Deviation) bool { return d.NeedsSettings })
	return fmt.Sprintf("These DaemonSets are exposed to %s of %s, %d of them through their settings.",
		spelling.Plural(len(r.Deviations), "known deviation"), controller, len(specific))
}
