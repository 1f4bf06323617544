package existing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/daemonset/objects"
)

// A run shows that it is alive by renewing a lease, since it may be on another machine than rollcall clean.
// That goes by whether the lease moves, not by its timestamp, so the two clocks needn't agree.
const (
	renewEvery   = time.Second
	silenceLimit = 8 * time.Second
	leaseName    = "rollcall-run"
)

// consentAnnotation, on a run's namespace, tells rollcall clean that the user has accepted foreign pods.
const consentAnnotation = "rollcall.test/allow-foreign-pods"

// Presence is a run's namespace and lease. Clean deletes the lease before anything else, and the run never creates it
// again, so a run that still holds it has had nothing removed by Clean.
type Presence struct {
	cluster *Cluster
	run     string
	consent Consent
	stop    context.CancelFunc
	leaving atomic.Bool
}

// Enter announces a run, and renews its lease until Leave, which must be called if the error is nil. lost is called
// if the lease is found to be gone.
func (c *Cluster) Enter(ctx context.Context, run string, consent Consent, lost func(error)) (*Presence, error) {
	life, stop := context.WithCancel(context.WithoutCancel(ctx))
	p := &Presence{cluster: c, run: run, consent: consent, stop: stop}
	labels := map[string]string{objects.FleetLabel: run}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: run, Labels: labels}}
	if consent.coversForeignPods() {
		metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, consentAnnotation, "true")
	}
	if _, err := c.client.CoreV1().Namespaces().Create(life, namespace, metav1.CreateOptions{}); err != nil {
		stop()
		return nil, fmt.Errorf("creating the run's namespace: %w", err)
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName, Labels: labels}}
	if _, err := c.client.CoordinationV1().Leases(run).Create(life, lease, metav1.CreateOptions{}); err != nil {
		return nil, errors.Join(fmt.Errorf("creating the run's lease: %w", err), p.Leave(nil))
	}
	go wait.UntilWithContext(life, func(ctx context.Context) {
		// Any other failure is left to the next renewal, and to Confirm.
		if err := p.renew(ctx); errors.Is(err, objects.ErrLost) && !p.leaving.Load() {
			lost(err)
		}
	}, renewEvery)
	return p, nil
}

func (p *Presence) renew(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
	_, err := p.cluster.client.CoordinationV1().Leases(p.run).Patch(ctx, leaseName, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the lease of %s is gone, %w: rollcall clean removes the objects of a run that has stood still for %v", p.run, objects.ErrLost, silenceLimit)
	}
	return err
}

// Confirm returns nil only if the run still has its lease and its namespace. What the run saw before the call was then
// none of Clean's doing.
func (p *Presence) Confirm(ctx context.Context) error {
	var failure error
	err := wait.PollUntilContextTimeout(ctx, renewEvery, reachLimit, true, func(ctx context.Context) (bool, error) {
		failure = p.renew(ctx)
		if failure == nil {
			failure = objects.ConfirmNamespace(ctx, p.cluster.client, p.run)
		}
		return failure == nil || errors.Is(failure, objects.ErrLost), nil
	})
	if err != nil {
		return fmt.Errorf("can't tell whether the run still has its objects: %w", errors.Join(failure, err))
	}
	return failure
}

// Leave removes all that carries the run's name. Others' pods that remain on its nodes are noted on out.
func (p *Presence) Leave(out io.Writer) error {
	p.leaving.Store(true)
	defer p.stop()
	if err := p.cluster.remove(context.Background(), p.run, p.consent, out); err != nil {
		return fmt.Errorf("%w; finish with rollcall clean and the same --cluster, --kubeconfig and --context", err)
	}
	return nil
}
