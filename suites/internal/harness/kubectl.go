package harness

import (
	"io"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	cmdutil "k8s.io/kubectl/pkg/cmd/util"
	"k8s.io/kubectl/pkg/drain"
	"k8s.io/kubectl/pkg/polymorphichelpers"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/daemonset/workload"
	"github.com/rollcall/rollcall/internal/oracle/history"
)

// Kubectl is kubectl's rollout commands, by its own code.
type Kubectl struct{ *DaemonSet }

// Kubectl is for a spec that requires that capability.
func (d *DaemonSet) Kubectl() Kubectl {
	d.t.uses(workload.Kubectl)
	return Kubectl{d}
}

func (k Kubectl) kind() schema.GroupKind { return k.t.job.Workload.Kind.GVK().GroupKind() }

// RolloutStatus is what kubectl rollout status makes of the DaemonSet as last seen.
func (k Kubectl) RolloutStatus() (says string, done bool) {
	object, err := k.t.job.Workload.Encode(k.Object())
	k.t.must(err, "encoding a DaemonSet")
	says, done, err = new(polymorphichelpers.DaemonSetStatusViewer).Status(object, 0)
	k.t.must(err, "kubectl rollout status")
	return strings.TrimSpace(says), done
}

// History is the output of kubectl rollout history, for all revisions if the number is 0.
func (k Kubectl) History(revision int64) string {
	viewer, err := polymorphichelpers.HistoryViewerFor(k.kind(), k.t.client)
	k.t.must(err, "kubectl rollout history")
	text, err := viewer.ViewHistory(k.t.job.Namespace, k.Name, revision)
	k.worked("kubectl rollout history", err)
	return text
}

// worked blames the subject for what kubectl can't make sense of, and not for a request that failed.
func (k Kubectl) worked(command string, err error) {
	k.t.must(k.t.flush(k.t.ctx, history.DaemonSets), "completing the history")
	if err != nil {
		k.t.skipIfRefused(err)
		k.t.Failf("expected %s to work, but: %v", command, err)
	}
}

// Undo is kubectl rollout undo.
func (k Kubectl) Undo() {
	k.t.narrate("runs kubectl rollout undo")
	rollbacker, err := polymorphichelpers.RollbackerFor(k.kind(), k.t.client)
	k.t.must(err, "kubectl rollout undo")
	_, err = rollbacker.Rollback(k.Object(), nil, 0, cmdutil.DryRunNone)
	k.worked("kubectl rollout undo", err)
}

// Restart is kubectl rollout restart.
func (k Kubectl) Restart() {
	k.t.narrate("runs kubectl rollout restart")
	k.patch(func(ds *appsv1.DaemonSet) {
		_, err := polymorphichelpers.ObjectRestarterFn(ds)
		k.t.must(err, "kubectl rollout restart")
	})
}

// Drain is kubectl drain --ignore-daemonsets --force, on a node that is cordoned already.
func (t *T) Drain(node string) {
	t.uses(workload.Kubectl)
	t.narrate("runs kubectl drain on %s", node)
	ctx, cancel := t.request()
	defer cancel()
	helper := &drain.Helper{
		Ctx: ctx, Client: t.client, IgnoreAllDaemonSets: true, Force: true, GracePeriodSeconds: -1,
		PodSelector: objects.PoolLabel + "=" + t.job.Namespace, Out: io.Discard, ErrOut: io.Discard,
	}
	t.must(drain.RunNodeDrain(helper, node), "kubectl drain")
	t.must(t.flush(t.ctx, history.Pods), "completing the history")
}

// Pool is the value of the label that puts a node into the spec's pool.
func (t *T) Pool() string { return t.job.Namespace }
