package harness

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollcall/rollcall/internal/daemonset/workload"
)

// intermediateOwners tracks the objects that stand between workloads and their pods, as a ReplicaSet does for a Deployment.
type intermediateOwners struct {
	kind workload.Kind
	// controllers maps the UID of each intermediate owner to the *metav1.OwnerReference of the first controller that it was
	// seen with, which is nil while it has had none.
	controllers sync.Map
}

// add records an intermediate owner. Only the owners' watch calls it.
func (o *intermediateOwners) add(owner metav1.Object) {
	if controller, _ := o.controllerOf(owner.GetUID()); controller == nil {
		o.controllers.Store(owner.GetUID(), metav1.GetControllerOf(owner))
	}
}

func (o *intermediateOwners) controllerOf(uid types.UID) (_ *metav1.OwnerReference, known bool) {
	stored, _ := o.controllers.Load(uid)
	controller, known := stored.(*metav1.OwnerReference)
	return controller, known
}

// flatten makes the workload the direct controller of an object that it controls through an intermediate owner, so that
// specs, invariants and stored histories need not know about intermediate owners.
func (o *intermediateOwners) flatten(ctx context.Context, object metav1.Object) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != o.kind.GVK().GroupKind() {
		return
	}
	var workloadRef *metav1.OwnerReference
	// The owners' watch may lag behind that of the object. After a timeout, the object stays as it is.
	_ = wait.PollUntilContextTimeout(ctx, time.Millisecond, timeouts.Cluster, true, func(context.Context) (known bool, _ error) {
		workloadRef, known = o.controllerOf(owner.UID)
		return known, nil
	})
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
