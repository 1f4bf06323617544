package harness

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/ginkgo/v2/extensions/globals"
	"github.com/onsi/ginkgo/v2/formatter"
	ginkgotypes "github.com/onsi/ginkgo/v2/types"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/oracle/judge"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// Run runs a spec under Ginkgo with its output going to log, and returns its result. It takes over the process's Ginkgo state and signal handlers.
func Run(spec Spec, assignment link.Assignment, coordinator link.Coordinator, log io.Writer) link.Result {
	globals.Reset() // The executable may be a user's test, with Ginkgo specs of its own.
	formatter.ColorableStdOut = log
	t := newT(spec, assignment, coordinator)
	var result link.Result
	ginkgo.It(spec.ID, func(ctx ginkgo.SpecContext) {
		ginkgo.DeferCleanup(func(ctx context.Context) {
			report := ginkgo.CurrentSpecReport()
			result = t.finish(ctx, log, report.State == ginkgotypes.SpecStateInterrupted)
			switch {
			case report.State == ginkgotypes.SpecStatePanicked:
				result = link.Result{Outcome: results.Error, Reason: "the spec panicked: " + report.Failure.ForwardedPanic}
			case result.Outcome == results.Fail && !report.Failed():
				ginkgo.Fail(result.Evidence[0].Message)
			}
		})
		t.setUp(ctx)
		t.runBody()
	})
	suite, reporter := ginkgotypes.NewDefaultSuiteConfig(), ginkgotypes.NewDefaultReporterConfig()
	suite.Timeout = timeouts.Never // Each wait has its own timeout.
	reporter.NoColor, reporter.Succinct = true, true
	ginkgo.RunSpecs(noopTestingT{}, "rollcall", suite, reporter)
	return result
}

// noopTestingT discards Ginkgo's verdict, since link.Result says more than pass or fail.
type noopTestingT struct{}

func (noopTestingT) Fail() {}

func newT(spec Spec, a link.Assignment, coordinator link.Coordinator) *T {
	return &T{
		spec: spec, assignment: a, coordinator: coordinator,
		history:  history.History{Name: spec.ID, Untapped: a.ExistingCluster, Unreported: a.Workload.Unreported(), Scope: a.Scope, Waived: spec.Waives},
		owned:    ownedObjects{unusedNodes: a.RealNodes, nodeWrites: map[history.Version]bool{}, deleted: map[types.UID]bool{}},
		progress: progress{reactionTime: a.ReactionTime},
	}
}

// setUp creates the clients and the spec's namespaces, and starts the watches.
func (t *T) setUp(ctx context.Context) {
	t.ctx, t.waitCtx = ctx, t.withCancel(ctx)
	config, client, err := credentials.Connect(t.assignment.Kubeconfig)
	t.must(err, "connecting to the cluster")
	t.client = client
	t.dynamic, err = dynamic.NewForConfig(config)
	t.must(err, "creating a client")
	emptyAt := t.createNamespace(t.assignment.Namespace)
	if t.assignment.SecondNamespace != "" {
		t.createNamespace(t.assignment.SecondNamespace)
	}
	if t.assignment.ExistingCluster { // Its resources may be in different stores, whose versions can't be compared.
		emptyAt = ""
	}
	t.cache = newWatchCache(t.client, t.dynamic, t.assignment.Workload, t.assignment.Namespaces())
	t.must(t.cache.start(context.WithoutCancel(ctx), emptyAt), "starting the watches")
	if t.spec.Phase == Serial { // The spec's pods may land on any node, so the history must include them all.
		for _, name := range t.assignment.RealNodes {
			t.claimRealNode(name)
		}
	}
}

// withCancel returns a context that also ends when the coordinator cancels the spec.
func (t *T) withCancel(ctx context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() { cancel(t.coordinator.AwaitCancel()) }()
	return ctx
}

