package script

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
)

func TestAScriptIsReadAsItWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		duration := func() metav1.Duration {
			return metav1.Duration{Duration: time.Duration(rapid.Int64Range(-1e15, 1e15).Draw(t, "duration"))}
		}
		fate := rapid.SampledFrom([]Behaviour{"", Ready, NeverReady, Crash, Succeed, Fail}).Draw(t, "fate")
		want := Node{Clock: duration(), KubeletStopped: rapid.Bool().Draw(t, "dead"), Pods: Pod{Behaviour: fate, Start: duration(), Stop: duration()}}
		var meta metav1.ObjectMeta
		Write(&meta, want)
		if got, found, err := Read[Node](meta.Annotations); got != want || !found || err != nil {
			t.Fatalf("got %+v, %v, %v", got, found, err)
		}
	})
}

func TestAMistakeInAScriptIsAnError(t *testing.T) {
	for _, text := range []string{`{"fate":"sulk"}`, `{"fait":"ready"}`, `{"stop":"soon"}`, `ready`, ``} {
		if _, _, err := Read[Pod](map[string]string{Annotation: text}); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}

func TestClockOffset(t *testing.T) {
	behind := &corev1.Node{}
	Write(&behind.ObjectMeta, Node{Clock: metav1.Duration{Duration: -time.Minute}})
	for node, want := range map[*corev1.Node]time.Duration{nil: 0, {}: 0, behind: -time.Minute} {
		if got := ClockOffset(node); got != want {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
