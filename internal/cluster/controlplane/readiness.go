package controlplane

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane/internal/etcd"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

const (
	readyLimit = 2 * time.Minute
	probeName  = "rollcall-probe"
)

// Probe returns nil once a component works, and the reason until then.
type Probe func(context.Context) error

func (p *Plane) await(ctx context.Context, step *progress.Step, component string, ready Probe) error {
	return Await(ctx, step, component, p.logOf(component), ready)
}

// Await names the component and its last log lines if it doesn't get ready.
func Await(ctx context.Context, step *progress.Step, component, log string, ready Probe) error {
	step.Detail("waiting up to %v for %s", readyLimit, component)
	var reason error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, readyLimit, true, func(ctx context.Context) (bool, error) {
		reason = ready(ctx)
		return reason == nil, nil
	})
	if err != nil {
		return &proc.ExitError{Name: component, How: fmt.Sprintf("did not get ready within %v (%v)", readyLimit, reason), Tail: proc.Tail(log)}
	}
	return nil
}

func (p *Plane) etcdListens(context.Context) error {
	_, err := os.Stat(p.path(etcd.Socket))
	return err
}

// APIServerIsReady waits for the default namespace too.
func APIServerIsReady(client kubernetes.Interface) Probe {
	return func(ctx context.Context) error {
		if err := client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		_, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	}
}

// ProveControllers gives the service account controller, the scheduler and the garbage collector a job each, if the
// build has them. If one of them were still starting, a spec could blame the subject for its silence.
func ProveControllers(ctx context.Context, step *progress.Step, client kubernetes.Interface, build Build, logOf func(component string) string) error {
	accounts, pods := client.CoreV1().ServiceAccounts(metav1.NamespaceDefault), client.CoreV1().Pods(metav1.NamespaceDefault)
	if build.NoSupport {
		_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	err := Await(ctx, step, supportName, logOf(supportName), func(ctx context.Context) error {
		_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	if err != nil {
		return err
	}

	pod, err := pods.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: probeName},
		Spec:       corev1.PodSpec{NodeSelector: map[string]string{probeName: "nowhere"}, Containers: []corev1.Container{{Name: "probe", Image: "none"}}},
	}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("creating a pod to try the scheduler: %w", err)
	}
	err = Await(ctx, step, kubebin.Scheduler, logOf(kubebin.Scheduler), func(ctx context.Context) error {
		got, err := pods.Get(ctx, probeName, metav1.GetOptions{})
		if err != nil || len(got.Status.Conditions) == 0 && !build.NoScheduler {
			return errors.Join(errors.New("it has not looked at a pending pod"), err)
		}
		pod = got
		return nil
	})
	if err != nil {
		return err
	}
	if build.NoSupport {
		return pods.Delete(ctx, probeName, metav1.DeleteOptions{})
	}

	pod.ResourceVersion = ""
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: probeName, UID: uuid.NewUUID()}}
	if _, err := pods.Update(ctx, pod, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("giving a pod a missing owner to try the garbage collector: %w", err)
	}
	return Await(ctx, step, supportName, logOf(supportName), func(ctx context.Context) error {
		if _, err := pods.Get(ctx, probeName, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it has not collected a pod whose owner is missing"), err)
		}
		return nil
	})
}
