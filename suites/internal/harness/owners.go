package harness

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// intermediateOwners tracks the objects that stand between workloads and their pods, as a ReplicaSet does for a Deployment.
type intermediateOwners struct {
	kind workload.Kind

	mu sync.Mutex
	// controllers maps the UID of each intermediate owner to the first controller that it was seen with, or to nil.
	controllers map[types.UID]*metav1.OwnerReference
	// changed is closed and replaced whenever controllers changes.
	changed chan struct{}
}

func newIntermediateOwners(kind workload.Kind) *intermediateOwners {
	return &intermediateOwners{kind: kind, controllers: map[types.UID]*metav1.OwnerReference{}, changed: make(chan struct{})}
}

func (o *intermediateOwners) add(owner metav1.Object) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.controllers[owner.GetUID()] == nil {
		o.controllers[owner.GetUID()] = metav1.GetControllerOf(owner)
		close(o.changed)
		o.changed = make(chan struct{})
	}
}

// flatten makes the workload the direct controller of an object that it controls through an intermediate owner, so that
// specs, invariants and stored histories need not know about intermediate owners.
func (o *intermediateOwners) flatten(ctx context.Context, object metav1.Object) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != o.kind.GVK().GroupKind() {
		return
	}
	workloadRef := o.waitForControllerOf(ctx, owner.UID)
	if workloadRef == nil {
		return
	}
	direct := *workloadRef
	if owner.BlockOwnerDeletion == nil || !*owner.BlockOwnerDeletion {
		direct.BlockOwnerDeletion = owner.BlockOwnerDeletion
	}
	owner.Controller = nil
	object.SetOwnerReferences(append(object.GetOwnerReferences(), direct))
}

// waitForControllerOf returns the controller of an intermediate owner, or nil. It waits for their watch, which may lag.
func (o *intermediateOwners) waitForControllerOf(ctx context.Context, uid types.UID) *metav1.OwnerReference {
	timeout := time.After(timeouts.Cluster)
	for {
		o.mu.Lock()
		controller, known := o.controllers[uid]
		changed := o.changed
		o.mu.Unlock()
		if known {
			return controller
		}
		select {
		case <-changed:
		case <-timeout:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}