// setFleetLabel marks an object as belonging to this run.
func (t *T) setFleetLabel(meta *metav1.ObjectMeta) {
	metav1.SetMetaDataLabel(meta, objects.FleetLabel, t.assignment.Fleet)
}

func (t *T) runBody() {
	if t.assignment.OwnCopy { // The copy's start-up must not count against the spec's first wait.
		t.waitForSentinelPod()
		t.must(t.coordinator.CopyWorks(), "reporting that the subject works")
	}
	t.spec.Run(t)
	if t.spec.Level == results.Observed && t.verdict.Observed == "" {
		t.Abortf("the spec ended without calling RecordBehaviour")
	}
	if t.faults.injected && !t.spec.Generated && t.FaultHits() == 0 {
		t.Abortf("none of the subject's writes hit the fault")
	}
	t.closingBarrier()
	t.verdict.Outcome = results.Pass
}

// finish runs after the spec, however it ended. It completes, saves, judges and prints the history, and cleans up.
// If the run was interrupted, it only saves and prints the history as it is.
func (t *T) finish(ctx context.Context, log io.Writer, interrupted bool) link.Result {
	if t.cache == nil {
		return t.verdict.Result
	}
	defer t.cache.stop()
	var err error
	if !interrupted {
		err = t.completeHistory(ctx)
	}
	t.history.Sort()
	err = errors.Join(err, t.history.Save(t.assignment.HistoryFile))
	switch {
	case interrupted:
	case t.spec.Generated:
		t.judgeScenario(err == nil)
	default:
		t.judgeSpec(err == nil)
	}
	fmt.Fprintln(log)
	for _, moment := range judge.Timeline(&t.history, t.verdict.Evidence) {
		fmt.Fprintln(log, moment)
	}
	if !interrupted {
		err = errors.Join(err, t.cleanUp(ctx))
	}
	t.verdict.ReactionTime, t.verdict.Disrupted = t.progress.reactionTime, t.faults.disrupted
	return t.verdict.result(err)
}

// completeHistory ends the spec's disruptions and its quiet period, and then brings the history up to date.
func (t *T) completeHistory(ctx context.Context) (err error) {
	if t.spec.Phase == Disruptive {
		err = t.coordinator.ResumeTraffic()
	}
	if t.progress.quiet { // Otherwise the clean-up would disturb the specs that share the quiet period.
		err = errors.Join(err, t.coordinator.EndQuietPeriod())
	}
	err = errors.Join(err, t.syncHistory(ctx, allResources...))
	return errors.Join(err, t.detectForeignDeletion(ctx))
}

// judgeSpec turns the failed assertion into evidence, and checks the invariants if the history is complete.
// A violation fails the spec even if the spec ended in an error.
func (t *T) judgeSpec(historyComplete bool) {
	v := &t.verdict
	if v.failure != "" {
		v.Evidence = []results.Evidence{{General: v.general, Message: judge.ShortenNames(v.failure), Seconds: judge.Seconds(&t.history, v.failedAt)}}
	}
	if historyComplete && !t.spec.isCanary() {
		v.Evidence = append(v.Evidence, judge.Violations(&t.history)...)
	}
	if len(v.Evidence) > 0 {
		v.Outcome = results.Fail
	}
	if v.Outcome == results.Fail || v.Outcome == results.Error {
		v.Timeline = judge.TimelineBeforeFailure(&t.history, v.Evidence)
	}
}

// result returns what the worker reports. finishErr is an error from completing the history or from cleaning up.
func (v verdict) result(finishErr error) link.Result {
	switch {
	case v.interference != "":
		return link.Result{Outcome: results.Error, Reason: judge.ShortenNames(v.interference), Timeline: v.Timeline}
	case finishErr != nil && v.Outcome != results.Error && !v.Unresponsive && !v.Runaway:
		return link.Result{Outcome: results.Error, Reason: "finishing the spec: " + finishErr.Error()}
	}
	v.Reason = judge.ShortenNames(v.Reason)
	return v.Result
}
