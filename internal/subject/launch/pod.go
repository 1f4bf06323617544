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

func (i *Installation) startPod(ctx context.Context, c Replica) (Instance, error) {
	pod := i.podFor(c)
	addPodSecrets(pod)
	showRaces(&pod.Spec.Containers[0])
	pod, err := i.client.CoreV1().Pods(i.pod.Namespace).Create(ctx, pod, metav1.CreateOptions{})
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

// showRaces sends the race detector's reports to the container's output. Of two variables of one name, the last counts.
func showRaces(container *corev1.Container) {
	given := ""
	if slices.ContainsFunc(container.Env, func(v corev1.EnvVar) bool { return v.Name == "GORACE" }) {
		given = "$(GORACE)"
	}
	container.Env = append(container.Env, corev1.EnvVar{Name: "GORACE", Value: raceOptions(given)})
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
	scanner := &raceScanner{found: &p.of.races}
	defer scanner.Close() //nolint:errcheck // It can't fail.
	out := io.Writer(scanner)
	if log, err := logfile.Open(p.of.site.Log); err == nil {
		defer log.Close() //nolint:errcheck // A log that can't be written doesn't end the run.
		out = io.MultiWriter(scanner, lossy{log})
	}
	for ctx.Err() == nil {
		_ = p.copyLog(ctx, options, out) // The stream breaks when the API server restarts, and is then taken up again.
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

// lossy drops what it can't write, so that a full disk hides no race.
type lossy struct{ to io.Writer }

func (l lossy) Write(p []byte) (int, error) {
	_, _ = l.to.Write(p)
	return len(p), nil
}

func (p *podInstance) copyLog(ctx context.Context, options *corev1.PodLogOptions, out io.Writer) error {
	stream, err := p.of.client.CoreV1().Pods(p.of.pod.Namespace).GetLogs(p.name, options).Stream(ctx)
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
	if p.of.client.CoreV1().Pods(p.of.pod.Namespace).Delete(ctx, p.name, *metav1.NewDeleteOptions(1)) == nil {
		select {
		case <-p.done:
		case <-ctx.Done():
		}
	}
	p.end()
	<-p.done
}
