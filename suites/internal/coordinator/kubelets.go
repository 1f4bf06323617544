package coordinator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"
)

// leases is the real nodes that specs borrow. The coordinator puts them back as they were, so that a worker
// which dies can't leave a label or taint for the next spec.
type leases struct {
	names    []string
	pristine map[string]*corev1.Node
}

func (l *leases) note(ctx context.Context, client kubernetes.Interface) error {
	l.pristine = map[string]*corev1.Node{}
	for _, name := range l.names {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		l.pristine[name] = node
	}
	return nil
}

func (l *leases) restore(ctx context.Context, client kubernetes.Interface, names []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, name := range names {
		// The kubelet writes the node too.
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				node.Labels, node.Spec = l.pristine[name].Labels, l.pristine[name].Spec
				_, err = client.CoreV1().Nodes().Update(ctx, node, metav1.UpdateOptions{})
			}
			return err
		})
		if err != nil {
			return fmt.Errorf("restoring the node %s: %w", name, err)
		}
	}
	return nil
}
