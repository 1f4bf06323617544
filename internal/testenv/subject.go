package testenv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"

	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/sim/bulk"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/subject/profile"
	"github.com/rollcall/rollcall/internal/subject/tap"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// ResponseTimeout is how long the subject may take to give a plain DaemonSet a pod before it counts as dead.
const ResponseTimeout = 30 * time.Second

const subjectLog = "subject"

// Install starts the tap, and creates what the subject needs. afterCRDs may be nil. A later call replaces the
// subject, whose copies must have been killed.
func (s *Environment) Install(ctx context.Context, p *profile.Profile, afterCRDs func(context.Context) error) (err error) {
	if s.site.Admin == nil {
		if err := s.prepareSite(ctx, p); err != nil {
			return err
		}
	}
	s.site.AfterCRDs, s.Mapping, s.admitted = afterCRDs, p.Mapping, false
	if s.Replicas.Installation, err = launch.Install(ctx, p, s.site); err != nil {
		return err
	}
	s.Replicas.crashed = func(exit *proc.ExitError) { s.options.Abort(SubjectFault{exit}) }
	s.Defer(s.Replicas.Installation.Close)
	s.Defer(func() error { s.Replicas.KillAll(); return nil })
	s.installations = append(s.installations, s.Replicas.Installation)
	return s.widenScope(ctx, p)
}

func (s *Environment) prepareSite(ctx context.Context, p *profile.Profile) (err error) {
	s.site = launch.Site{Admin: s.Config, Kubeconfig: s.Kubeconfig, Host: "127.0.0.1", Log: s.LogFile(subjectLog)}
	tapHost := s.site.Host
	if s.Kind != nil {
		address, err := s.Kind.HostAddress()
		if err != nil && (p.Image != "" || p.Mentions(profile.Host)) {
			return err
		}
		s.site.Host, s.site.Node = address, s.Kind.ControlPlane()
		if p.Image != "" {
			tapHost = address
			if s.ImageID, err = s.Kind.LoadImage(ctx, p.Image, launch.PodImage); err != nil {
				return err
			}
		}
	}
	if s.options.Untapped {
		return nil
	}
	upstream := rest.CopyConfig(s.Config)
	if s.options.Build.Tuning == controlplane.Fast {
		upstream.NextProtos = []string{"http/1.1"}
	}
	if s.Tap, err = tap.Start(upstream, tapHost, s.log); err != nil {
		return fmt.Errorf("starting the tap: %w", err)
	}
	s.Defer(s.keepUnclaimedRequests)
	s.Defer(s.Tap.Close)
	dir, err := tempdir.New(os.TempDir())
	if err != nil {
		return err
	}
	s.Defer(dir.Remove)
	s.site.Kubeconfig = filepath.Join(dir.Path, "subject.kubeconfig")
	return s.Tap.Access().WriteKubeconfig(s.site.Kubeconfig)
}

// UnschedulableDaemonSet is a workload that fits no node.
func UnschedulableDaemonSet() *appsv1.DaemonSet {
	return objects.DaemonSet("rollcall-trial", "nowhere")
}

// AwaitAdmission waits until the API server would store a workload. A subject may bring its own CRD, and a webhook
// of its own that has to start first.
func (s *Environment) AwaitAdmission(ctx context.Context, step *progress.Step) error {
	step.Detail("waiting for the API server to accept %v", s.Mapping.Kind)
	limited, cancel := context.WithTimeout(ctx, ResponseTimeout)
	defer cancel()
	if s.options.Patient {
		limited = ctx
	}
	var refusal error
	_ = wait.PollUntilContextCancel(limited, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		refusal = s.admit(ctx)
		// A webhook may deny everything until it has started.
		return refusal == nil || misfit(refusal) && !strings.Contains(refusal.Error(), "admission webhook"), nil
	})
	switch {
	case refusal == nil || ctx.Err() != nil:
		s.admitted = true
		if s.Tap != nil {
			s.Tap.Follow(s.Mapping.Kind.GVR().GroupResource())
		}
		return context.Cause(ctx)
	case s.admitted: // The profile has been seen to be right.
	case meta.IsNoMatchError(refusal):
		return usage.Errorf("the profile's workload is not served (%w): list its CRD under manifests", refusal)
	case misfit(refusal):
		return usage.Errorf("the profile's workload doesn't fit %v; check its fields and base: %w", s.Mapping.Kind, refusal)
	}
	return s.Unresponsive("does not admit a workload", refusal.Error())
}

func misfit(err error) bool { return usage.Is(err) || workload.Refused(err) }

func (s *Environment) admit(ctx context.Context) error {
	if m := &s.Mapping; m.Kind.Resource == "" || m.Through != nil && m.Through.Resource == "" {
		mapper, err := launch.Mapper(s.Config)
		if err != nil {
			return err
		}
		err = m.Kind.Locate(mapper)
		if err == nil && m.Through != nil {
			m.Through = new(*m.Through) // The profile's is shared with other stages.
			err = m.Through.Locate(mapper)
		}
		if err != nil {
			return err
		}
	}
	stored, err := s.Mapping.Client(s.Dynamic, metav1.NamespaceDefault).Create(ctx, UnschedulableDaemonSet(), metav1.DryRunAll)
	if err == nil && daemonset.CurrentTemplate(stored) == "" {
		return usage.Errorf("the API server drops the labels at %s.metadata", s.Mapping.Path(workload.Template))
	}
	return err
}

// Unresponsive is the verdict on a subject that runs, and doesn't work.
func (s *Environment) Unresponsive(how, evidence string) error {
	return SubjectFault{&proc.ExitError{Name: "the subject", How: how + ": " + evidence, Tail: proc.Tail(s.LogFile(subjectLog))}}
}

// Site is the stage for a rig, once a workload has been admitted.
func (s *Environment) Site() *bulk.Site {
	return &bulk.Site{Name: s.Name, Client: s.Client, Dynamic: s.Dynamic, Mapping: s.Mapping, Guest: s.plan.Guest != nil}
}

// ExplainShortfall is a verdict against the subject, unless it is the cluster that has left the rig's DaemonSets unfinished.
func (s *Environment) ExplainShortfall(how string, r *bulk.Driver) error {
	why, subjects := r.Shortfall()
	if !subjects {
		return fmt.Errorf("the cluster failed: %s", why)
	}
	if err := s.obstruction(r); err != nil {
		return fmt.Errorf("%s, since %w", why, err)
	}
	return s.Unresponsive(how, why)
}
