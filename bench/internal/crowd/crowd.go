// Package crowd fills a local cluster with pods that no DaemonSet has to do with, and that only the subject caches.
package crowd

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/testenv"
)

// Kind says whose the pods are, and where.
type Kind int

// The kinds of crowd.
const (
	None Kind = iota
	// Neighbours belong to a ReplicaSet in the namespace of the DaemonSets.
	Neighbours
	// Orphans have no owner, and are in other namespaces.
	Orphans
)

// Size is the number of pods in a crowd.
const Size = 30_000

const orphanNamespaces, podsPerNode = 10, 100

// Create creates a crowd. It returns the namespace that the DaemonSets must be in, or "" if any will do. The pods' nodes don't exist,
// since the cost of that many nodes would hide that of the pods.
func Create(ctx context.Context, env *testenv.Environment, kind Kind) (namespace string, err error) {
	var namespaces []string
	var owners []metav1.OwnerReference
	switch kind {
	case None:
		return "", nil
	case Neighbours:
		namespace = env.Name + "-crowded"
		namespaces = []string{namespace}
	case Orphans:
		for i := range orphanNamespaces {
			namespaces = append(namespaces, fmt.Sprintf("%s-orphans-%d", env.Name, i))
		}
	}
	for _, name := range namespaces {
		if err := createNamespace(ctx, env, name); err != nil {
			return "", fmt.Errorf("creating the namespace %s: %w", name, err)
		}
	}
	if kind == Neighbours {
		if owners, err = createReplicaSet(ctx, env, namespace); err != nil {
			return "", fmt.Errorf("creating the owner of the unrelated pods: %w", err)
		}
	}
	pods := make([]runtime.Object, Size)
	for i := range pods {
		pod := objects.Pod(fmt.Sprint(objects.CrowdPrefix, i), fmt.Sprintf("%s-elsewhere-%d", env.Name, i/podsPerNode))
		pod.Namespace, pod.Labels, pod.OwnerReferences = namespaces[i%len(namespaces)], podLabels(), owners
		pod.Status.Phase = corev1.PodRunning
		pods[i] = pod
	}
	err = env.Cluster.Seed(ctx, pods)
	if errors.Is(err, errors.ErrUnsupported) {
		err = bulk.ForEach(ctx, pods, func(ctx context.Context, pod runtime.Object) error {
			return env.Client.CoreV1().RESTClient().Post().Namespace(pod.(*corev1.Pod).Namespace).Resource("pods").Body(pod).Do(ctx).Error()
		})
	}
	if err != nil {
		return "", fmt.Errorf("creating the unrelated pods: %w", err)
	}
	return namespace, nil
}

func podLabels() map[string]string { return map[string]string{objects.CrowdLabel: "", "app": "web"} }

func createNamespace(ctx context.Context, env *testenv.Environment, name string) error {
	if _, err := env.Client.CoreV1().Namespaces().Create(ctx, objects.Namespace(name, env.Name), metav1.CreateOptions{}); err != nil {
		return err
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	_, err := env.Client.CoreV1().ServiceAccounts(name).Create(ctx, account, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func createReplicaSet(ctx context.Context, env *testenv.Environment, namespace string) ([]metav1.OwnerReference, error) {
	owner, err := env.Client.AppsV1().ReplicaSets(namespace).Create(ctx, &appsv1.ReplicaSet{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(Size)),
			Selector: &metav1.LabelSelector{MatchLabels: podLabels()},
			Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: podLabels()}, Spec: objects.Pod("", "").Spec},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}, nil
}
