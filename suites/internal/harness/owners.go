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

// intermediates is the objects that stand between workloads and their pods, by UID.
type intermediates struct {
	kind workload.Kind

	mu sync.Mutex
	// controllers has the first controller of each, or nil.
	controllers map[types.UID]*metav1.OwnerReference
	grown       chan struct{}
}

func (in *intermediates) note(object metav1.Object) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.controllers[object.GetUID()] == nil {
		in.controllers[object.GetUID()] = metav1.GetControllerOf(object)
		close(in.grown)
		in.grown = make(chan struct{})
	}
}

// shortCut makes the workload the controller of what it controls through an intermediate, so that specs,
// invariants and stored histories need know of none. It waits for the watch of intermediates, which may lag.
func (in *intermediates) shortCut(ctx context.Context, object metav1.Object) {
	owner := metav1.GetControllerOfNoCopy(object)
	if owner == nil || schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() != in.kind.GVK().GroupKind() {
		return
	}
	for limit := time.After(clusterLimit); ; {
		in.mu.Lock()
		above, known := in.controllers[owner.UID]
		grown := in.grown
		in.mu.Unlock()
		if above != nil {
			direct := *above
			if owner.BlockOwnerDeletion == nil || !*owner.BlockOwnerDeletion {
				direct.BlockOwnerDeletion = owner.BlockOwnerDeletion
			}
			owner.Controller = nil
			object.SetOwnerReferences(append(object.GetOwnerReferences(), direct))
		}
		if known {
			return
		}
		select {
		case <-grown:
		case <-limit:
			return
		case <-ctx.Done():
			return
		}
	}
}
