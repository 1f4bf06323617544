package harness

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// uses ends a spec in error that relies on a capability without declaring it. It would fail a subject that never
// promised that.
func (t *T) uses(c workload.Capability) {
	if !slices.Contains(t.spec.Requires, c) {
		t.Errorf("the spec must declare that it requires %s", c)
	}
}

func (t *T) usesWhatItSets(ds *appsv1.DaemonSet) {
	rolling := ds.Spec.UpdateStrategy.RollingUpdate
	switch {
	case ds.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType:
		t.uses(workload.OnDelete)
	case daemonset.Surges(ds):
		t.uses(workload.Surge)
	case rolling != nil && rolling.MaxUnavailable != nil && rolling.MaxUnavailable.String() != "1":
		t.uses(workload.Budget)
	}
	if ds.Spec.MinReadySeconds > 0 {
		t.uses(workload.MinReady)
	}
}

// accepted fails the spec if the subject's own schema or webhook refuses what apps/v1 allows, or is down.
func (t *T) accepted(err error) {
	t.skipIfRefused(err)
	if !t.job.Guest && apierrors.IsInternalError(err) && strings.Contains(err.Error(), "failed calling webhook") {
		t.result.Unresponsive = true
		t.Failf("the subject's webhook doesn't answer: %v", err)
	}
	if !t.job.Workload.Native() && workload.Refused(err) {
		t.Failf("expected the workload to be accepted, as it is in apps/v1, but: %v", err)
	}
}
