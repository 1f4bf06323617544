package testenv

import (
	"context"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/subject/launch"
	"github.com/rollcall/rollcall/internal/sys/progress"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

// UnschedulableDaemonSet returns a DaemonSet that fits no node, for trying the cluster out.
func UnschedulableDaemonSet() *appsv1.DaemonSet {
	return objects.DaemonSet("rollcall-trial", "nowhere")
}

// AwaitAdmission waits until the API server would store a workload. A subject may bring its own CRD, and a webhook
// of its own that has to start first.
func (e *Environment) AwaitAdmission(ctx context.Context, task *progress.Task) error {
	task.SetDetail("waiting for the API server to accept %v", e.Mapping.Kind)
	limited, cancel := context.WithTimeout(ctx, ResponseTimeout)
	defer cancel()
	if e.run.job.Debug {
		limited = ctx
	}
	var rejection error
	_ = wait.PollUntilContextCancel(limited, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		rejection = e.dryRunWorkload(ctx)
		// A webhook may deny everything until it has started.
		return rejection == nil || isInvalidWorkload(rejection) && !strings.Contains(rejection.Error(), "admission webhook"), nil
	})
	switch {
	case rejection == nil || ctx.Err() != nil:
		e.admitted.Store(true)
		if e.Tap != nil {
			e.Tap.SetWorkloadResource(e.Mapping.Kind.GVR().GroupResource())
		}
		return context.Cause(ctx)
	case e.admitted.Load(): // The profile has been seen to be right.
	case meta.IsNoMatchError(rejection):
		return usage.Errorf("the profile's workload is not served (%w): list its CRD under manifests", rejection)
	case isInvalidWorkload(rejection):
		return usage.Errorf("the profile's workload doesn't fit %v; check its fields and base: %w", e.Mapping.Kind, rejection)
	}
	return e.Unresponsive("does not admit a workload", rejection.Error())
}

func isInvalidWorkload(err error) bool { return usage.Is(err) || workload.IsRejected(err) }

func (e *Environment) dryRunWorkload(ctx context.Context) error {
	if err := e.discoverResources(); err != nil {
		return err
	}
	stored, err := e.Mapping.Client(e.Dynamic, metav1.NamespaceDefault).Create(ctx, UnschedulableDaemonSet(), metav1.DryRunAll)
	if err == nil && daemonset.CurrentTemplate(stored) == "" {
		return usage.Errorf("the API server drops the labels at %s.metadata", e.Mapping.Path(workload.Template))
	}
	return err
}

// discoverResources asks the API server for the resource names of the mapping's kinds, unless they are known.
func (e *Environment) discoverResources() error {
	m := &e.Mapping
	if m.Kind.Resource != "" && (m.Through == nil || m.Through.Resource != "") {
		return nil
	}
	mapper, err := launch.DiscoverRESTMapper(e.Config)
	if err != nil {
		return err
	}
	if err := m.Kind.ResolveResource(mapper); err != nil || m.Through == nil {
		return err
	}
	m.Through = new(*m.Through) // The profile's value is shared with other environments.
	return m.Through.ResolveResource(mapper)
}
