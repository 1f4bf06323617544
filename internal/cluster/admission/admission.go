// Package admission recognises writes that a cluster's admission control has rejected: its plug-ins, policies, quotas or
// webhooks. On an existing cluster such a rejection is no fault of the controller under test.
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

// The API server's message is all that identifies a rejection: policies and webhooks choose their own status codes, and an Event has none.
var (
	denied = regexp.MustCompile(` is forbidden: |admission webhook ".*" denied the request`)
	// notPolicy matches messages that are worded like rejections, but come from authorization or a terminating namespace.
	notPolicy   = regexp.MustCompile(` is forbidden: (User ".*" cannot |unable to create new content in namespace )`)
	webhookDown = regexp.MustCompile(`failed calling webhook "`)
)

func isDenial(message string) bool {
	return denied.MatchString(message) && !notPolicy.MatchString(message)
}

// Rejection is the error for a write that admission control has rejected.
type Rejection struct {
	// Message is the API server's explanation.
	Message string
}

func (r *Rejection) Error() string {
	return "the cluster's admission control rejects a write: " + r.Message
}

// AsRejection returns the rejection if err is the API server's reply to a write that admission has denied, and otherwise nil.
func AsRejection(err error) *Rejection {
	var status apierrors.APIStatus
	if errors.As(err, &status) && isDenial(status.Status().Message) {
		return &Rejection{status.Status().Message}
	}
	return nil
}

// CheckEvents looks for admission failures in the Events of a namespace, where a controller says why it could not write a
// pod. Only Events reveal a policy that depends on the writer, as OpenShift's do. It ignores the objects named in except.
//
// It returns a *Rejection for a rejected write, another error if a webhook is down or the list fails, and otherwise nil.
// It also returns nil if the user may not list Events.
func CheckEvents(ctx context.Context, client kubernetes.Interface, namespace string, except ...string) error {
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
			return &Rejection{event.Message}
		}
	}
	return nil
}

// DryRunPod creates a pod from a template as a dry run, and returns it as admission has changed it. The pod has an owner,
// since some policies reject pods without one.
func DryRunPod(ctx context.Context, client kubernetes.Interface, namespace string,
	template *corev1.PodTemplateSpec, owner metav1.OwnerReference) (*corev1.Pod, error) {
	pod := &corev1.Pod{ObjectMeta: *template.ObjectMeta.DeepCopy(), Spec: template.Spec}
	pod.GenerateName = "trial-"
	pod.OwnerReferences = []metav1.OwnerReference{owner}
	return client.CoreV1().Pods(namespace).Create(ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
}
