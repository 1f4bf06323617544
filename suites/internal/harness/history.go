package harness

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollcall/rollcall/internal/oracle/history"
)

// flush brings the history up to now: the subject's requests, and every change that the API server has made to
// the given resources.
func (t *T) flush(ctx context.Context, resources ...history.Resource) error {
	requests, err := t.coordinator.Requests()
	if err != nil {
		return fmt.Errorf("asking the tap: %w", err)
	}
	t.history.Events = append(t.history.Events, requests...)
	ctx, cancel := context.WithTimeout(ctx, clusterLimit)
	defer cancel()
	var pending []func() bool
	for _, event := range requests {
		// These catch the objects that came and went before the lists below.
		if r := event.Request; r.Applied() && r.Effect() == history.Create && (r.Resource == history.Pods || r.Resource == history.Revisions) {
			pending = append(pending, func() bool { return r.UID == "" || t.mirror.shows(r.UID, r.Version) })
		}
	}
	existing := map[types.UID]bool{}
	for _, resource := range resources {
		objects, _, err := list(ctx, t.mirror.sources[resource])
		if err != nil {
			return err
		}
		for _, object := range objects {
			existing[object.GetUID()] = true
			pending = append(pending, func() bool { return t.mirror.shows(object.GetUID(), history.VersionOf(object)) })
		}
	}
	for _, change := range t.mirror.latest {
		if uid := change.Object().GetUID(); slices.Contains(resources, change.Resource()) && !existing[uid] {
			pending = append(pending, func() bool { return t.mirror.last(uid).Gone })
		}
	}
	ok, err := t.follow(ctx, func() bool {
		for len(pending) > 0 && pending[0]() {
			pending = pending[1:]
		}
		return len(pending) == 0
	}, after(clusterLimit))
	if err == nil && !ok {
		return errors.New("the watches did not catch up with the API server")
	}
	return err
}
