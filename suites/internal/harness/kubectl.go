package harness

import (
	"io"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/drain"
	"k8s.io/kubectl/pkg/polymorphichelpers"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// The methods in this file run kubectl's own code. A spec that calls them must require workload.Kubectl.

// KubectlRolloutStatus returns what kubectl rollout status prints for the cached DaemonSet, and whether the rollout is done.
func (d *DaemonSet) KubectlRolloutStatus() (output string, done bool) {
	d.t.mustRequire(workload.Kubectl)
	object, err := d.t.assignment.Workload.Encode(d.Object())
	d.t.must(err, "encoding a DaemonSet")
	output, done, err = new(polymorphichelpers.DaemonSetStatusViewer).Status(object, 0)
	d.t.must(err, "kubectl rollout status")
	return strings.TrimSpace(output), done
}

// KubectlRolloutHistory returns what kubectl rollout history prints for a revision, or for all revisions if it is 0.
func (d *DaemonSet) KubectlRolloutHistory(revision int64) string {
	d.t.mustRequire(workload.Kubectl)
	viewer, err := polymorphichelpers.HistoryViewerFor(d.t.assignment.Workload.Kind.GVK().GroupKind(), d.t.client)
	d.t.must(err, "kubectl rollout history")
	output, err := viewer.ViewHistory(d.t.assignment.Namespace, d.Name, revision)
	d.t.expectKubectlSuccess("kubectl rollout history", err)
	return output
}

// KubectlRolloutUndo runs kubectl rollout undo.
func (d *DaemonSet) KubectlRolloutUndo() {
	d.t.mustRequire(workload.Kubectl)
	d.t.Logf("runs kubectl rollout undo")
	rollbacker, err := polymorphichelpers.RollbackerFor(d.t.assignment.Workload.Kind.GVK().GroupKind(), d.t.client)
	d.t.must(err, "kubectl rollout undo")
	_, err = rollbacker.Rollback(d.Object(), nil, 0, cmdutil.DryRunNone)
	d.t.expectKubectlSuccess("kubectl rollout undo", err)
}

// KubectlRolloutRestart runs kubectl rollout restart.
func (d *DaemonSet) KubectlRolloutRestart() {
	d.t.mustRequire(workload.Kubectl)
	d.t.Logf("runs kubectl rollout restart")
	d.patch(func(ds *appsv1.DaemonSet) {
		_, err := polymorphichelpers.ObjectRestarterFn(ds)
		d.t.must(err, "kubectl rollout restart")
	})
}

// KubectlDrain runs kubectl drain --ignore-daemonsets --force on a node that is already cordoned.
func (t *T) KubectlDrain(node string) {
	t.mustRequire(workload.Kubectl)
	t.Logf("runs kubectl drain on %s", node)
	helper := &drain.Helper{
		Ctx: t.requestContext(), Client: t.client, IgnoreAllDaemonSets: true, Force: true, GracePeriodSeconds: -1,
		PodSelector: objects.PoolLabel + "=" + t.NodePool(), Out: io.Discard, ErrOut: io.Discard,
	}
	t.must(drain.RunNodeDrain(helper, node), "kubectl drain")
	t.mustSyncHistory(history.Pods)
}

// expectKubectlSuccess blames the subject if kubectl could not interpret its objects. It syncs the history first, so
// that an unreachable API server aborts the spec instead.
func (t *T) expectKubectlSuccess(command string, err error) {
	t.mustSyncHistory(history.DaemonSets)
	if err != nil {
		t.skipIfRejected(err)
		t.Failf("expected %s to work, but: %v", command, err)
	}
}
