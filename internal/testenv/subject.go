package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/results"
)

// ResponseTimeout is how long the subject may take to give a plain DaemonSet a pod before it counts as dead.
const ResponseTimeout = 30 * time.Second

const subjectLog = "subject"

// Install starts the tap, and creates what the subject needs. afterCRDs, if not nil, is called once the subject's CRDs
// are established. A later call replaces the subject, whose replicas must have been killed.
func (e *Environment) Install(ctx context.Context, p *profile.Profile, afterCRDs func(context.Context) error) (err error) {
	if e.site.AdminConfig == nil {
		if err := e.connectSubject(ctx, p); err != nil {
			return err
		}
	}
	e.site.AfterCRDs = afterCRDs
	e.Mapping, e.workloadName = p.Mapping, p.Mapping.Kind.String()
	e.admitted.Store(false)
	if e.Replicas.Installation, err = launch.Install(ctx, p, e.site); err != nil {
		return err
	}
	e.Replicas.crashed = func(exit *proc.ExitError) {
		explained := *exit
		explained.Reason = e.MainCopy().withDiagnosis(exit.Reason)
		e.Attempt.Abort(SubjectFault{&explained})
	}
	e.Defer(e.Replicas.Installation.Close)
	e.Defer(func() error {
		e.Replicas.KillAll()
		return nil
	})
	e.installations = append(e.installations, e.Replicas.Installation)
	if err := e.limitRights(ctx, p); err != nil {
		return err
	}
	return e.widenScope(ctx, p)
}

// connectSubject works out where the subject runs and how it reaches the API server.
func (e *Environment) connectSubject(ctx context.Context, p *profile.Profile) error {
	host, err := e.Cluster.HostAddress()
	if err != nil && (p.Image != "" || p.UsesVariable(profile.HostIP)) {
		return err
	}
	e.site = launch.InstallOptions{AdminConfig: e.Config, Kubeconfig: e.Cluster.Kubeconfig(), HostIP: host, Log: e.LogFile(subjectLog)}
	if e.target.counters != nil {
		e.site.CoverDir = e.target.counters.Path
		e.target.started.Store(true)
	}
	tapHost := "127.0.0.1"
	if p.Image != "" {
		image, err := e.Cluster.LoadImage(ctx, p.Image, launch.PodImage)
		if err != nil {
			return err
		}
		tapHost = host
		e.site.Node = image.Node
		e.run.change(func(report *results.Report) { report.Subject.SHA256 = image.ID })
	}
	if e.options.Untapped {
		return nil
	}
	return e.startTap(tapHost)
}

// startTap starts the tap, and gives the subject a kubeconfig that points to it.
func (e *Environment) startTap(host string) (err error) {
	upstream := rest.CopyConfig(e.Config)
	if e.Can.Configurable && e.options.Build.Tuning != controlplane.Stock {
		upstream.NextProtos = []string{"http/1.1"}
	}
	if e.Tap, err = tap.Start(upstream, host, e.log); err != nil {
		return fmt.Errorf("starting the tap: %w", err)
	}
	e.Defer(func() error { return e.keepUnclaimedRequests(e.Tap) })
	e.Defer(e.Tap.Close)
	dir, err := tempdir.New(os.TempDir())
	if err != nil {
		return err
	}
	e.Defer(dir.Remove)
	e.site.Kubeconfig = filepath.Join(dir.Path, "subject.kubeconfig")
	return e.Tap.Access().WriteKubeconfig(e.site.Kubeconfig)
}

// RestartSubject kills every replica of the subject, starts one, and waits until the API server admits a workload.
func (e *Environment) RestartSubject(ctx context.Context) error {
	e.Replicas.KillAll()
	if err := e.Replicas.Start(ctx, launch.Replica{}); err != nil {
		return err
	}
	return e.AwaitAdmission(ctx, progress.Silent())
}

// Unresponsive is Copy.Unresponsive for the main copy.
func (e *Environment) Unresponsive(symptom, evidence string) error {
	return e.MainCopy().Unresponsive(symptom, evidence)
}

func (e *Environment) reportDataRaces(report *results.Report) {
	for _, installation := range e.installations {
		for _, race := range installation.RaceReports() {
			message := "the race detector has reported a data race in the subject\n" + race
			report.AddEvidence(results.Evidence{Invariant: results.NoDataRace, Message: message})
		}
	}
}
