package clusters

import (
	"context"
	"fmt"
	"slices"

	"github.com/rollcall/rollcall/internal/kubebin"
	"github.com/rollcall/rollcall/internal/progress"
)

// Restart kills the API server, the scheduler and the supporting controllers, and returns once new ones do their
// jobs. etcd, the address and the credentials stay. The garbage collector then knows every CRD.
func (l *Local) Restart(ctx context.Context) error {
	for _, c := range slices.Backward(l.components[1:]) {
		c.retire()
	}
	l.components = l.components[:1]
	return l.bounded(ctx, func(ctx context.Context) error { return l.startServers(ctx, progress.Silent()) })
}

// killComponents finds them by flags that only kubeadm's own have. The brackets keep the shell from finding itself.
const killComponents = `pids=$(pgrep -f -- '--etcd-[s]ervers|--authentication-[k]ubeconfig=/etc/kubernetes/') && kill -KILL $pids &&
for pid in $pids; do while [ -e /proc/$pid ]; do sleep 0.05; done; done`

// Restart kills the API server, the scheduler and the controller manager, and returns once the kubelet has started
// new ones that do their jobs.
func (k *Kind) Restart(ctx context.Context) error {
	if err := k.plane.CommandContext(ctx, "sh", "-c", killComponents).Run(); err != nil {
		return fmt.Errorf("killing the control plane's components: %w", err)
	}
	step := progress.Silent()
	if err := await(ctx, step, kubebin.APIServer, "", apiServerIsReady(k.client)); err != nil {
		return err
	}
	return proveControllers(ctx, step, k.client, func(string) string { return "" })
}
