package suites

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// Short names for the spec files.
type (
	spec    = harness.Spec
	test    = harness.T
	podList = harness.Pods
)

const (
	core     = results.Core
	extended = results.Extended
	advisory = results.Advisory
	observed = results.Observed

	// Capabilities, for Requires.
	maxUnavailable      = workload.Budget
	maxSurge            = workload.Surge
	onDelete            = workload.OnDelete
	minReadySeconds     = workload.MinReady
	controllerRevisions = workload.ControllerRevisions
	adoption            = workload.Adoption

	// Invariants, for About.
	eligibleNodesOnly    = invariants.EligibleNodesOnly
	onePodPerNode        = invariants.OnePodPerNode
	healthyPodsStay      = invariants.HealthyPodsStay
	availabilityBudget   = invariants.AvailabilityBudget
	surgeBudget          = invariants.SurgeBudget
	ownObjectsOnly       = invariants.OwnObjectsOnly
	nothingWhileDeleting = invariants.NothingWhileDeleting
	generationNeverBack  = invariants.GenerationNeverBack
	statusMatchesPods    = invariants.StatusMatchesPods

	noSchedule         = corev1.TaintEffectNoSchedule
	noExecute          = corev1.TaintEffectNoExecute
	defaultGracePeriod = harness.DefaultGracePeriod
	noGracePeriod      = harness.NoGracePeriod

	// criticalPriority is a PriorityClass that every cluster has.
	criticalPriority = "system-node-critical"

	// Label and taint keys that mean nothing to Kubernetes.
	role      = "rollcall.test/role"
	zone      = "rollcall.test/zone"
	dedicated = "rollcall.test/dedicated"
)

// The longest delays that a correct subject may take, for ExtraTimeout.
const (
	// backOffDelay precedes the first replacement of a finished pod. It also covers the scheduler's back-off.
	backOffDelay = 10 * time.Second
	// retryDelay precedes the retry of a failed write.
	retryDelay = 5 * time.Second
	// reconnectDelay precedes a new watch or list.
	reconnectDelay = 15 * time.Second
	// startupDelay covers the subject's start, including the expiry of its previous process's lease.
	startupDelay = harness.ResponseTimeout
	// minReadyDelay allows for a subject that rechecks availability only every minReady.
	minReadyDelay = 2*minReady + time.Second
)

// minReady is a minReadySeconds that is long enough to measure, although Ready's timestamp is truncated to seconds.
const minReady = 3 * time.Second

var (
	gpuLabel          = objects.Label(role, "gpu")
	selectGPU         = objects.Selecting(role, "gpu")
	tolerateDedicated = corev1.Toleration{Key: dedicated, Operator: corev1.TolerationOpExists}
)

func requires(capabilities ...workload.Capability) []workload.Capability { return capabilities }

func about(guarantees ...invariants.Guarantee) []invariants.Guarantee { return guarantees }

// allDisruptive puts the specs into the Disruptive phase, and sets their Needs.
func allDisruptive(need harness.Need, specs []spec) []spec {
	for i := range specs {
		specs[i].Phase, specs[i].Needs = harness.Disruptive, need
	}
	return specs
}

func ifElse(condition bool, ifTrue, ifFalse string) string {
	if condition {
		return ifTrue
	}
	return ifFalse
}

// setUpReadyPods creates n nodes and a DaemonSet, and waits for a Ready pod on each node. pods[i] runs on nodes[i].
func setUpReadyPods(t *test, n int, options ...objects.DaemonSetOption) (ds *harness.DaemonSet, nodes []string, pods podList) {
	nodes = t.CreateNodes(n)
	ds = t.CreateDaemonSet(options...)
	return ds, nodes, ds.WaitForReadyPods(nodes...)
}

// setUpAvailablePods is setUpReadyPods, but also waits until the status counts the pods as available.
func setUpAvailablePods(t *test, n int, options ...objects.DaemonSetOption) (ds *harness.DaemonSet, nodes []string, pods podList) {
	ds, nodes, _ = setUpReadyPods(t, n, options...)
	return ds, nodes, ds.WaitForAvailablePods(nodes...)
}

