package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// T is one run of one spec, and may be used only from the spec's goroutine. Its view of the cluster advances only
// while one of its methods writes or waits, so the objects that a spec reads never change under it.
type T struct {
	spec        Spec
	assignment  link.Assignment
	coordinator link.Coordinator

	// ctx bounds requests. waitCtx bounds waits, and also ends when the spec is cancelled, which leaves no request in flight.
	ctx, waitCtx context.Context
	client       kubernetes.Interface
	dynamic      dynamic.Interface
	cache        *watchCache
	history      history.History

	owned    ownedObjects
	sentinel sentinel
	progress progress
	faults   faultState
	scenario scenarioState
	verdict  verdict
}

// ownedObjects tracks the objects that the spec has created, and tells its writes to them from other clients' writes.
type ownedObjects struct {
	daemonSets []*DaemonSet
	// nodeCount and duplicateCount number the names of nodes and of duplicate pods.
	nodeCount, duplicateCount int
	// unusedNodes names the real nodes that are leased to the spec and that it has not used yet.
	unusedNodes []string
	// nodeWrites holds the resource versions of the spec's patches to nodes.
	nodeWrites map[history.Version]bool
	// deleted holds the nodes and DaemonSets that the spec has deleted.
	deleted map[types.UID]bool
}

// verdict collects what decides the spec's result.
type verdict struct {
	link.Result
	// failure is the message of the assertion that failed, and failedAt is its time.
	failure  string
	failedAt time.Time
	// checkingLiveness is true while the harness checks only that the subject works at all.
	checkingLiveness bool
	// general is true if failure comes from such a check, and so says nothing about the spec's promise.
	general bool
	// interference describes what another client did to the spec's objects. It turns any outcome into an error.
	interference string
}

// Expect starts a Gomega assertion that fails the spec.
func (t *T) Expect(actual any) gomega.Assertion {
	return gomega.NewGomega(func(message string, _ ...int) { t.Failf("%s", message) }).Expect(actual)
}

// Failf ends the spec with the outcome fail, which blames the subject. If an existing cluster's admission control has
// rejected the subject's writes, the spec is skipped instead.
func (t *T) Failf(format string, args ...any) {
	failedAt := time.Now()
	t.skipIfAdmissionBlocksSubject()
	t.verdict.Outcome = results.Fail
	t.verdict.failure, t.verdict.failedAt = fmt.Sprintf(format, args...), failedAt
	t.verdict.general = t.verdict.checkingLiveness && !t.faults.disrupted
	ginkgo.Fail(t.verdict.failure, 1)
}

// failStalledf is Failf for a subject that has stopped answering. The coordinator then restarts it, and finds out which spec is to blame.
func (t *T) failStalledf(format string, args ...any) {
	t.verdict.Stalled = true
	t.failUnresponsivef(format, args...)
}

// failUnresponsivef is Failf for a subject that doesn't work at all, which stops the whole run.
func (t *T) failUnresponsivef(format string, args ...any) {
	t.verdict.Unresponsive = true
	t.Failf(format, args...)
}

// Abortf ends the spec with the outcome error, which doesn't blame the subject. Use it when the spec's set-up or the cluster failed.
func (t *T) Abortf(format string, args ...any) {
	t.verdict.Outcome, t.verdict.Reason = results.Error, fmt.Sprintf(format, args...)
	ginkgo.Fail(t.verdict.Reason, 1)
}

// StartOverIfLate ends the spec if what it has to do within limit took longer, so that its outcome would say nothing
// about the subject. The spec runs again, and if it keeps being late, ends in an error. took must not depend on the subject.
func (t *T) StartOverIfLate(what string, took, limit time.Duration) {
	if took > limit && !t.assignment.Debug {
		t.verdict.TooLate = true
		t.Abortf("the machine was too slow: %s took %v, and must take at most %v", what, took.Round(100*time.Millisecond), limit)
	}
}

func (t *T) skipf(format string, args ...any) {
	t.verdict.Outcome, t.verdict.Reason = results.Skipped, fmt.Sprintf(format, args...)
	t.verdict.Unresponsive, t.verdict.Stalled = false, false
	ginkgo.Skip(t.verdict.Reason, 1)
}

// Unsupportedf ends the spec with the outcome unsupported. Use it when the API server turns out to lack a feature.
func (t *T) Unsupportedf(format string, args ...any) {
	t.verdict.Outcome, t.verdict.Reason = results.Unsupported, fmt.Sprintf(format, args...)
	ginkgo.Skip(t.verdict.Reason, 1)
}

// must ends the spec without a verdict if err isn't nil. action describes what failed, as in "creating a pod".
func (t *T) must(err error, action string) {
	if err != nil {
		t.skipIfRejected(err)
		t.verdict.InvalidProfile = usage.Is(err)
		t.Abortf("%s: %v", action, err)
	}
}

// beginLivenessCheck marks failures as general until end is called.
func (t *T) beginLivenessCheck() (end func()) {
	previous := t.verdict.checkingLiveness
	t.verdict.checkingLiveness = true
	return func() { t.verdict.checkingLiveness = previous }
}

// RecordBehaviour reports which of its declared Behaviours an observed spec saw.
func (t *T) RecordBehaviour(behaviour string) {
	if !slices.Contains(t.spec.Behaviours, behaviour) {
		t.Abortf("%q is not among the spec's declared behaviours", behaviour)
	}
	t.verdict.Observed = behaviour
}

// requestContext returns the context for one request to the API server. It is released when it expires or the spec ends.
func (t *T) requestContext() context.Context {
	ctx, cancel := context.WithTimeout(t.ctx, timeouts.Cluster)
	context.AfterFunc(ctx, cancel)
	return ctx
}
