package suites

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

// Sources that don't describe DaemonSets, so a core spec can't cite them.
const (
	apiConventions       = "https://github.com/kubernetes/community/blob/master/contributors/devel/sig-architecture/api-conventions.md"
	controllerGuidelines = "https://github.com/kubernetes/community/blob/master/contributors/devel/sig-api-machinery/controllers.md#guidelines"
	watchesPage          = "https://kubernetes.io/docs/reference/using-api/api-concepts/#efficient-detection-of-changes"
	flowControlPage      = "https://kubernetes.io/docs/concepts/cluster-administration/flow-control/"
	leaderElectionPage   = "https://kubernetes.io/docs/concepts/architecture/leases/#leader-election"
	rolloutRestartPage   = "https://kubernetes.io/docs/reference/kubectl/generated/kubectl_rollout/kubectl_rollout_restart/"
	controllerRefDesign  = "https://github.com/kubernetes/design-proposals-archive/blob/main/api-machinery/controller-ref.md"
	admissionPage        = "https://kubernetes.io/docs/reference/access-authn-authz/extensible-admission-controllers/"
	schedulingGatesPage  = "https://kubernetes.io/docs/concepts/scheduling-eviction/pod-scheduling-readiness/"
	preemptionPage       = "https://kubernetes.io/docs/concepts/scheduling-eviction/pod-priority-preemption/"
	resizePage           = "https://kubernetes.io/docs/tasks/configure-pod-container/resize-container-resources/"
	finalizersPage       = "https://kubernetes.io/docs/concepts/overview/working-with-objects/finalizers/"
	namespacesPage       = "https://kubernetes.io/docs/concepts/overview/working-with-objects/namespaces/"
	drainPage            = "https://kubernetes.io/docs/tasks/administer-cluster/safely-drain-node/"
)