// setUpReadyPodsOnGPUNodes is setUpReadyPods on nodes that have gpuLabel.
func setUpReadyPodsOnGPUNodes(t *test, n int, options ...objects.DaemonSetOption) (ds *harness.DaemonSet, nodes []string, pods podList) {
	nodes = t.CreateNodes(n, gpuLabel)
	ds = t.CreateDaemonSet(options...)
	return ds, nodes, ds.WaitForReadyPods(nodes...)
}

// expectPodsOnlyOn waits for a Ready pod on each of the nodes, and fails the spec if any other node ever had a pod.
func expectPodsOnlyOn(t *test, ds *harness.DaemonSet, nodes ...string) {
	ds.WaitForReadyPods(nodes...)
	t.ResyncUntilStable()
	t.ExpectPodCount(0, "pods for nodes that aren't eligible", ds.PodsEverSeen().NotOn(nodes...))
}

// expectPodsSurviveResync forces a resync, and fails the spec if any of the pods has been deleted.
func expectPodsSurviveResync(t *test, pods ...*corev1.Pod) {
	t.ResyncUntilStable()
	t.ExpectNotDeleted(pods...)
}

// expectPodCountAfterResync forces a resync, and fails the spec unless list then returns exactly n pods.
func expectPodCountAfterResync(t *test, n int, what string, list func() podList) {
	t.ResyncUntilStable()
	t.ExpectPodCount(n, what, list())
}

// rollOutAndWait gives the DaemonSet a new template, and waits until each of the nodes runs a Ready pod of it.
func rollOutAndWait(ds *harness.DaemonSet, template string, nodes []string, options ...objects.DaemonSetOption) podList {
	ds.UpdateTemplate(template, options...)
	return ds.WaitForReadyPods(nodes...)
}

// waitForAnyPod waits until list returns at least one pod, and returns the pods.
func waitForAnyPod(t *test, what string, list func() podList) podList {
	t.WaitFor(what, func() error { return harness.ErrorUnless(len(list()) > 0, "there is none") })
	return list()
}

func waitForRunningPods(t *test, ds *harness.DaemonSet, template string) podList {
	return waitForAnyPod(t, "a running pod of template "+template, func() podList { return ds.Pods().OfTemplate(template).Running() })
}

func waitForNoLivePods(t *test, ds *harness.DaemonSet) {
	t.WaitForPodCount(0, "live pods", func() podList { return ds.Pods().Live() })
}

func waitForNoLiveV1Pods(t *test, ds *harness.DaemonSet) {
	t.WaitForPodCount(0, "live pods of template v1", func() podList { return ds.Pods().OfTemplate("v1").Live() })
}

// waitForPodCreated waits for a live pod for the node. The pod need not be scheduled, since the scheduler may back off.
func waitForPodCreated(t *test, ds *harness.DaemonSet, node string) {
	t.WaitForPodCount(1, "live pod for "+node, func() podList { return ds.Pods().On(node).Live() })
}

func deletedPodsOf(ds *harness.DaemonSet) func() podList {
	return func() podList { return ds.PodsEverSeen().Deleted() }
}

func removeFinalizer(t *test, pod *corev1.Pod) {
	t.UpdatePodMetadata(pod, "takes the finalizer off", func(m *metav1.ObjectMeta) { m.Finalizers = nil })
}

func addFinalizer(t *test, pod *corev1.Pod) {
	t.UpdatePodMetadata(pod, "puts a finalizer on", func(m *metav1.ObjectMeta) { m.Finalizers = append(m.Finalizers, harness.Finalizer) })
}

// selectedLabels returns labels that the selector of a default DaemonSet matches. They are those of its first template.
func selectedLabels(t *test) map[string]string {
	return objects.DaemonSet("daemon", t.NodePool()).Spec.Template.Labels
}

// controllerRefTo returns an owner reference that makes a node the controller of an object, as it is of a static pod.
func controllerRefTo(node *corev1.Node) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID, Controller: new(true)}
}

func concerns(settings ...harness.Setting) []harness.Setting { return settings }
