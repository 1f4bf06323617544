package results

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollcall/rollcall/internal/sys/answer"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/internal/sys/spelling"
	"github.com/rollcall/rollcall/internal/sys/stats"
)

var questions = map[string]string{
	"converge":  "How long until a new DaemonSet is available on all nodes?",
	"resync":    "How long from an event to the subject's corrective write?",
	"fanout":    "What does one pod deletion, or one resync, cost the subject?",
	"affinity":  "What does label churn cost, and what does it evict?",
	"rollout":   "How long does an update take under skew, and does it stay safe?",
	"scaledown": "What happens when a tenth of the nodes leave at once?",
	"churn":     "How long are nodes without their daemon while nodes come and go during rollouts, and does anything drift?",
	"peer":      "How does the fleet compare with kwok, and what does the tap add?",
}

// QuestionOf returns the question that a benchmark scenario answers, or "".
func QuestionOf(scenario string) string { return questions[scenario] }

var meanings = map[string]string{
	"wall": "the time until all is done", "latency": "the median delay", "settle": "the time to settle", "delay_after_1s": "the delay after 1 s of refusals",
	"graceful_share": "the share of daemons that stop gracefully", "node_seconds_without_daemon": "the time that nodes lack their daemon in all",
	"subject_cpu": "the subject's CPU time", "subject_cpu_per_event": "the subject's CPU time for each event", "subject_memory": "the subject's memory",
	"subject_allocations": "the number of allocations", "subject_allocations_per_event": "the number of allocations for each event",
	"subject_allocated": "the memory allocated", "subject_allocated_per_event": "the memory allocated for each event",
	"requests": "the number of requests", "requests_per_event": "the number of requests for each event",
	"tap_bytes": "the traffic", "tap_bytes_per_event": "the traffic for each event",
}

// MeaningOf returns what a metric measures, in words. For a metric that has none it returns the name.
func MeaningOf(metric string) string { return cmp.Or(meanings[metric], metric) }

// LeadMetrics returns, for each variant and size, the metric that answers its scenario's question: its first cost.
func (r *Report) LeadMetrics() []Benchmark {
	costs := lists.Filter(r.Benchmarks, func(b Benchmark) bool { return !b.Informative && b.Part == "" && len(b.Series().PerRepeat(0.5)) > 0 })
	return lists.Map(lists.GroupBy(costs, func(b Benchmark) string { return fmt.Sprint(b.variantID(), " ", b.Nodes) }), func(all []Benchmark) Benchmark {
		return all[0]
	})
}

func (b Benchmark) variantID() string { return b.Scenario + "/" + b.Variant }

func (b Benchmark) median() float64 {
	median, _, _ := stats.Median(b.Series().PerRepeat(0.5))
	return median
}

// BenchFindings says in a sentence what each variant has measured.
func (r *Report) BenchFindings() []answer.Finding {
	return lists.Map(lists.GroupBy(r.LeadMetrics(), Benchmark.variantID), r.describeVariant)
}

// describeVariant takes a variant's lead metric at each size.
func (r *Report) describeVariant(sizes []Benchmark) answer.Finding {
	sizes = lists.Filter(sizes, func(b Benchmark) bool { return b.Metric == sizes[0].Metric })
	slices.SortStableFunc(sizes, func(a, b Benchmark) int { return cmp.Compare(a.Nodes, b.Nodes) })
	first, last := sizes[0], sizes[len(sizes)-1]
	at := func(b Benchmark) string {
		return fmt.Sprintf("%s on %d nodes", b.Series().Describe(0.5, b.Unit), b.Nodes)
	}
	f := answer.Finding{Tone: answer.Neutral, Name: first.variantID(), Text: MeaningOf(first.Metric) + " is " + at(first)}
	if len(sizes) > 1 {
		f.Text += " and " + at(last)
	}
	for _, g := range r.Growth {
		if g.Scenario == first.Scenario && g.Variant == first.Variant && g.Metric == first.Metric {
			f.Text += ", so it " + describeGrowth(g.Exponent)
		}
	}
	perDaemonSet := lists.Filter(r.Benchmarks, func(b Benchmark) bool {
		return b.variantID() == last.variantID() && b.Nodes == last.Nodes && b.Metric == "daemonset_"+last.Metric && len(b.Series().PerRepeat(0.5)) > 0
	})
	if len(perDaemonSet) > 1 && !last.HigherIsBetter {
		f.Text += "; highest for " + slices.MaxFunc(perDaemonSet, func(a, b Benchmark) int { return cmp.Compare(a.median(), b.median()) }).Part
	}
	if reasons := lists.SortedUnion(lists.Map(sizes, func(b Benchmark) []string { return b.InvalidReasons })...); len(reasons) > 0 {
		f.Tone, f.Text = answer.Warning, f.Text+"; but that is invalid, because of "+strings.Join(reasons, ", ")
	}
	return f
}

