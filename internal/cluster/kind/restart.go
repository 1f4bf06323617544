package kind

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// killComponents finds them by flags that only kubeadm's own have. The brackets keep the shell from finding itself.
const killComponents = `pids=$(pgrep -f -- '--etcd-[s]ervers|--authentication-[k]ubeconfig=/etc/kubernetes/') && kill -KILL $pids &&
for pid in $pids; do while [ -e /proc/$pid ]; do sleep 0.05; done; done`

// Restart kills the API server, the scheduler and the controller manager, and returns once the kubelet has started
// new ones that do their jobs.
func (k *Cluster) Restart(ctx context.Context) error {
	if err := k.plane.CommandContext(ctx, "sh", "-c", killComponents).Run(); err != nil {
		return fmt.Errorf("killing the control plane's components: %w", err)
	}
	step := progress.Silent()
	if err := controlplane.Await(ctx, step, kubebin.APIServer, "", controlplane.APIServerIsReady(k.client)); err != nil {
		return err
	}
	return controlplane.ProveControllers(ctx, step, k.client, controlplane.Build{}, func(string) string { return "" })
}
