package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/kballard/go-shellquote"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/clusters"
	"github.com/rollcall/rollcall/internal/daemon"
	"github.com/rollcall/rollcall/internal/launch"
	"github.com/rollcall/rollcall/internal/objects"
	"github.com/rollcall/rollcall/internal/proc"
	"github.com/rollcall/rollcall/internal/profile"
	"github.com/rollcall/rollcall/internal/progress"
	"github.com/rollcall/rollcall/internal/scratch"
	"github.com/rollcall/rollcall/internal/tap"
	"github.com/rollcall/rollcall/internal/terminal"
	"github.com/rollcall/rollcall/internal/usage"
	"github.com/rollcall/rollcall/internal/workload"
	"github.com/rollcall/rollcall/results"
	"github.com/rollcall/rollcall/suites/internal/harness"
)

const (
	subjectLog = "subject"
	// collectorLimit allows for a garbage collector that looks for new kinds every 30 seconds.
	collectorLimit = 2 * time.Minute
)

// installSubject starts the tap, and creates what the subject needs.
func (r *run) installSubject(ctx context.Context, log io.Writer) (err error) {
	p := r.subject.Profile()
	site := launch.Site{Admin: r.config, Host: "127.0.0.1", Log: r.log(subjectLog), AfterCRDs: r.restartControlPlane}
	tapHost := site.Host
	if kind, is := r.cluster.(*clusters.Kind); is {
		address, err := kind.HostAddress()
		if err != nil && (p.Image != "" || p.Mentions(profile.Host)) {
			return err
		}
		if site.Host, site.Node = address, kind.ControlPlane(); p.Image != "" {
			tapHost = address
			if r.report.Subject.SHA256, err = kind.LoadImage(ctx, p.Image, launch.PodImage); err != nil {
				return err
			}
		}
	}
	if r.tap, err = tap.Start(r.config, tapHost, log); err != nil {
		return fmt.Errorf("starting the tap: %w", err)
	}
	r.undo = append(r.undo, r.saveClusterWide, r.tap.Close)
	dir, err := scratch.New(os.TempDir())
	if err != nil {
		return err
	}
	r.undo = append(r.undo, dir.Remove)
	site.Kubeconfig = filepath.Join(dir.Path, "subject.kubeconfig")
	if err := r.tap.Access().WriteKubeconfig(site.Kubeconfig); err != nil {
		return err
	}
	if r.copies.installation, err = launch.Install(ctx, p, site); err != nil {
		return err
	}
	r.copies.crashed = func(exit *proc.ExitError) { r.abort(subjectFault{exit}) }
	r.undo = append(r.undo, r.copies.installation.Close)
	r.later(r.copies.killAll)
	return nil
}

func (r *run) startSubject(ctx context.Context, log io.Writer) (err error) {
	step := progress.Begin(r.options.Progress, "Starting the subject, %s", strings.TrimSpace(r.report.Subject.Name+" "+r.report.Subject.Version))
	defer func() { step.End(err) }()
	if err := r.installSubject(ctx, log); err != nil {
		return err
	}
	if r.options.Attach {
		err = r.invite(step)
	} else {
		err = r.copies.start(ctx, launch.Copy{})
	}
	if err != nil {
		return err
	}
	if err := r.awaitAdmission(ctx, step); err != nil {
		return err
	}
	r.tap.Follow(r.mapping.Kind.GVR().GroupResource())
	if err := r.tryCanary(ctx, step); err != nil || r.mapping.Native() {
		return err
	}
	step.Detail("waiting for the garbage collector to know %v", r.mapping.Kind)
	return r.awaitCollector(ctx)
}

// invite tells the user how to start the subject by hand.
func (r *run) invite(step *progress.Step) error {
	command, err := r.copies.installation.Command(launch.Copy{})
	words := slices.Concat([]string{"env"}, command.Env, []string{cmp.Or(command.Path, "YOUR-CONTROLLER")}, command.Args)
	if command.Dir != "" {
		words = slices.Insert(words, 1, "-C", command.Dir)
	}
	step.Println(terminal.Plain("Start the controller now, under a debugger if you like. Its kubeconfig is in KUBECONFIG:\n  " + shellquote.Join(words...)))
	return err
}

// trial is a workload that fits no node.
func trial() *appsv1.DaemonSet { return objects.DaemonSet("rollcall-trial", "nowhere") }

