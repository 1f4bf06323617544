package existing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/kubeapi"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

const removalTimeout = 5 * time.Minute

var (
	forceDelete  = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	noFinalizers = []byte(`{"metadata":{"finalizers":null}}`)
)

// remove deletes a run's objects in repeated sweeps, since controllers are still reacting, until a sweep finds none.
func (c *Cluster) remove(ctx context.Context, run string, consent Consent, out io.Writer) error {
	var last sweep
	var failure error
	err := wait.PollUntilContextTimeout(ctx, time.Second, removalTimeout, true, func(ctx context.Context) (bool, error) {
		last = sweep{client: c.client, run: run, consent: consent, owned: metav1.ListOptions{LabelSelector: objects.FleetLabel + "=" + run}}
		failure = last.deleteAll(ctx)
		if errors.As(failure, new(*apierrors.StatusError)) && !apierrors.IsForbidden(failure) && !apierrors.IsUnauthorized(failure) {
			return false, nil // The cluster is reachable, and only busy.
		}
		return len(last.found) == 0, failure
	})
	if err != nil {
		n := len(last.found)
		return fmt.Errorf("removing the objects of %s (%d were left, such as %v): %w", run, n, last.found[:min(n, 3)], errors.Join(failure, err))
	}
	if len(last.stranded) > 0 {
		const effect = "these foreign pods were on the run's nodes, and are left to the cluster's pod garbage collector"
		progress.Note(out, "%s", disturbance{effect: effect, objects: last.stranded})
	}
	return nil
}

// sweep is one pass over a run's objects.
type sweep struct {
	client  kubernetes.Interface
	run     string
	consent Consent
	owned   metav1.ListOptions
	// found names the objects that have yet to disappear, and stranded the foreign pods that remain on the run's nodes.
	found, stranded []string
	// errs has the results of the writes. A failed write doesn't end the sweep, but a failed list does.
	errs []error
}

// deleteAll deletes the run's own namespace last, so that rollcall clean can still find a run whose sweep was cut short.
func (s *sweep) deleteAll(ctx context.Context) error {
	s.deleteCollections(ctx)
	for _, deleteKind := range []func(context.Context) error{s.deleteDaemonSets, s.deletePods, s.deleteNamespaces} {
		if err := deleteKind(ctx); err != nil {
			return err
		}
	}
	return errors.Join(slices.DeleteFunc(s.errs, apierrors.IsNotFound)...)
}

func (s *sweep) deleteCollections(ctx context.Context) {
	s.errs = append(s.errs, s.client.CoreV1().Nodes().DeleteCollection(ctx, forceDelete, s.owned))
	s.errs = append(s.errs, s.client.CoordinationV1().Leases(corev1.NamespaceNodeLease).DeleteCollection(ctx, forceDelete, s.owned))
	// Forbidden is ignored for these kinds, since a benchmark creates them only for a user who may delete them.
	errs := []error{
		s.client.SchedulingV1().PriorityClasses().DeleteCollection(ctx, forceDelete, s.owned),
		s.client.RbacV1().ClusterRoleBindings().DeleteCollection(ctx, forceDelete, s.owned),
		s.client.RbacV1().ClusterRoles().DeleteCollection(ctx, forceDelete, s.owned),
	}
	s.errs = append(s.errs, slices.DeleteFunc(errs, apierrors.IsForbidden)...)
}

func (s *sweep) deleteDaemonSets(ctx context.Context) error {
	list, err := s.client.AppsV1().DaemonSets("").List(ctx, s.owned)
	if err != nil {
		return err
	}
	for _, ds := range list.Items {
		client := s.client.AppsV1().DaemonSets(ds.Namespace)
		_, err := client.Patch(ctx, ds.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
		s.errs = append(s.errs, err, client.Delete(ctx, ds.Name, forceDelete))
		s.found = append(s.found, "DaemonSet "+ds.Namespace+"/"+ds.Name)
	}
	return nil
}

func (s *sweep) deletePods(ctx context.Context) error {
	return kubeapi.Paged(s.client.CoreV1().Pods("").List).EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		pod := item.(*corev1.Pod)
		if pod.Labels[objects.FleetLabel] == s.run {
			s.deleteOwnedPod(ctx, pod)
		} else if strings.HasPrefix(daemonset.NodeOf(pod), s.run+"-") {
			s.deleteForeignPod(ctx, pod)
		}
		return nil
	})
}

func (s *sweep) deleteOwnedPod(ctx context.Context, pod *corev1.Pod) {
	pods := s.client.CoreV1().Pods(pod.Namespace)
	if len(pod.Finalizers) > 0 {
		_, err := pods.Patch(ctx, pod.Name, types.MergePatchType, noFinalizers, metav1.PatchOptions{})
		s.errs = append(s.errs, err)
	}
	s.errs = append(s.errs, pods.Delete(ctx, pod.Name, forceDelete))
	s.found = append(s.found, "pod "+pod.Namespace+"/"+pod.Name)
}

// deleteForeignPod deletes a foreign pod on one of the run's nodes, if the user has consented. It never removes finalizers.
func (s *sweep) deleteForeignPod(ctx context.Context, pod *corev1.Pod) {
	name := pod.Namespace + "/" + pod.Name
	if !s.consent.allowsForeignPods() || pod.DeletionTimestamp != nil && len(pod.Finalizers) > 0 {
		s.stranded = append(s.stranded, name)
		return
	}
	// The UID is a precondition, since a StatefulSet gives the same name to the pod's successor on a real node.
	options := *metav1.NewPreconditionDeleteOptions(string(pod.UID))
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" {
		options.GracePeriodSeconds = forceDelete.GracePeriodSeconds // The pod exists only because of the run's node, and never started.
		s.found = append(s.found, "pod "+name)
	} else {
		s.stranded = append(s.stranded, name) // The deletion is graceful, and the pod's controller replaces it.
	}
	s.errs = append(s.errs, s.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, options))
}

func (s *sweep) deleteNamespaces(ctx context.Context) error {
	list, err := s.client.CoreV1().Namespaces().List(ctx, s.owned)
	if err != nil {
		return err
	}
	nothingElseLeft := len(s.found) == 0 && len(list.Items) == 1
	for _, namespace := range list.Items {
		if namespace.DeletionTimestamp == nil && (namespace.Name != s.run || nothingElseLeft) {
			s.errs = append(s.errs, s.client.CoreV1().Namespaces().Delete(ctx, namespace.Name, metav1.DeleteOptions{}))
		}
		s.found = append(s.found, "namespace "+namespace.Name)
	}
	return nil
}
