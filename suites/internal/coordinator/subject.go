package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/terminal"
	"github.com/rollcall/rollcall/internal/sys/usage"
	"github.com/rollcall/rollcall/internal/testenv"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

// collectorLimit allows for a garbage collector that looks for new kinds every 30 seconds.
const collectorLimit = 2 * time.Minute

func (r *run) startSubject(ctx context.Context) (err error) {
	step := progress.Begin(r.progress, "Starting the subject, %s", strings.TrimSpace(r.report.Subject.Name+" "+r.report.Subject.Version))
	defer func() { step.End(err) }()
	if err := r.Install(ctx, r.plan.Subject.Profile(), r.restartControlPlane); err != nil {
		return err
	}
	if r.ImageID != "" {
		r.report.Subject.SHA256 = r.ImageID
	}
	if r.options.Attach {
		err = r.invite(step)
	} else {
		err = r.Replicas.Start(ctx, launch.Replica{})
	}
	if err != nil {
		return err
	}
	if err := r.AwaitAdmission(ctx, step); err != nil {
		return err
	}
	if err := r.tryCanary(ctx, step); err != nil || r.Mapping.Native() {
		return err
	}
	step.Detail("waiting for the garbage collector to know %v", r.Mapping.Kind)
	return r.awaitCollector(ctx)
}

// invite tells the user how to start the subject by hand.
func (r *run) invite(step *progress.Step) error {
	command, err := r.Replicas.Installation.Command(launch.Replica{})
	words := slices.Concat([]string{"env"}, command.Env, []string{cmp.Or(command.Path, "YOUR-CONTROLLER")}, command.Args)
	if command.Dir != "" {
		words = slices.Insert(words, 1, "-C", command.Dir)
	}
	step.Println(terminal.Plain("Start the controller now, under a debugger if you like. Its kubeconfig is in KUBECONFIG:\n  " + shellquote.Join(words...)))
	return err
}

// awaitCollector keeps specs from blaming the subject for a garbage collector that doesn't know its kind yet.
func (r *run) awaitCollector(ctx context.Context) error {
	namespace := objects.Namespace(r.Name+"-trial", r.Name)
	if _, err := r.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating a namespace: %w", err)
	}
	client := r.Mapping.Client(r.Dynamic, namespace.Name)
	created, err := client.Create(ctx, testenv.UnschedulableDaemonSet())
	if err == nil {
		err = client.Raw().Delete(ctx, created.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	}
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, collectorLimit, true, func(ctx context.Context) (bool, error) {
			object, err := client.Raw().Get(ctx, created.Name, metav1.GetOptions{})
			return apierrors.IsNotFound(err) || err == nil && !slices.Contains(object.GetFinalizers(), metav1.FinalizerDeleteDependents), nil
		})
	}
	if err != nil {
		return fmt.Errorf("trying the garbage collector on %v: %w", r.Mapping.Kind, err)
	}
	return nil
}

func (r *run) tryCanary(ctx context.Context, step *progress.Step) error {
	step.Detail("waiting for a canary DaemonSet to get a pod")
	if !r.options.Debug {
		step.Detail("waiting up to %v for a canary DaemonSet to get a pod", harness.ResponseLimit)
	}
	switch canary := r.work(ctx, harness.Canary(), &turn{}, script{}); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case canary.Outcome == results.Fail:
		return r.Unresponsive("does not reconcile", canary.Evidence[0].Message)
	case canary.Outcome == results.Skipped:
		return fmt.Errorf("no spec can run here: %s", canary.Reason)
	case canary.WrongInput:
		return usage.Errorf("the profile's workload is wrong: %s", canary.Reason)
	case canary.Outcome != results.Pass:
		return fmt.Errorf("the canary ended in error: %s", canary.Reason)
	default:
		r.reaction = canary.Reaction
		return nil
	}
}

// recover undoes what a disruptive spec has left, however it ended. A subject that the spec has stuck starts afresh.
func (r *run) recover(ctx context.Context, stuck bool) error {
	r.Tap.Heal()
	if r.options.Attach || r.Replicas.Reset() && !stuck {
		return nil
	}
	r.Replicas.KillAll()
	if err := r.Replicas.Start(ctx, launch.Replica{}); err != nil {
		return err
	}
	return r.AwaitAdmission(ctx, progress.Silent())
}

// saveMetrics keeps what the subject says of itself. That it has nothing to say is no failure.
func (r *run) saveMetrics(ctx context.Context) {
	if r.plan.Subject.Profile().Metrics == "" {
		return
	}
	text, err := r.Replicas.Installation.Metrics(ctx)
	if err == nil {
		err = logfile.Save(filepath.Join(r.folder.Logs(), "subject-metrics.txt"), text)
	}
	if err != nil {
		progress.Note(r.options.Progress, "the subject's metrics can't be saved: %v", err)
	}
}
