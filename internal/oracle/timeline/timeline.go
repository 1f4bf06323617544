// Package timeline renders a history as lines that a person can read.
package timeline

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Line is one thing that happened. Who is "spec", "subject" or "cluster".
type Line struct {
	At        time.Time
	Who, Text string
}

// Of renders a sorted history. It leaves out reads, changes that don't alter an object's line, and the objects that hide selects.
func Of(h *history.History, hide func(*history.Change) bool) (lines []Line) {
	f := formatter{pods: map[types.UID]*corev1.Pod{}, hidden: map[types.UID]bool{}, lastText: map[types.UID]string{}, unreported: h.Unreported}
	for _, event := range h.Events {
		if event.Change != nil {
			uid := event.Change.Object().GetUID()
			f.hidden[uid] = hide(event.Change)
			f.pods[uid] = event.Change.Pod
			f.firstNamespace = cmp.Or(f.firstNamespace, event.Change.Object().GetNamespace())
		}
	}
	for _, event := range h.Events {
		line := Line{At: event.At}
		switch {
		case event.Stimulus != nil:
			line.Who, line.Text = "spec", event.Stimulus.Text
		case event.Barrier != nil:
			line.Who, line.Text = "subject", "has caught up"
		case event.Request != nil:
			line.Who, line.Text = "subject", f.located(f.request(event.Request), event.Request.Namespace)
		case event.Change != nil:
			line.Who, line.Text = "cluster", f.located(f.change(event.Change), event.Change.Object().GetNamespace())
		}
		if last := len(lines) - 1; line.Text != "" && (last < 0 || lines[last].Text != line.Text) {
			lines = append(lines, line)
		}
	}
	return lines
}

type formatter struct {
	pods   map[types.UID]*corev1.Pod
	hidden map[types.UID]bool
	// lastText is the last line about each object.
	lastText map[types.UID]string
	// firstNamespace is that of the first object that has one.
	firstNamespace string
	unreported     []string
}

// located marks a line about an object in the spec's second namespace, where it may have the name of one in the first.
func (f formatter) located(text, namespace string) string {
	if text == "" || namespace == "" || namespace == f.firstNamespace || f.firstNamespace == "" {
		return text
	}
	return text + ", in the namespace " + namespace
}

func (f formatter) request(r *history.Request) string {
	routine := r.Resource == history.DaemonSets && r.Subresource == "status" ||
		strings.HasPrefix(string(r.Resource), "events") || strings.HasPrefix(string(r.Resource), "leases")
	if !r.Verb.Writes() || routine && r.Fault == "" || f.hidden[r.UID] {
		return ""
	}
	if !r.Applied() {
		return fmt.Sprintf("fails to %s %s (%d): %.200s", r.Effect(), r.Resource, r.Code, cmp.Or(r.Rejection, r.Fault+" by the tap"))
	}
	verb := string(r.Effect()) + "s"
	if r.Unacknowledged {
		verb += ", and gets no reply,"
	}
	if pod := f.pods[r.UID]; pod != nil {
		return verb + " " + Pod(pod)
	}
	return fmt.Sprintf("%s %s %s", verb, strings.TrimSuffix(string(r.Resource), "s"), r.Name)
}

func (f formatter) change(c *history.Change) string {
	var text string
	switch {
	case f.hidden[c.Object().GetUID()]:
	case c.Pod != nil && c.Gone:
		text = Pod(c.Pod) + " is gone"
	case c.Pod != nil && (c.Pod.Status.Phase != corev1.PodPending || c.Pod.DeletionTimestamp != nil || daemonset.Unschedulable(c.Pod)):
		text = Pod(c.Pod) + " is " + State(c.Pod)
	case c.DaemonSet != nil && c.Gone:
		text = fmt.Sprintf("DaemonSet %.40s is gone", c.DaemonSet.Name)
	case c.DaemonSet != nil && (c.DaemonSet.Status.ObservedGeneration > 0 || daemonset.CountsOf(&c.DaemonSet.Status) != daemonset.Counts{}):
		text = fmt.Sprintf("status of %.40s: %v", c.DaemonSet.Name, daemonset.CountsOf(&c.DaemonSet.Status).Describe(f.unreported))
	}
	if uid := c.Object().GetUID(); text != "" && text != f.lastText[uid] {
		f.lastText[uid] = text
		return text
	}
	return ""
}

// Pod describes a pod by its name, template and node.
func Pod(pod *corev1.Pod) string {
	text := "pod " + pod.Name
	if template := daemonset.TemplateOf(pod); template != "" {
		text += " (" + template + ")"
	}
	if node := daemonset.NodeOf(pod); node != "" {
		text += " on " + node
	}
	return text
}

// State describes a pod's status in a few words.
func State(pod *corev1.Pod) string {
	state := string(pod.Status.Phase)
	switch {
	case daemonset.Ready(pod):
		state = "Ready"
	case pod.Status.Phase == corev1.PodRunning:
		state = "not Ready"
	case daemonset.Unschedulable(pod):
		state = "unschedulable"
	}
	if pod.DeletionTimestamp != nil {
		return state + " and being deleted"
	}
	return state
}
