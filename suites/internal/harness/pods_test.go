package harness

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/script"
)

type podOption func(*corev1.Pod)

// newPod returns a Ready pod of template v1, whose UID is its name.
func newPod(name, node string, options ...podOption) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(name), Labels: map[string]string{daemonset.TemplateLabel: "v1"}},
		Spec:       corev1.PodSpec{NodeName: node},
		Status: corev1.PodStatus{
			Phase: corev1.PodRunning, Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}
	for _, option := range options {
		option(pod)
	}
	return pod
}

func unready(pod *corev1.Pod)    { pod.Status.Conditions = nil }
func templateV2(pod *corev1.Pod) { pod.Labels[daemonset.TemplateLabel] = "v2" }

func terminating(pod *corev1.Pod) {
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = &metav1.Time{Time: time.Unix(1, 0)}, new(int64(30))
}

func inPhase(phase corev1.PodPhase) podOption {
	return func(pod *corev1.Pod) { pod.Status = corev1.PodStatus{Phase: phase} }
}

func withScript(s script.Pod) podOption {
	return func(pod *corev1.Pod) { script.Write(&pod.ObjectMeta, s) }
}

func atVersion(version string) podOption {
	return func(pod *corev1.Pod) { pod.ResourceVersion = version }
}

func names(pods Pods) (list []string) {
	for _, pod := range pods {
		list = append(list, pod.Name)
	}
	return list
}

func TestPodFilters(t *testing.T) {
	all := Pods{
		newPod("ready", "a"), newPod("unready", "a", unready), newPod("new", "b", templateV2),
		newPod("terminating", "b", terminating), newPod("failed", "c", inPhase(corev1.PodFailed)),
	}
	for name, c := range map[string]struct {
		got  Pods
		want []string
	}{
		"On":            {all.On("a", "c"), []string{"ready", "unready", "failed"}},
		"On no node":    {all.On(), nil},
		"OfTemplate":    {all.OfTemplate("v2"), []string{"new"}},
		"Live":          {all.Live(), []string{"ready", "unready", "new"}},
		"Live, Ready":   {all.Live().Ready(), []string{"ready", "new"}},
		"Running":       {all.Running(), []string{"ready", "unready", "new", "terminating"}},
		"Deleted":       {all.Deleted(), []string{"terminating"}},
		"Except by UID": {all.Except(newPod("ready", "elsewhere"), all[4]), []string{"unready", "new", "terminating"}},
		"the original":  {all, []string{"ready", "unready", "new", "terminating", "failed"}},
	} {
		NewWithT(t).Expect(names(c.got)).To(Equal(c.want), name)
	}
}

func TestCheckCountDescribesThePods(t *testing.T) {
	g := NewWithT(t)
	pod := newPod("p", "a")
	g.Expect(Pods{pod}.CheckCount(1)).To(Succeed())
	g.Expect(Pods{}.CheckCount(1)).To(MatchError("there is none"))
	g.Expect(Pods{pod}.CheckCount(0)).To(MatchError("there is 1: pod p (v1) on a, Ready"))
	g.Expect(Pods{pod, pod}.CheckCount(1)).To(MatchError("there are 2: pod p (v1) on a, Ready; pod p (v1) on a, Ready"))
	g.Expect(Pods{pod, pod, pod, pod, pod}.CheckCount(1)).To(MatchError(MatchRegexp(`^there are 5: (pod p [^;]+; ){4}and more$`)))
}

func TestCheckOneReadyPerNode(t *testing.T) {
	a, b := newPod("a1", "a"), newPod("b1", "b")
	for name, c := range map[string]struct {
		pods    Pods
		wantErr string
	}{
		"one on each node":                {Pods{a, b}, ""},
		"a terminating pod doesn't count": {Pods{a, b, newPod("a0", "a", terminating), newPod("c0", "c", terminating)}, ""},
		"a finished pod doesn't count":    {Pods{a, b, newPod("a0", "a", inPhase(corev1.PodFailed))}, ""},
		"a missing pod":                   {Pods{a}, "on b there is none"},
		"an unready pod":                  {Pods{a, newPod("b1", "b", unready)}, "on b there is 1"},
		"another template":                {Pods{a, newPod("b1", "b", templateV2)}, "on b there is 1"},
		"a duplicate":                     {Pods{a, b, newPod("a2", "a", unready)}, "on a there are 2"},
		"a live pod on another node":      {Pods{a, b, newPod("c1", "c", unready)}, "there is 1: pod c1"},
	} {
		err := c.pods.checkOneReadyPerNode("v1", []string{"a", "b"})
		if c.wantErr == "" {
			NewWithT(t).Expect(err).To(Succeed(), name)
		} else {
			NewWithT(t).Expect(err).To(MatchError(HavePrefix(c.wantErr)), name)
		}
	}
}

func TestHasState(t *testing.T) {
	for state, shown := range map[script.Behaviour]string{
		script.Ready: "ready", script.NeverReady: "unready", script.Crash: "unready", script.Succeed: "succeeded", script.Fail: "failed",
	} {
		for _, pod := range []*corev1.Pod{
			newPod("ready", "a"), newPod("unready", "a", unready), newPod("pending", "a", inPhase(corev1.PodPending)),
			newPod("succeeded", "a", inPhase(corev1.PodSucceeded)), newPod("failed", "a", inPhase(corev1.PodFailed)),
		} {
			if got := hasState(pod, state); got != (pod.Name == shown) {
				t.Errorf("hasState(%s pod, %s) = %v", pod.Name, state, got)
			}
		}
	}
}

func TestInTransition(t *testing.T) {
	neverReady := withScript(script.Pod{Behaviour: script.NeverReady})
	ignoresSIGTERM := withScript(script.Pod{Stop: metav1.Duration{Duration: time.Hour}})
	noGraceLeft := func(pod *corev1.Pod) { pod.DeletionGracePeriodSeconds = new(int64(0)) }
	for name, c := range map[string]struct {
		options []podOption
		want    bool
	}{
		"Ready":                            {nil, false},
		"Pending":                          {[]podOption{inPhase(corev1.PodPending), neverReady}, true},
		"not Ready yet":                    {[]podOption{unready}, true},
		"not Ready by its script":          {[]podOption{unready, neverReady}, false},
		"terminating":                      {[]podOption{terminating}, true},
		"terminating slowly by its script": {[]podOption{terminating, ignoresSIGTERM}, false},
		"finished":                         {[]podOption{inPhase(corev1.PodFailed)}, false},
		"finished, not yet removed":        {[]podOption{inPhase(corev1.PodSucceeded), terminating}, true},
		"finished, kept by a finalizer":    {[]podOption{inPhase(corev1.PodSucceeded), terminating, noGraceLeft}, false},
	} {
		if got := inTransition(newPod("p", "a", c.options...)); got != c.want {
			t.Errorf("%s: inTransition = %v, want %v", name, got, c.want)
		}
	}
}
