package explore

import (
	"cmp"
	"errors"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/sys/lists"
	"github.com/rollcall/rollcall/suites/internal/harness"
	"github.com/rollcall/rollcall/suites/internal/model"
)

// state has a snapshot for each of the scenario's DaemonSets. The model judges each as if the other weren't there.
type state []model.Snapshot

// daemonSets returns the scenario's DaemonSet, and its neighbour if that exists.
func (p *player) daemonSets() []*harness.DaemonSet {
	if p.neighbour == nil || p.IsRemoved(p.neighbour.Object()) {
		return []*harness.DaemonSet{p.ds}
	}
	return []*harness.DaemonSet{p.ds, p.neighbour}
}

func (p *player) state() state { return lists.Map(p.daemonSets(), p.snapshotOf) }

func (p *player) snapshotOf(ds *harness.DaemonSet) model.Snapshot {
	others := lists.Without(p.daemonSets(), ds)
	concerns := func(object metav1.Object) bool {
		controls := func(other *harness.DaemonSet) bool { return daemonset.OwnerOf(object) == other.Object().UID }
		return object.GetNamespace() == ds.Object().Namespace && !daemonset.IsSentinel(object) && !slices.ContainsFunc(others, controls)
	}
	s := model.Snapshot{
		Workload: p.Workload(), DaemonSet: ds.Object(), Nodes: p.NodesByName(), PodGCIsLate: p.podGCIsLate,
		Pods:      lists.Filter(p.Pods(), func(pod *corev1.Pod) bool { return concerns(pod) }),
		Revisions: lists.Filter(p.Revisions(), func(r *appsv1.ControllerRevision) bool { return concerns(r) }),
	}
	if ds == p.ds {
		s.Inherited, s.ForeignConditions, s.NewestPodFinished = p.inherited, p.conditions, map[string]bool{}
		for _, pod := range ds.PodsEverSeen() { // The newest comes last.
			s.NewestPodFinished[daemonset.NodeOf(pod)] = p.finished[pod.UID]
		}
	}
	return s
}

func (s state) podsOnDeletedNodes() []*corev1.Pod {
	return lists.AppendUnique(nil, lists.FlatMap(s, model.Snapshot.PodsOnDeletedNodes)...)
}

func (s state) podInTransition() *corev1.Pod {
	return cmp.Or(lists.Map(s, model.Snapshot.PodInTransition)...)
}

func (s state) check() *model.Mismatch {
	if mismatch := s[0].Check(); mismatch != nil || len(s) == 1 {
		return mismatch
	}
	mismatch := s[1].Check()
	if mismatch != nil {
		mismatch.Message = "for the neighbour, " + mismatch.Message
	}
	return mismatch
}

var errPodInTransition = errors.New("the scheduler or a kubelet has yet to act on a pod")

// checkSteady returns why a wait for a steady state must continue. It returns nil if the model allows the state, or if pod GC is due.
func (s state) checkSteady() error {
	if len(s.podsOnDeletedNodes()) > 0 {
		return nil
	} else if s.podInTransition() != nil {
		return errPodInTransition
	} else if mismatch := s.check(); mismatch != nil {
		return mismatch
	}
	return nil
}
