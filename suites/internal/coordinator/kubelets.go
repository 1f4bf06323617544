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

// kubelets is the real nodes as they were before any spec borrowed them, by name. The coordinator restores them, so that
// a worker which dies can't leave a label or taint for the next spec.
type kubelets map[string]*corev1.Node

func snapshotKubelets(ctx context.Context, client kubernetes.Interface, names []string) (kubelets, error) {
	snapshot := kubelets{}
	for _, name := range names {
		node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		snapshot[name] = node
	}
	return snapshot, nil
}

func (k kubelets) restore(ctx context.Context, client kubernetes.Interface, names []string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for _, name := range names {
		// The kubelet writes the node too.
		err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
			node, err := client.CoreV1().Nodes().Get(ctx, name, metav1.GetOptions{})
			if err == nil {
				node.Labels, node.Spec = k[name].Labels, k[name].Spec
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
