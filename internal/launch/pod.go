package launch

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/meter"
	"github.com/rollcall/rollcall/internal/proc"
	"github.com/rollcall/rollcall/internal/usage"
)

const podLimit = 2 * time.Minute

// podInstance is a subject that runs on a node.
type podInstance struct {
	of   *Installation
	name string
	uid  types.UID
	done chan struct{}
	exit *proc.ExitError
	end  context.CancelFunc
}

func (i *Installation) startPod(ctx context.Context, c Copy) (Instance, error) {
	pod, err := i.client.CoreV1().Pods(i.pod.Namespace).Create(ctx, i.podFor(c), metav1.CreateOptions{})
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return nil, usage.Errorf("the API server refuses the subject's pod: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("creating the subject's pod: %w", err)
	}
	p := &podInstance{of: i, name: pod.Name, uid: pod.UID, done: make(chan struct{})}
	state, err := p.await(ctx, func(s corev1.ContainerState) bool { return s.Running != nil || s.Terminated != nil })
	if err != nil {
		return nil, fmt.Errorf("the subject's pod did not start (%v): %w", state.Waiting, err)
	}
	i.newestPod = pod.Name
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	p.end = end
	go func() {
		defer close(p.done)
		how := p.follow(life)
		p.exit = &proc.ExitError{Name: "the subject", How: how, Tail: proc.Tail(i.site.Log)}
	}()
	return p, nil
}

// await waits for a state of the subject's container. A pod that is gone counts as terminated.
func (p *podInstance) await(ctx context.Context, reached func(corev1.ContainerState) bool) (state corev1.ContainerState, err error) {
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, podLimit, true, func(ctx context.Context) (bool, error) {
		pod, err := p.of.client.CoreV1().Pods(p.of.pod.Namespace).Get(ctx, p.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Deleted"}}
			return true, nil
		}
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == p.of.pod.Spec.Containers[0].Name {
				state = status.State
			}
		}
		return reached(state), nil // Any other error may be the API server's restart.
	})
	return state, err
}

// follow copies the container's output to the log until it ends, and says how it did.
func (p *podInstance) follow(ctx context.Context) string {
	options := &corev1.PodLogOptions{Container: p.of.pod.Spec.Containers[0].Name, Follow: true}
	for ctx.Err() == nil {
		_ = p.copyLog(ctx, options) // The stream breaks when the API server restarts, and is then taken up again.
		options.SinceTime = new(metav1.Now())
		brief, cancel := context.WithTimeout(ctx, time.Second)
		state, _ := p.await(brief, func(s corev1.ContainerState) bool { return s.Terminated != nil })
		cancel()
		if ended := state.Terminated; ended != nil {
			return strings.TrimSpace(fmt.Sprintf("exited with status %d (%s) %s", ended.ExitCode, ended.Reason, ended.Message))
		}
	}
	return "was stopped"
}

func (p *podInstance) copyLog(ctx context.Context, options *corev1.PodLogOptions) error {
	log, err := os.OpenFile(p.of.site.Log, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	stream, err := p.of.client.CoreV1().Pods(p.of.pod.Namespace).GetLogs(p.name, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = io.Copy(log, stream)
	return err
}

func (p *podInstance) In(table meter.Table) meter.Group { return table.Pod(string(p.uid)) }

func (p *podInstance) Exit() *proc.ExitError {
	<-p.done
	return p.exit
}

// Stop gives the least grace with which the pod's object still outlasts its containers.
func (p *podInstance) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if p.of.client.CoreV1().Pods(p.of.pod.Namespace).Delete(ctx, p.name, *metav1.NewDeleteOptions(1)) == nil {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
	}
	p.end()
	<-p.done
}
