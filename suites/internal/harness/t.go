package harness

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/onsi/ginkgo/v2"
	"github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/link"
)

// specLabel marks the nodes of one spec, whatever pool they are in.
const specLabel = "rollcall.test/spec"

// clusterLimit bounds each thing that the cluster does for a spec, as opposed to the subject.
const clusterLimit = time.Minute

// Forever stands in for a limit that is lifted.
const Forever = 10 * 365 * 24 * time.Hour

// T is one run of one spec. It belongs to the spec's goroutine. What it shows of the cluster changes only inside
// its own methods, so a spec never reads a state that is moving under it.
type T struct {
	// Gomega's assertions fail the spec.
	gomega.Gomega

	ctx         context.Context
	spec        Spec
	job         link.Assignment
	coordinator link.Coordinator
	config      *rest.Config
	client      kubernetes.Interface
	workloads   workload.Client
	mirror      *mirror
	history     history.History

	sets  []*DaemonSet
	nodes int
	// spare is the leased nodes that the spec has not used yet.
	spare []string
	// ownWrites is the versions that the spec gave its nodes, and deleting the node that it is deleting.
	ownWrites map[history.Version]bool
	deleting  string
	// deleted is the DaemonSets that the spec has deleted.
	deleted map[types.UID]bool
	// wanted bounds the spec's waits. Its requests go by ctx, so that none is left in flight.
	wanted context.Context
	// meddling says what someone else did to the spec's objects.
	meddling string
	sentinel sentinel
	// settled is the barrier of the last Settle, until the next stimulus.
	settled *history.Barrier
	// reaction is the subject's latest measured reaction time.
	reaction time.Duration
	// changedAt is when one of the spec's own objects last changed.
	changedAt time.Time
	// changedVersion is that of the last such change to anything but a DaemonSet.
	changedVersion history.Version
	silent         bool
	// injected is true once the spec has set a fault, which must then be hit.
	injected bool
	// proving is true while the subject is asked only to show that it works.
	proving bool
	// disrupted is true once the spec has disturbed the whole subject. That it still works is then the spec's point.
	disrupted bool
	// podsDelayed is true while the subject's watch of pods is.
	podsDelayed bool

	story  story
	result link.Result
	// failure is the spec's own assertion that failed.
	failure       string
	failedAt      time.Time
	failedProving bool
}

// New prepares a spec's run.
func New(spec Spec, job link.Assignment, coordinator link.Coordinator) *T {
	t := &T{spec: spec, job: job, coordinator: coordinator, history: history.History{Name: spec.ID, Untapped: job.Guest, Unreported: job.Workload.Unreported(), Scope: job.Scope}, reaction: job.Reaction}
	t.spare, t.ownWrites, t.deleted = job.Kubelets, map[history.Version]bool{}, map[types.UID]bool{}
	t.Gomega = gomega.NewGomega(func(message string, _ ...int) { t.Failf("%s", message) })
	return t
}

// Run is the body of the Ginkgo spec.
func (t *T) Run(ctx context.Context) {
	t.ctx, t.wanted = ctx, t.untilCalledOff(ctx)
	config, err := credentials.Load(t.job.Kubeconfig)
	t.must(err, "reading the kubeconfig")
	t.client, err = kubernetes.NewForConfig(config)
	t.must(err, "making a client")
	anyKind, err := dynamic.NewForConfig(config)
	t.must(err, "making a client")
	t.config, t.workloads = config, t.job.Workload.Client(anyKind, t.job.Namespace)
	t.makeNamespace()
	t.mirror = newMirror(t.client, anyKind, t.job.Workload, t.job.Namespace)
	t.must(t.mirror.start(context.WithoutCancel(ctx)), "starting the watches")

	if t.spec.Phase == Alone { // Its pods may land on any node, so the history must know them all.
		for _, name := range t.job.Kubelets {
			t.enlist(name)
		}
	}
	t.spec.Run(t)
	if t.spec.Level == results.Observed && t.result.Observed == "" {
		t.Errorf("the spec ended without naming the behaviour that it saw")
	}
	if t.injected && !t.spec.Generated && t.Hits() == 0 {
		t.Errorf("no write of the subject's met the fault")
	}
	t.close()
	t.result.Outcome = results.Pass
}

func (t *T) makeNamespace() {
	ctx, cancel := t.request()
	defer cancel()
	_, err := t.client.CoreV1().Namespaces().Create(ctx, objects.Namespace(t.job.Namespace, t.job.Fleet), metav1.CreateOptions{})
	t.must(err, "creating the namespace")
	// Pods are refused until this account exists, so it is not left to its controller.
	t.ServiceAccount("default")
}

// ServiceAccount makes sure that one exists.
func (t *T) ServiceAccount(name string) {
	ctx, cancel := t.request()
	defer cancel()
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{objects.FleetLabel: t.job.Fleet}}}
	if _, err := t.client.CoreV1().ServiceAccounts(t.job.Namespace).Create(ctx, account, metav1.CreateOptions{}); !apierrors.IsAlreadyExists(err) {
		t.must(err, "creating service account "+name)
	}
}

// request bounds a call to the API server.
func (t *T) request() (context.Context, context.CancelFunc) {
	return context.WithTimeout(t.ctx, clusterLimit)
}

// Failf ends the spec with a verdict against the subject, unless the admission control of someone else's cluster was in its way.
func (t *T) Failf(format string, args ...any) {
	failedAt := time.Now()
	t.skipIfObstructed()
	t.failure, t.failedAt, t.failedProving = fmt.Sprintf(format, args...), failedAt, t.proving && !t.disrupted
	t.result.Outcome = results.Fail
	ginkgo.Fail(t.failure, 1)
}

// prove marks the failures until done is called as those of a subject that doesn't work at all.
func (t *T) prove() (done func()) {
	was := t.proving
	t.proving = true
	return func() { t.proving = was }
}

// Errorf ends the spec with no verdict, because a stimulus didn't take effect or the cluster failed.
func (t *T) Errorf(format string, args ...any) {
	t.result.Outcome, t.result.Reason = results.Error, fmt.Sprintf(format, args...)
	ginkgo.Fail(t.result.Reason, 1)
}

// Skipf ends a spec that this cluster can't stage.
func (t *T) Skipf(format string, args ...any) {
	t.result.Outcome, t.result.Reason, t.result.Unresponsive = results.Skipped, fmt.Sprintf(format, args...), false
	ginkgo.Skip(t.result.Reason, 1)
}

func (t *T) must(err error, doing string) {
	if err != nil {
		t.skipIfRefused(err)
		t.result.WrongInput = usage.Is(err)
		t.Errorf("%s: %v", doing, err)
	}
}

// Observe names the behaviour that an observed spec saw.
func (t *T) Observe(behaviour string) {
	if !slices.Contains(t.spec.Behaviours, behaviour) {
		t.Errorf("%q is not among the spec's declared behaviours", behaviour)
	}
	t.result.Observed = behaviour
}

// Choose observes the first behaviour if seen is true, and otherwise the second.
func (t *T) Choose(seen bool, first, second string) {
	if seen {
		t.Observe(first)
	} else {
		t.Observe(second)
	}
}

// stimulate records what the spec is about to do.
func (t *T) stimulate(stimulus history.Stimulus) {
	ginkgo.By(stimulus.Text)
	t.settled = nil
	t.history.Events = append(t.history.Events, history.Event{At: time.Now(), Stimulus: &stimulus})
}

func (t *T) narrate(format string, args ...any) {
	t.stimulate(history.Stimulus{Text: fmt.Sprintf(format, args...)})
}
