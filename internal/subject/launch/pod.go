package launch

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

const podTimeout = 2 * time.Minute

// podInstance is a subject that runs on a node.
type podInstance struct {
	installation  *Installation
	name          string
	uid           types.UID
	done          chan struct{}
	exit          *proc.ExitError
	stopFollowing context.CancelFunc
}

func (i *Installation) startPod(ctx context.Context, c Replica) (Instance, error) {
	pod := i.podFor(c)
	addPodSecrets(pod)
	setRaceOptions(&pod.Spec.Containers[0])
	pod, err := i.client.CoreV1().Pods(i.pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return nil, usage.Errorf("the API server refuses the subject's pod: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("creating the subject's pod: %w", err)
	}
	p := &podInstance{installation: i, name: pod.Name, uid: pod.UID, done: make(chan struct{})}
	state, err := p.awaitState(ctx, func(s corev1.ContainerState) bool { return s.Running != nil || s.Terminated != nil })
	if err != nil {
		return nil, fmt.Errorf("the subject's pod did not start (%v): %w", state.Waiting, err)
	}
	i.newestPod = pod.Name
	followCtx, end := context.WithCancel(context.WithoutCancel(ctx))
	p.stopFollowing = end
	go func() {
		defer close(p.done)
		how := p.followLog(followCtx)
		p.exit = &proc.ExitError{Name: "the subject", How: how, Tail: proc.Tail(i.options.Log)}
	}()
	return p, nil
}

// setRaceOptions sends the race detector's reports to the container's output. Of two variables of one name, the last counts.
func setRaceOptions(container *corev1.Container) {
	given := ""
	if slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == "GORACE" }) {
		given = "$(GORACE)"
	}
	container.Env = append(container.Env, corev1.EnvVar{Name: "GORACE", Value: raceOptions(given)})
}

// awaitState waits for a state of the subject's container. A pod that is gone counts as terminated.
func (p *podInstance) awaitState(ctx context.Context, reached func(corev1.ContainerState) bool) (state corev1.ContainerState, err error) {
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, podTimeout, true, func(ctx context.Context) (bool, error) {
		pod, err := p.installation.client.CoreV1().Pods(p.installation.pod.Namespace).Get(ctx, p.name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Deleted"}}
			return true, nil
		}
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == p.installation.pod.Spec.Containers[0].Name {
				state = status.State
			}
		}
		return reached(state), nil // Any other error may be the API server's restart.
	})
	return state, err
}

// followLog copies the container's output to the log until it ends, and says how it did.
func (p *podInstance) followLog(ctx context.Context) string {
	options := &corev1.PodLogOptions{Container: p.installation.pod.Spec.Containers[0].Name, Follow: true}
	scanner := &raceScanner{found: &p.installation.races}
	defer scanner.Close() //nolint:errcheck // It can't fail.
	out := io.Writer(scanner)
	if log, err := logfile.Open(p.installation.options.Log); err == nil {
		defer log.Close() //nolint:errcheck // A log that can't be written doesn't end the run.
		out = io.MultiWriter(scanner, bestEffortWriter{log})
	}
	for ctx.Err() == nil {
		_ = p.copyLog(ctx, options, out) // The stream breaks when the API server restarts, and is then taken up again.
		options.SinceTime = new(metav1.Now())
		shortCtx, cancel := context.WithTimeout(ctx, time.Second)
		state, _ := p.awaitState(shortCtx, func(s corev1.ContainerState) bool { return s.Terminated != nil })
		cancel()
		if ended := state.Terminated; ended != nil {
			return strings.TrimSpace(fmt.Sprintf("exited with status %d (%s) %s", ended.ExitCode, ended.Reason, ended.Message))
		}
	}
	return "was stopped"
}

// bestEffortWriter drops what it can't write, so that a full disk hides no race.
type bestEffortWriter struct{ to io.Writer }

func (l bestEffortWriter) Write(p []byte) (int, error) {
	_, _ = l.to.Write(p)
	return len(p), nil
}

func (p *podInstance) copyLog(ctx context.Context, options *corev1.PodLogOptions, out io.Writer) error {
	stream, err := p.installation.client.CoreV1().Pods(p.installation.pod.Namespace).GetLogs(p.name, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer stream.Close()
	_, err = io.Copy(out, stream)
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
	if p.installation.client.CoreV1().Pods(p.installation.pod.Namespace).Delete(ctx, p.name, *metav1.NewDeleteOptions(1)) == nil {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
	}
	p.stopFollowing()
	<-p.done
}