// awaitAdmission waits until the API server would store a workload. A subject may bring its own CRD, and a webhook
// of its own that has to start first.
func (r *run) awaitAdmission(ctx context.Context, step *progress.Step) error {
	step.Detail("waiting for the API server to accept %v", r.mapping.Kind)
	limited, cancel := context.WithTimeout(ctx, harness.ResponseLimit)
	defer cancel()
	if r.options.Debug {
		limited = ctx
	}
	var refusal error
	_ = wait.PollUntilContextCancel(limited, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		refusal = r.admit(ctx)
		// A webhook may deny everything until it has started.
		return refusal == nil || misfit(refusal) && !strings.Contains(refusal.Error(), "admission webhook"), nil
	})
	switch {
	case refusal == nil || ctx.Err() != nil:
		r.admitted = true
		return context.Cause(ctx)
	case r.admitted: // The profile has been seen to be right.
	case meta.IsNoMatchError(refusal):
		return usage.Errorf("the profile's workload is not served (%w): list its CRD under manifests", refusal)
	case misfit(refusal):
		return usage.Errorf("the profile's workload doesn't fit %v; check its fields and base: %w", r.mapping.Kind, refusal)
	}
	return r.unresponsive("does not admit a workload", refusal.Error())
}

func misfit(err error) bool {
	return usage.Is(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || apierrors.IsForbidden(err)
}

func (r *run) admit(ctx context.Context) error {
	if m := &r.mapping; m.Kind.Resource == "" || m.Through != nil && m.Through.Resource == "" {
		mapper, err := launch.Mapper(r.config)
		if err != nil {
			return err
		}
		if err = m.Kind.Locate(mapper); err == nil && m.Through != nil {
			err = m.Through.Locate(mapper)
		}
		if err != nil {
			return err
		}
	}
	stored, err := r.mapping.Client(r.dynamic, metav1.NamespaceDefault).Create(ctx, trial(), metav1.DryRunAll)
	if err == nil && daemon.CurrentTemplate(stored) == "" {
		return usage.Errorf("the API server drops the labels at %s.metadata", r.mapping.Path(workload.Template))
	}
	return err
}

// awaitCollector keeps specs from blaming the subject for a garbage collector that doesn't know its kind yet.
func (r *run) awaitCollector(ctx context.Context) error {
	client := r.mapping.Client(r.dynamic, metav1.NamespaceDefault)
	created, err := client.Create(ctx, trial())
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
		return fmt.Errorf("trying the garbage collector on %v: %w", r.mapping.Kind, err)
	}
	return nil
}

func (r *run) tryCanary(ctx context.Context, step *progress.Step) error {
	if step.Detail("waiting for a canary DaemonSet to get a pod"); !r.options.Debug {
		step.Detail("waiting up to %v for a canary DaemonSet to get a pod", harness.ResponseLimit)
	}
	switch canary := r.work(ctx, harness.Canary(), &turn{}); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case canary.Outcome == results.Fail:
		return r.unresponsive("does not reconcile", canary.Evidence[0].Message)
	case canary.WrongInput:
		return usage.Errorf("the profile's workload is wrong: %s", canary.Reason)
	case canary.Outcome != results.Pass:
		return fmt.Errorf("the canary ended in error: %s", canary.Reason)
	default:
		r.reaction = canary.Reaction
		return nil
	}
}

func (r *run) unresponsive(how, evidence string) error {
	return subjectFault{&proc.ExitError{Name: "the subject", How: how + ": " + evidence, Tail: proc.Tail(r.log(subjectLog))}}
}

// recover undoes what a disruptive spec has left, however it ended. A subject that the spec has stuck starts afresh.
func (r *run) recover(ctx context.Context, stuck bool) error {
	if r.tap.Heal(); r.options.Attach || r.copies.asAtFirst() && !stuck {
		return nil
	}
	r.copies.killAll()
	if err := r.copies.start(ctx, launch.Copy{}); err != nil {
		return err
	}
	return r.awaitAdmission(ctx, progress.Silent())
}

// saveMetrics keeps what the subject says of itself. That it has nothing to say is no failure.
func (r *run) saveMetrics(ctx context.Context) {
	if r.subject.Profile().Metrics == "" {
		return
	}
	text, err := r.copies.installation.Metrics(ctx)
	if err == nil {
		err = os.WriteFile(filepath.Join(r.folder.Logs(), "subject-metrics.txt"), text, 0o644)
	}
	if err != nil {
		progress.Note(r.options.Progress, "the subject's metrics can't be saved: %v", err)
	}
}
