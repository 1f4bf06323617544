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
	"k8s.io/apimachinery/pkg/util/wait"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/proc/meter"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

const podTimeout = 2 * time.Minute

// podInstance is a replica of the subject that runs as a pod.
type podInstance struct {
	pods          typedcorev1.PodInterface
	pod           *corev1.Pod
	container     string
	done          chan struct{}
	exit          *proc.ExitError
	stopFollowing context.CancelFunc
}

func (i *Installation) startPod(ctx context.Context, replica Replica) (Instance, error) {
	pod := i.podFor(replica)
	addPodSecrets(pod)
	setRaceOptions(&pod.Spec.Containers[0])
	pods := i.client.CoreV1().Pods(pod.Namespace)
	created, err := pods.Create(ctx, pod, metav1.CreateOptions{})
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return nil, usage.Errorf("the API server rejects the subject's pod: %w", err)
	} else if err != nil {
		return nil, fmt.Errorf("creating the subject's pod: %w", err)
	}
	p := &podInstance{pods: pods, pod: created, container: pod.Spec.Containers[0].Name, done: make(chan struct{})}
	state, err := p.awaitState(ctx, podTimeout, func(s corev1.ContainerState) bool { return s.Running != nil || s.Terminated != nil })
	if err != nil {
		return nil, fmt.Errorf("the subject's pod did not start (%v): %w", state.Waiting, err)
	}
	i.newestPod = created.Name
	ctx, p.stopFollowing = context.WithCancel(context.WithoutCancel(ctx))
	go func() {
		defer close(p.done)
		reason := p.followLog(ctx, i.options.Log, i.races)
		p.exit = &proc.ExitError{Name: "the subject", Reason: reason, Tail: proc.Tail(i.options.Log)}
	}()
	return p, nil
}

// setRaceOptions sends the race detector's reports to the container's output. The last variable of a name wins.
func setRaceOptions(container *corev1.Container) {
	given := ""
	if slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == "GORACE" }) {
		given = "$(GORACE)"
	}
	container.Env = append(container.Env, corev1.EnvVar{Name: "GORACE", Value: raceOptions(given)})
}

// awaitState waits for a state of the subject's container. A pod that is gone counts as terminated.
func (p *podInstance) awaitState(ctx context.Context, timeout time.Duration,
	reached func(corev1.ContainerState) bool) (state corev1.ContainerState, err error) {
	err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, timeout, true, func(ctx context.Context) (bool, error) {
		pod, err := p.pods.Get(ctx, p.pod.Name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Deleted"}}
			return true, nil
		}
		for _, status := range pod.Status.ContainerStatuses {
			if status.Name == p.container {
				state = status.State
			}
		}
		return reached(state), nil // Any other error is retried, since the API server may be restarting.
	})
	return state, err
}

// followLog copies the container's output to a log file until the container exits, and describes how it did.
func (p *podInstance) followLog(ctx context.Context, logPath string, races *raceReports) string {
	options := &corev1.PodLogOptions{Container: p.container, Follow: true}
	scanner := &raceScanner{found: races}
	defer scanner.Close() //nolint:errcheck // It can't fail.
	out := io.Writer(scanner)
	if log, err := logfile.Open(logPath); err == nil {
		defer log.Close() //nolint:errcheck // A log that can't be written doesn't end the run.
		out = io.MultiWriter(scanner, bestEffortWriter{log})
	}
	for ctx.Err() == nil {
		// Errors are ignored: the stream breaks when the API server restarts, and the next iteration resumes it.
		if stream, err := p.pods.GetLogs(p.pod.Name, options).Stream(ctx); err == nil {
			_, _ = io.Copy(out, stream)
			stream.Close()
		}
		options.SinceTime = new(metav1.Now())
		state, _ := p.awaitState(ctx, time.Second, func(s corev1.ContainerState) bool { return s.Terminated != nil })
		if exit := state.Terminated; exit != nil {
			return strings.TrimSpace(fmt.Sprintf("exited with status %d (%s) %s", exit.ExitCode, exit.Reason, exit.Message))
		}
	}
	return "was stopped"
}

// bestEffortWriter ignores write errors, so that a full disk hides no race.
type bestEffortWriter struct{ out io.Writer }

func (w bestEffortWriter) Write(p []byte) (int, error) {
	_, _ = w.out.Write(p)
	return len(p), nil
}

func (p *podInstance) Processes(table meter.Table) meter.Group { return table.Pod(string(p.pod.UID)) }

func (p *podInstance) Exit() *proc.ExitError {
	<-p.done
	return p.exit
}

// Stop deletes the pod with a grace period of one second, the shortest with which the pod object outlasts its containers.
func (p *podInstance) Stop() {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := p.pods.Delete(ctx, p.pod.Name, *metav1.NewDeleteOptions(1)); err == nil {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
	}
	p.stopFollowing()
	<-p.done
}