// BriefBenchFindings is BenchFindings, but with one sentence for each scenario if the variants are many. Invalid variants keep theirs.
func (r *Report) BriefBenchFindings() []answer.Finding {
	const maxVariants = 10
	all := r.BenchFindings()
	if len(all) <= maxVariants {
		return all
	}
	findings := lists.Filter(all, func(f answer.Finding) bool { return f.Tone != answer.Neutral })
	for _, leads := range lists.GroupBy(r.LeadMetrics(), func(b Benchmark) string { return b.Scenario }) {
		leads = lists.Filter(leads, func(b Benchmark) bool { return b.Metric == leads[0].Metric })
		slices.SortStableFunc(leads, func(a, b Benchmark) int { return cmp.Compare(a.median(), b.median()) })
		at := func(b Benchmark) string {
			return fmt.Sprintf("%s (%s, %d nodes)", b.Series().Describe(0.5, b.Unit), b.Variant, b.Nodes)
		}
		text := fmt.Sprintf("%s is %s", MeaningOf(leads[0].Metric), at(leads[0])) + onlyIf(len(leads) > 1, " to "+at(leads[len(leads)-1]))
		findings = append(findings, answer.Finding{Tone: answer.Neutral, Name: leads[0].Scenario, Text: text})
	}
	return findings
}

// BenchWarnings returns what qualifies the run's measurements.
func (r *Report) BenchWarnings() (warnings []string) {
	if _, most := r.repeatRange(); len(r.Benchmarks) > 0 && most <= 1 {
		warnings = append(warnings, "Each measurement is from one repeat, so its noise is unknown.")
	}
	for _, m := range r.trialMessages(func(t Trial) []string { return t.Warnings }) {
		warnings = append(warnings, m.brief())
	}
	for _, m := range r.trialMessages(func(t Trial) []string { return lists.Without([]string{t.Skipped}, "") }) {
		warnings = append(warnings, "Not measured: "+m.brief())
	}
	return warnings
}

// repeatRange returns the fewest and the most repeats that any measurement has. They differ in a run that stopped early.
func (r *Report) repeatRange() (fewest, most int) {
	counts := lists.Without(lists.Map(r.Benchmarks, func(b Benchmark) int { return len(b.Series().PerRepeat(0.5)) }), 0)
	if len(counts) == 0 {
		return 0, 0
	}
	return slices.Min(counts), slices.Max(counts)
}

// trialMessage is a text that several trials have.
type trialMessage struct {
	text   string
	trials []string
}

func (m trialMessage) brief() string {
	if len(m.trials) > 2 {
		return fmt.Sprintf("%s, in %s and %d more", m.text, m.trials[0], len(m.trials)-1)
	}
	return m.text + ", in " + strings.Join(m.trials, " and ")
}

func (r *Report) trialMessages(messagesOf func(Trial) []string) (messages []trialMessage) {
	for _, t := range r.Trials {
		for _, text := range messagesOf(t) {
			i := slices.IndexFunc(messages, func(m trialMessage) bool { return m.text == text })
			if i < 0 {
				i, messages = len(messages), append(messages, trialMessage{text: text})
			}
			messages[i].trials = lists.AppendUnique(messages[i].trials, fmt.Sprintf("%s/%s (%d)", t.Scenario, t.Variant, t.Nodes))
		}
	}
	return messages
}

// TrialsRan counts the trials that weren't skipped.
func (r *Report) TrialsRan() int {
	return len(lists.Filter(r.Trials, func(t Trial) bool { return t.Skipped == "" }))
}

func (r *Report) answerBenchmarks(a *answer.Answer) {
	success := verdictLabel{answer.Neutral, "MEASURED"}
	if invalid := lists.Filter(r.Benchmarks, func(b Benchmark) bool { return len(b.InvalidReasons) > 0 }); len(invalid) > 0 {
		success = verdictLabel{answer.Warning, "MEASURED, but invalid in " + strings.Join(lists.SortedUnion(lists.Map(invalid, Benchmark.variantID)), ", ")}
	}
	ran := fmt.Sprintf("%d of %d trials ran", r.TrialsRan(), len(r.Trials))
	if r.Stop != nil { // The report lacks the trials that were still to come.
		ran = spelling.Plural(r.TrialsRan(), "trial") + " ran before the stop"
	}
	r.setHeadline(a, r.labelOr(success), ran)
	for _, t := range lists.Filter(r.Trials, func(t Trial) bool { return t.Decide() == Gates }) {
		broken := lists.Filter(t.Evidence, func(e Evidence) bool { return !e.Known || e.General })
		a.Find(answer.Bad, t.Title(), "the subject broke %s", firstLine(broken[0].String()))
	}
	a.Findings = append(a.Findings, r.BriefBenchFindings()...)
	a.Warnings = append(a.Warnings, r.BenchWarnings()...)
	if _, most := r.repeatRange(); r.ExitCode() == 0 {
		a.Advise(onlyIf(most < 6, "pass --repeat 6 for 95% intervals; ")+"to tell whether another subject costs more or less, use rollcall compare --bench", "")
	}
}
