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

// A run shows that it is alive by renewing a lease, since rollcall clean may run on another machine. Clean watches for
// updates of the lease and ignores its timestamp, so the two clocks needn't agree.
const (
	renewInterval = time.Second
	leaseTimeout  = 8 * time.Second
	leaseName     = "rollcall-run"
)

// consentAnnotation, on a run's namespace, tells rollcall clean that the user has accepted foreign pods.
const consentAnnotation = "rollcall.test/allow-foreign-pods"

// Registration is a run's namespace and lease on the cluster. Clean deletes the lease before anything else, and the run
// never creates it again, so a run that still holds it has had nothing removed by Clean.
type Registration struct {
	cluster       *Cluster
	run           string
	consent       Consent
	stop          context.CancelFunc
	unregistering atomic.Bool
}

// Register creates a run's namespace and lease, and renews the lease in the background. It calls onLost if the lease is
// found to be gone. Unless it returns an error, the caller must call Unregister.
func (c *Cluster) Register(ctx context.Context, run string, consent Consent, onLost func(error)) (*Registration, error) {
	lifetime, stop := context.WithCancel(context.WithoutCancel(ctx))
	r := &Registration{cluster: c, run: run, consent: consent, stop: stop}
	labels := map[string]string{objects.FleetLabel: run}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: run, Labels: labels}}
	if consent.allowsForeignPods() {
		metav1.SetMetaDataAnnotation(&namespace.ObjectMeta, consentAnnotation, "true")
	}
	if _, err := c.client.CoreV1().Namespaces().Create(lifetime, namespace, metav1.CreateOptions{}); err != nil {
		stop()
		return nil, fmt.Errorf("creating the run's namespace: %w", err)
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: leaseName, Labels: labels}}
	if _, err := c.client.CoordinationV1().Leases(run).Create(lifetime, lease, metav1.CreateOptions{}); err != nil {
		return nil, errors.Join(fmt.Errorf("creating the run's lease: %w", err), r.Unregister(nil))
	}
	go wait.UntilWithContext(lifetime, func(ctx context.Context) {
		// Any other failure is left to the next renewal, and to Confirm.
		err := r.renew(ctx)
		if errors.Is(err, objects.ErrLost) && !r.unregistering.Load() {
			onLost(err)
		}
	}, renewInterval)
	return r, nil
}

func (r *Registration) renew(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"spec":{"renewTime":%q}}`, time.Now().UTC().Format(metav1.RFC3339Micro))
	_, err := r.cluster.client.CoordinationV1().Leases(r.run).Patch(ctx, leaseName, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsNotFound(err) {
		return fmt.Errorf("the lease of %s is gone, %w: rollcall clean removes the objects of a run that was suspended for %v",
			r.run, objects.ErrLost, leaseTimeout)
	}
	return err
}

// Confirm returns nil only if the run still has its lease and its namespace. In that case Clean caused nothing
// that the run observed before the call.
func (r *Registration) Confirm(ctx context.Context) error {
	var failure error
	err := wait.PollUntilContextTimeout(ctx, renewInterval, connectTimeout, true, func(ctx context.Context) (bool, error) {
		failure = r.renew(ctx)
		if failure == nil {
			failure = objects.ConfirmNamespace(ctx, r.cluster.client, r.run)
		}
		return failure == nil || errors.Is(failure, objects.ErrLost), nil
	})
	if err != nil {
		return fmt.Errorf("can't tell whether the run still has its objects: %w", errors.Join(failure, err))
	}
	return failure
}

// Unregister removes every object that is labelled with the run's name. It notes on out which foreign pods remain on the run's nodes.
func (r *Registration) Unregister(out io.Writer) error {
	r.unregistering.Store(true)
	defer r.stop()
	if err := r.cluster.remove(context.Background(), r.run, r.consent, out); err != nil {
		return fmt.Errorf("%w; finish with rollcall clean and the same --cluster, --kubeconfig and --context", err)
	}
	return nil
}
