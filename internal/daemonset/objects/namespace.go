package objects

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// FleetLabel marks the nodes, namespaces and other objects of one run. Its value is the name of the run's fleet.
const FleetLabel = "rollcall.test/fleet"

// Namespace builds a namespace for a fleet's run. It admits privileged pods, since some pods use the host's network,
// and on an existing cluster none of them really runs.
func Namespace(name, fleetName string) *corev1.Namespace {
	labels := map[string]string{FleetLabel: fleetName, "pod-security.kubernetes.io/enforce": "privileged"}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

// ErrLost is wrapped by the errors which say that someone else has removed a run's lease or objects.
var ErrLost = errors.New("so the run can't judge the subject")

// ConfirmNamespace returns an error unless a run's namespace exists and isn't being deleted.
func ConfirmNamespace(ctx context.Context, client kubernetes.Interface, name string) error {
	found, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err == nil && (len(found.Items) == 0 || found.Items[0].DeletionTimestamp != nil) {
		return fmt.Errorf("someone else deleted the namespace %s, %w", name, ErrLost)
	}
	return err
}
