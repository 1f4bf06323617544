package coordinator

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"sync"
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

// collectorTimeout allows for a garbage collector that looks for new kinds every 30 seconds.
const collectorTimeout = 2 * time.Minute

func (b *testbed) startSubject(ctx context.Context, out io.Writer) (err error) {
	p := b.target.Subject.Profile()
	task := progress.Begin(out, "Starting the subject, %s", strings.TrimSpace(p.Name+" "+p.Version))
	defer func() { task.End(err) }()
	if err := b.Install(ctx, p, b.restartControlPlane); err != nil {
		return err
	}
	b.Tap.TrackDelivery()
	if b.isMain {
		b.reserveNamespaces()
	}
	began := time.Now()
	if b.options.Attach {
		err = b.printStartCommand(task)
	} else {
		err = b.Replicas.Start(ctx, launch.Replica{})
	}
	if err != nil {
		return err
	}
	err = b.awaitFirstPod(ctx, task)
	b.startUp = time.Since(began)
	if err != nil || b.Mapping.Native() {
		return err
	}
	task.SetDetail("waiting for the garbage collector to know %v", b.Mapping.Kind)
	return b.awaitGarbageCollector(ctx)
}

// awaitFirstPod waits until a subject that has just been started reconciles, and says meanwhile what keeps it from that.
func (b *testbed) awaitFirstPod(ctx context.Context, task *progress.Task) error {
	if err := b.AwaitAdmission(ctx, task); err != nil {
		return err
	}
	var diagnosing sync.WaitGroup
	defer diagnosing.Wait()
	starting, started := context.WithCancel(ctx)
	defer started()
	diagnosing.Go(func() {
		if b.options.Attach { // Until it connects, the user may not have started it.
			b.Tap.AwaitConnections(starting, 1)
		}
		b.DiagnoseStart(starting, task.Println)
	})
	return b.runCanary(ctx, task)
}

// printStartCommand tells the user how to start the subject by hand.
func (b *testbed) printStartCommand(task *progress.Task) error {
	command, err := b.Replicas.Installation.Command(launch.Replica{})
	words := slices.Concat([]string{"env"}, command.Env, []string{cmp.Or(command.Path, "YOUR-CONTROLLER")}, command.Args)
	if command.Dir != "" {
		words = slices.Insert(words, 1, "-C", command.Dir)
	}
	task.Println(terminal.Sanitize("Start the controller now, under a debugger if you like. Its kubeconfig is in KUBECONFIG:\n  " + shellquote.Join(words...)))
	return err
}

// awaitGarbageCollector waits until the garbage collector knows the subject's kind, so that no spec blames the subject for it.
func (b *testbed) awaitGarbageCollector(ctx context.Context) error {
	namespace := objects.Namespace(b.Name+"-trial", b.Name)
	if _, err := b.Client.CoreV1().Namespaces().Create(ctx, namespace, metav1.CreateOptions{}); err != nil {
		return fmt.Errorf("creating a namespace: %w", err)
	}
	client := b.Mapping.Client(b.Dynamic, namespace.Name)
	created, err := client.Create(ctx, testenv.UnschedulableDaemonSet())
	if err == nil {
		err = client.Raw().Delete(ctx, created.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
	}
	if err == nil {
		err = wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, collectorTimeout, true, func(ctx context.Context) (bool, error) {
			object, err := client.Raw().Get(ctx, created.Name, metav1.GetOptions{})
			return apierrors.IsNotFound(err) || err == nil && !slices.Contains(object.GetFinalizers(), metav1.FinalizerDeleteDependents), nil
		})
	}
	if err != nil {
		return fmt.Errorf("trying the garbage collector on %v: %w", b.Mapping.Kind, err)
	}
	return nil
}

// runCanary proves that the subject reconciles at all, and measures its reaction time.
func (b *testbed) runCanary(ctx context.Context, task *progress.Task) error {
	task.SetDetail("waiting for a canary DaemonSet to get a pod")
	if !b.options.Debug {
		task.SetDetail("waiting up to %v for a canary DaemonSet to get a pod", harness.ResponseTimeout)
	}
	canary := b.runOnMainCopy(ctx, job{spec: harness.Canary(), slot: &slot{}})
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case canary.Outcome == results.Fail:
		return b.Unresponsive("does not reconcile", canary.Evidence[0].Message)
	case canary.Outcome == results.Skipped:
		return fmt.Errorf("no spec can run here: %s", canary.Reason)
	case canary.InvalidProfile:
		return usage.Errorf("the profile's workload is wrong: %s", canary.Reason)
	case canary.Outcome != results.Pass:
		return fmt.Errorf("the canary ended in error: %s", canary.Reason)
	}
	b.reaction = canary.ReactionTime
	return nil
}

// undoDisruption undoes what a disruptive spec has left, however it ended. If the subject may be stuck, it is restarted.
func (b *testbed) undoDisruption(ctx context.Context, mayBeStuck bool) error {
	b.Tap.ResumeAll()
	if b.options.Attach {
		return nil
	}
	b.Replicas.Reset()
	if b.Replicas.Single() && !mayBeStuck {
		return nil
	}
	return b.RestartSubject(ctx)
}

// saveMetrics saves the subject's own metrics beside the logs. Failing to get them is only worth a note.
func (b *testbed) saveMetrics(ctx context.Context) {
	if b.target.Subject.Profile().Metrics == "" {
		return
	}
	text, err := b.Replicas.Installation.ScrapeMetrics(ctx)
	if err == nil {
		err = logfile.Save(filepath.Join(b.run.Folder.Logs(), "subject-metrics.txt"), text)
	}
	if err != nil {
		progress.Note(b.options.Progress, "the subject's metrics can't be saved: %v", err)
	}
}
