package objects

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// ErrLost is wrapped by the errors which say that someone else has removed a run's lease or objects.
var ErrLost = errors.New("so the run can't judge the subject")

// ConfirmNamespace returns nil only if one of a run's namespaces is there, and isn't being deleted.
func ConfirmNamespace(ctx context.Context, client kubernetes.Interface, name string) error {
	found, err := client.CoreV1().Namespaces().List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + name})
	if err == nil && (len(found.Items) == 0 || found.Items[0].DeletionTimestamp != nil) {
		return fmt.Errorf("someone else deleted the namespace %s, %w", name, ErrLost)
	}
	return err
}
