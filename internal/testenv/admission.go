package testenv

import (
	"context"

	"github.com/rollcall/rollcall/internal/cluster/admission"
	"github.com/rollcall/rollcall/internal/sim/bulk"
)

// obstruction returns an error if the admission control of someone else's cluster has kept the subject from
// writing the rig's pods. What it refuses every user has shown earlier, when the rig tried those pods.
func (s *Environment) obstruction(r *bulk.Driver) error {
	if s.plan.Guest == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), ResponseTimeout)
	defer cancel()
	return admission.Reported(ctx, s.Client, r.Namespace)
}
