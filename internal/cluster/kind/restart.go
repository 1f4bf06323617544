package kind

import (
	"context"
	"fmt"

	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// killComponents runs inside the control plane's node. It finds the components by flags that only kubeadm's static pods
// have. The brackets keep the pattern from matching the shell itself.
const killComponents = `pids=$(pgrep -f -- '--etcd-[s]ervers|--authentication-[k]ubeconfig=/etc/kubernetes/') && kill -KILL $pids &&
for pid in $pids; do while [ -e /proc/$pid ]; do sleep 0.05; done; done`

// Restart kills the API server, the scheduler and the controller manager, and returns once the kubelet has started
// replacements that work.
func (k *Cluster) Restart(ctx context.Context) error {
	if err := k.controlPlane.CommandContext(ctx, "sh", "-c", killComponents).Run(); err != nil {
		return fmt.Errorf("killing the control plane's components: %w", err)
	}
	prober := controlplane.Prober{Client: k.client, Task: progress.Silent()}
	if err := prober.AwaitAPIServer(ctx); err != nil {
		return err
	}
	return prober.AwaitControllers(ctx, controlplane.Build{})
}
