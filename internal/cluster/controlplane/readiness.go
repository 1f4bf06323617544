package controlplane

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

const (
	readyTimeout = 2 * time.Minute
	probeName    = "rollcall-probe"
)

// Prober waits until the components of a control plane work. It shows on Task what it is waiting for.
type Prober struct {
	Client kubernetes.Interface
	Task   *progress.Task
	LogDir string
}

func logPath(dir, component string) string { return filepath.Join(dir, component+".log") }

// Await polls probe until it returns nil. On a timeout, the error has the probe's last error, and the last lines of the
// component's log if LogDir has one.
func (p Prober) Await(ctx context.Context, component string, probe func(context.Context) error) error {
	p.Task.SetDetail("waiting up to %v for %s", readyTimeout, component)
	var reason error
	err := wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, readyTimeout, true, func(ctx context.Context) (bool, error) {
		reason = probe(ctx)
		return reason == nil, nil
	})
	if err != nil {
		how := fmt.Sprintf("did not get ready within %v (%v)", readyTimeout, reason)
		return &proc.ExitError{Name: component, Reason: how, Tail: proc.Tail(logPath(p.LogDir, component))}
	}
	return nil
}

// AwaitAPIServer waits until the API server is ready and the default namespace exists.
func (p Prober) AwaitAPIServer(ctx context.Context) error {
	return p.Await(ctx, kubebin.APIServer, func(ctx context.Context) error {
		if err := p.Client.Discovery().RESTClient().Get().AbsPath("/readyz").MaxRetries(0).Do(ctx).Error(); err != nil {
			return err
		}
		_, err := p.Client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceDefault, metav1.GetOptions{})
		return err
	})
}

// AwaitControllers waits until the service account controller, the scheduler and the garbage collector have each acted
// once, unless config leaves them out. If one of them were still starting, a spec could blame the subject for the delay.
func (p Prober) AwaitControllers(ctx context.Context, config Config) error {
	accounts := p.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault)
	if config.NoControllerManager {
		_, err := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "default"}}, metav1.CreateOptions{})
		if err != nil && !apierrors.IsAlreadyExists(err) {
			return err
		}
	}
	err := p.Await(ctx, controllerManagerName, func(ctx context.Context) error {
		_, err := accounts.Get(ctx, "default", metav1.GetOptions{})
		return err
	})
	if err != nil {
		return err
	}
	pod, err := p.probeScheduler(ctx, config)
	if err != nil {
		return err
	}
	if config.NoControllerManager {
		return p.Client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{})
	}
	return p.probeGarbageCollector(ctx, pod)
}

// probeScheduler creates an unschedulable pod, and returns it once the scheduler, if there is one, has set a condition.
func (p Prober) probeScheduler(ctx context.Context, config Config) (*corev1.Pod, error) {
	pods := p.Client.CoreV1().Pods(metav1.NamespaceDefault)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: probeName}}
	pod.Spec.NodeSelector = map[string]string{probeName: "nowhere"}
	pod.Spec.Containers = []corev1.Container{{Name: "probe", Image: "none"}}
	if _, err := pods.Create(ctx, pod, metav1.CreateOptions{}); err != nil {
		return nil, fmt.Errorf("creating a pod to probe the scheduler: %w", err)
	}
	err := p.Await(ctx, kubebin.Scheduler, func(ctx context.Context) (err error) {
		pod, err = pods.Get(ctx, probeName, metav1.GetOptions{})
		if err != nil || len(pod.Status.Conditions) == 0 && !config.NoScheduler {
			return errors.Join(errors.New("it has not looked at a pending pod"), err)
		}
		return nil
	})
	return pod, err
}

// probeGarbageCollector gives a pod an owner that doesn't exist, and waits until the pod is gone.
func (p Prober) probeGarbageCollector(ctx context.Context, pod *corev1.Pod) error {
	pods := p.Client.CoreV1().Pods(pod.Namespace)
	pod.ResourceVersion = ""
	pod.OwnerReferences = []metav1.OwnerReference{{APIVersion: "v1", Kind: "ConfigMap", Name: probeName, UID: uuid.NewUUID()}}
	if _, err := pods.Update(ctx, pod, metav1.UpdateOptions{}); err != nil {
		return fmt.Errorf("giving a pod a missing owner to probe the garbage collector: %w", err)
	}
	return p.Await(ctx, controllerManagerName, func(ctx context.Context) error {
		if _, err := pods.Get(ctx, pod.Name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
			return errors.Join(errors.New("it has not collected a pod whose owner is missing"), err)
		}
		return nil
	})
}
