package model

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

const replace = `"$patch":"replace",`

// snapshotOf takes a description of each node: its traits and pods, separated by commas. The current template is v2.
func snapshotOf(options []objects.DaemonSetOption, nodes ...string) Snapshot {
	ds := objects.DaemonSet("daemon", "pool", append(options, objects.Template("v2"))...)
	ds.UID, ds.ResourceVersion = "set", "1"
	w := Snapshot{Workload: workload.AppsV1(), DaemonSet: ds, Nodes: map[string]*corev1.Node{}, Inherited: map[types.UID]bool{}, NewestPodFinished: map[string]bool{}}
	for number, template := range []string{"v1", "v2"} {
		revision := &appsv1.ControllerRevision{Revision: int64(number + 1)}
		revision.OwnerReferences = []metav1.OwnerReference{{UID: "set", Controller: new(true)}}
		revision.Data.Raw, _ = json.Marshal(objects.DaemonSet("daemon", "pool", objects.Template(template)))
		revision.Data.Raw = bytes.Replace(revision.Data.Raw, []byte(`"template":{`), []byte(`"template":{`+replace), 1)
		w.Revisions = append(w.Revisions, revision)
	}
	for i, text := range nodes {
		name := fmt.Sprint("node-", i+1)
		w.Nodes[name] = objects.Node(name, "fleet", "pool")
		w.Nodes[name].ResourceVersion = "1"
		for part := range strings.SplitSeq(text, ", ") {
			switch part {
			case "":
			case "NoSchedule", "NoExecute":
				objects.Taint("dedicated", corev1.TaintEffect(part))(w.Nodes[name])
			case "full":
				w.Pods = append(w.Pods, objects.Pod(FillerName(name), name))
			case "gone":
				delete(w.Nodes, name)
			case "unlabelled":
				delete(w.Nodes[name].Labels, objects.PoolLabel)
			case "not Ready":
				w.Nodes[name].Status.Conditions[0].Status = corev1.ConditionFalse
			case "ended":
				w.NewestPodFinished[name] = true
			default:
				pod := podOf(len(w.Pods), name, part)
				if strings.Contains(part, "inherited") {
					pod.OwnerReferences[0].UID, w.Inherited[pod.UID] = "earlier", true
				}
				w.Pods = append(w.Pods, pod)
			}
		}
	}
	return w
}

func podOf(number int, node, words string) *corev1.Pod {
	has := func(word string) bool { return strings.Contains(words, word) }
	pod := objects.Pod(fmt.Sprint("pod-", number), node)
	pod.UID, pod.ResourceVersion = types.UID(pod.Name), strconv.Itoa(2+number)
	pod.Labels = objects.DaemonSet("daemon", "pool", objects.Template(words[:2])).Spec.Template.Labels
	if !has("orphan") {
		pod.OwnerReferences = []metav1.OwnerReference{{UID: "set", Controller: new(true)}}
	}
	pod.Status.Phase = corev1.PodRunning
	switch {
	case has("succeeded"):
		pod.Status.Phase = corev1.PodSucceeded
	case !has("unready"):
		pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	}
	if has("deleted") {
		pod.DeletionTimestamp = new(metav1.Now())
	}
	return pod
}

func TestCheckFindsTheBrokenGuarantee(t *testing.T) {
	const allowed = "status-matches-pods" // The status is checked last, and is empty in all of these cases.
	one, two, surge := []objects.DaemonSetOption{}, []objects.DaemonSetOption{objects.MaxUnavailable("34%")}, []objects.DaemonSetOption{objects.MaxSurge("1")}
	large := []objects.DaemonSetOption{objects.Requesting(resource.MustParse("1"))}
	for _, c := range []struct {
		options []objects.DaemonSetOption
		nodes   []string
		want    string
	}{
		{one, []string{"v2", "v2 unready", "NoSchedule", "NoSchedule, v1", "gone, v2"}, allowed},
		{one, []string{"v2", ""}, EveryNodeServed},
		{large, []string{"full", "v1"}, allowed},
		{large, []string{"full, v2, v2"}, NoDuplicates},
		{large, []string{""}, EveryNodeServed},
		{one, []string{"full"}, EveryNodeServed},
		{one, []string{"v2 deleted"}, allowed},
		{one, []string{"v2 deleted succeeded"}, EveryNodeServed},
		{one, []string{"v2 succeeded"}, FinishedPodsReplaced},
		{one, []string{"v2, v2"}, NoDuplicates},
		{one, []string{"v1, v2 unready"}, NoDuplicates},
		{one, []string{"v2", "NoExecute, v2"}, ExcludedNodesEmptied},
		{one, []string{"v2, v2 orphan"}, ClaimsFollowSelector},
		{one, []string{"v2", "v1"}, RolloutGoesOn},
		{one, []string{"v2 unready", "v1"}, allowed},
		{one, []string{"v1 deleted", "v1"}, allowed},
		{one, []string{"v2", "v1 unready"}, RolloutGoesOn},
		{one, []string{"v1 unready", "v1 unready", "v1"}, RolloutGoesOn},
		{two, []string{"v2 unready", "v1 unready", "v1 unready"}, RolloutGoesOn},
		{surge, []string{"v1, v2 unready", "v1 unready"}, RolloutGoesOn},
		{two, []string{"not Ready, v1", "v1", "v1"}, RolloutGoesOn},
		{one, []string{"not Ready"}, EveryNodeServed},
		{one, []string{"ended, v2 succeeded"}, FinishedPodsReplaced},
		{one, []string{"v1 deleted inherited", ""}, EveryNodeServed},
		{one, []string{"v1 inherited"}, EveryNodeServed},
		{two, []string{"v2 unready", "v1", "v1"}, RolloutGoesOn},
		{two, []string{"v2 unready", "v2 unready", "v1"}, allowed},
		{surge, []string{"v1, v2 unready", "v1"}, allowed},
		{surge, []string{"v1, v2"}, RolloutGoesOn},
		{surge, []string{"v1, v1"}, NoDuplicates},
		{[]objects.DaemonSetOption{objects.OnDelete()}, []string{"v1", "v1 unready"}, allowed},
		{[]objects.DaemonSetOption{objects.OnDelete()}, []string{"v0"}, RevisionsKept},
		{[]objects.DaemonSetOption{objects.HistoryLimit(0)}, []string{"v2"}, RevisionsKept},
		{[]objects.DaemonSetOption{objects.HistoryLimit(0)}, []string{"v1 deleted"}, allowed},
	} {
		if got := snapshotOf(c.options, c.nodes...).Check(); got == nil || got.Guarantee != c.want {
			t.Errorf("%q: got %+v, want %s", c.nodes, got, c.want)
		}
	}
}

