package clusters

import (
	"context"

	"github.com/rollcall/rollcall/internal/cluster/kind"
)

// Kind is a cluster of containers on Docker or podman, with real kubelets.
type Kind = kind.Cluster

// KindOptions configures StartKind. The zero value starts the default release with four workers.
type KindOptions = kind.Options

// StartKind returns once every node is Ready. ctx bounds only the start, which leaves nothing behind if it fails.
// It never touches the user's kubeconfig.
func StartKind(ctx context.Context, options KindOptions) (*Kind, error) {
	return kind.Start(ctx, options)
}
