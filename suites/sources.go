package suites

import (
	"time"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/invariants"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// Short names for the spec files.
type (
	spec = harness.Spec
	test = harness.T
)

const (
	core     = results.Core
	extended = results.Extended
	advisory = results.Advisory
	observed = results.Observed
)

// The capabilities that specs require.
const (
	anyBudget    = workload.Budget
	onDelete     = workload.OnDelete
	surging      = workload.Surge
	minReadiness = workload.MinReady
	keepsHistory = workload.ControllerRevisions
	adoption     = workload.Adoption
)

func requires(capabilities ...workload.Capability) []workload.Capability { return capabilities }

// The invariants that specs are about.
const (
	eligibleNodesOnly    = invariants.EligibleNodesOnly
	onePodPerNode        = invariants.OnePodPerNode
	healthyPodsStay      = invariants.HealthyPodsStay
	availabilityBudget   = invariants.AvailabilityBudget
	surgeBudget          = invariants.SurgeBudget
	ownObjectsOnly       = invariants.OwnObjectsOnly
	nothingWhileDeleting = invariants.NothingWhileDeleting
	generationNeverBack  = invariants.GenerationNeverBack
	statusMatchesPods    = invariants.StatusMatchesPods
)

func about(guarantees ...invariants.Guarantee) []invariants.Guarantee { return guarantees }

// The pages of Kubernetes' documentation that specs cite.
const (
	daemonSetPage = "https://kubernetes.io/docs/concepts/workloads/controllers/daemonset/"
	updatePage    = "https://kubernetes.io/docs/tasks/manage-daemon/update-daemon-set/"
	rollbackPage  = "https://kubernetes.io/docs/tasks/manage-daemon/rollback-daemon-set/"
	affinityPage  = "https://kubernetes.io/docs/concepts/scheduling-eviction/assign-pod-node/"
	taintsPage    = "https://kubernetes.io/docs/concepts/scheduling-eviction/taint-and-toleration/"
	ownersPage    = "https://kubernetes.io/docs/concepts/overview/working-with-objects/owners-dependents/"
	gcPage        = "https://kubernetes.io/docs/concepts/architecture/garbage-collection/"
	podsPage      = "https://kubernetes.io/docs/concepts/workloads/pods/pod-lifecycle/"
)

// The documents for those who write Kubernetes' own APIs and controllers. They can't be the ground of a core spec.
const (
	apiConventions       = "https://github.com/kubernetes/community/blob/master/contributors/devel/sig-architecture/api-conventions.md"
	controllerGuidelines = "https://github.com/kubernetes/community/blob/master/contributors/devel/sig-api-machinery/controllers.md#guidelines"
)

// backOff is the longest first pause that a subject may take before it replaces a finished pod, and the longest
// that the scheduler takes before it tries a pod again.
const backOff = 10 * time.Second

// Labels and taints that mean nothing to Kubernetes.
const (
	role      = "rollcall.test/role"
	zone      = "rollcall.test/zone"
	dedicated = "rollcall.test/dedicated"
)