func TestAReadyPodMustCountAsAvailableInTheEnd(t *testing.T) {
	w := snapshotOf(nil, "v2", "v2 unready", "NoSchedule, v2")
	w.DaemonSet.Spec.MinReadySeconds = 10
	w.DaemonSet.Status = appsv1.DaemonSetStatus{
		DesiredNumberScheduled: 2, CurrentNumberScheduled: 2, UpdatedNumberScheduled: 2,
		NumberReady: 1, NumberUnavailable: 2, NumberMisscheduled: 1,
	}
	if got := w.Check(); got == nil || !strings.Contains(got.Message, "numberAvailable 0 instead of 1") {
		t.Errorf("with %v: got %+v", daemonset.CountsOf(&w.DaemonSet.Status), got)
	}
	w.DaemonSet.Status.NumberAvailable, w.DaemonSet.Status.NumberUnavailable = 1, 1
	if got := w.Check(); got != nil {
		t.Errorf("got %+v", got)
	}
}

func TestAnInheritedPodNeedsNoRevision(t *testing.T) {
	w := snapshotOf([]objects.DaemonSetOption{objects.OnDelete()}, "v0")
	w.Inherited = map[types.UID]bool{w.Pods[0].UID: true}
	if got := w.checkRevisions(); got != nil {
		t.Error(got)
	}
}

func TestCheckFindsFaultyRevisionsConditionsAndPods(t *testing.T) {
	for want, corrupt := range map[string]func(*Snapshot){
		"outlives the DaemonSet": func(w *Snapshot) { w.Revisions[0].OwnerReferences[0].UID = "earlier" },
		"lacks the DaemonSet's":  func(w *Snapshot) { w.DaemonSet.Annotations = map[string]string{daemonset.ChangeCause: "a fix"} },
		"would keep parts": func(w *Snapshot) {
			w.Revisions[0].Data.Raw = bytes.Replace(w.Revisions[0].Data.Raw, []byte(replace), nil, 1)
		},
		"has two revisions":       func(w *Snapshot) { w.Revisions = append(w.Revisions, w.Revisions[0]) },
		"v2, has no revision":     func(w *Snapshot) { w.Revisions = w.Revisions[:1] },
		"has a lower number":      func(w *Snapshot) { w.Revisions[0].Revision = 3 },
		"observedGeneration is 0": func(w *Snapshot) { w.DaemonSet.Generation = 2 },
		"isn't released":          func(w *Snapshot) { w.Pods[0].Labels = nil },
		"an unscheduled pod stays pinned": func(w *Snapshot) {
			unbind(w.Pods[0])
			clear(w.Nodes)
		},
		"lacks blockOwnerDeletion": func(w *Snapshot) { w.Pods[0].GenerateName = "daemon-" },
		"lacks the template's securityContext": func(w *Snapshot) {
			w.Pods[0].GenerateName = "daemon-"
			w.Pods[0].OwnerReferences[0].BlockOwnerDeletion = new(true)
			w.DaemonSet.Spec.Template.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: new(int64(7))}
		},
		"lacks the automatic tolerations": func(w *Snapshot) {
			w.Pods[0].GenerateName = "daemon-"
			w.Pods[0].OwnerReferences[0].BlockOwnerDeletion = new(true)
			w.Pods[0].Spec.Tolerations = nil
		},
		"the condition Audited": func(w *Snapshot) { w.ForeignConditions = append(w.ForeignConditions, "Audited") },
	} {
		w := snapshotOf(nil, "v2")
		corrupt(&w)
		if !strings.Contains(w.Check().Message, want) {
			t.Errorf("got %q, want %q in it", w.Check().Message, want)
		}
	}
}
