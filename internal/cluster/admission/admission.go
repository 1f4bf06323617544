// Package admission recognises the refusals of a cluster's admission control: its plug-ins, policies, quotas and
// webhooks. On someone else's cluster they are no fault of the controller under test.
package admission

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Only the wording tells these apart: policies and webhooks choose their own status codes, and an Event has none.
var (
	denied = regexp.MustCompile(` is forbidden: |admission webhook ".*" denied the request`)
	// These are worded like refusals, but come from authorization, and from a namespace that is being removed.
	notPolicy   = regexp.MustCompile(` is forbidden: (User ".*" cannot |unable to create new content in namespace )`)
	webhookDown = regexp.MustCompile(`failed calling webhook "`)
)

func isDenial(message string) bool {
	return denied.MatchString(message) && !notPolicy.MatchString(message)
}

// Refusal is admission's denial of a write.
type Refusal struct {
	// Message is the API server's.
	Message string
}

func (r *Refusal) Error() string {
	return "the cluster's admission control refuses a write: " + r.Message
}

// RefusalIn returns nil unless err is the API server's reply to a write that admission has denied.
func RefusalIn(err error) *Refusal {
	var status apierrors.APIStatus
	if errors.As(err, &status) && isDenial(status.Status().Message) {
		return &Refusal{status.Status().Message}
	}
	return nil
}

// Reported reads the Events of a namespace, in which a controller says why it could not write a pod. Only they show
// a policy that depends on who writes, as OpenShift's do. Events about the objects named in except don't count.
//
// It returns a *Refusal, another error if a webhook is down or the list fails, or nil. A user who may not list Events
// gets nil.
func Reported(ctx context.Context, client kubernetes.Interface, namespace string, except ...string) error {
	events, err := client.CoreV1().Events(namespace).List(ctx, metav1.ListOptions{FieldSelector: "type=" + corev1.EventTypeWarning})
	if apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return fmt.Errorf("listing Events: %w", err)
	}
	for _, event := range events.Items {
		switch {
		case slices.Contains(except, event.InvolvedObject.Name):
		case webhookDown.MatchString(event.Message):
			return fmt.Errorf("an admission webhook of the cluster doesn't answer: %s", event.Message)
		case isDenial(event.Message):
			return &Refusal{event.Message}
		}
	}
	return nil
}

// TryPod returns what admission makes of a pod of a template. It stores nothing. The pod has an owner, since some
// policies refuse pods without one.
func TryPod(ctx context.Context, client kubernetes.Interface, namespace string, template *corev1.PodTemplateSpec, owner metav1.OwnerReference) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: template.Spec}
	pod.GenerateName, pod.OwnerReferences = "trial-", []metav1.OwnerReference{owner}
	return client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}
