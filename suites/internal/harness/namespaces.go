package harness

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// createNamespace returns the resource version at which the namespace was created.
func (t *T) createNamespace(name string) string {
	core := t.client.CoreV1()
	created, err := core.Namespaces().Create(t.requestContext(), objects.Namespace(name, t.assignment.Fleet), metav1.CreateOptions{})
	t.must(err, "creating the namespace")
	// Pods are rejected until the default service account exists, so don't wait for its controller.
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}
	t.setFleetLabel(&account.ObjectMeta)
	_, err = core.ServiceAccounts(name).Create(t.requestContext(), account, metav1.CreateOptions{})
	if !apierrors.IsAlreadyExists(err) {
		t.must(err, "creating service account default")
	}
	return created.ResourceVersion
}

// SecondNamespace returns the name of the spec's second namespace. An object goes there if its metadata says so.
func (t *T) SecondNamespace() string {
	if t.assignment.SecondNamespace == "" {
		t.Abortf("the spec must declare that it uses a second namespace")
	}
	return t.assignment.SecondNamespace
}

// DeleteSecondNamespace makes the second namespace terminate. The API server refuses new objects there from then on, and the
// namespace controller deletes the old ones seconds later, so barriers no longer cover its DaemonSets. The spec must need OwnCluster.
func (t *T) DeleteSecondNamespace() {
	t.mustNeed(OwnCluster)
	name := t.SecondNamespace()
	t.Logf("deletes the namespace %s", name)
	t.owned.daemonSets = slices.DeleteFunc(t.owned.daemonSets, func(ds *DaemonSet) bool { return ds.namespace == name })
	t.must(t.client.CoreV1().Namespaces().Delete(t.requestContext(), name, metav1.DeleteOptions{}), "deleting a namespace")
}

// place puts an object into the spec's first namespace, unless it names one, and marks it as the run's. It returns what the
// timeline adds to the object's description.
func (t *T) place(meta *metav1.ObjectMeta) (where string) {
	t.setFleetLabel(meta)
	if meta.Namespace == "" || meta.Namespace == t.assignment.Namespace {
		meta.Namespace = t.assignment.Namespace
		return ""
	}
	return ", in the namespace " + meta.Namespace
}

func (t *T) workloadsIn(namespace string) workload.Client {
	return t.assignment.Workload.Client(t.dynamic, namespace)
}
