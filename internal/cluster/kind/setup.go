package kind

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

	"github.com/rollcall/rollcall/internal/sys/kubeapi"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/kind/pkg/cluster/nodes"
	"sigs.k8s.io/kind/pkg/cluster/nodeutils"

	"github.com/rollcall/rollcall/internal/cluster/controlplane"
	"github.com/rollcall/rollcall/internal/cluster/kind/agent"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/logfile"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// cniConfig gives each node's pods a subnet of their own, masqueraded behind the node's address.
const cniConfig = `{"cniVersion": "0.4.0", "name": "rollcall", "plugins": [{"type": "ptp", "ipMasq": true, "ipam": {
  "type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": "10.244.%d.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}`

func (k *Cluster) nodes() ([]nodes.Node, error) {
	return k.config.Runtime.Provider().ListInternalNodes(k.config.Name)
}

// setUpNodes gives the nodes a pod network and the agent's image, and waits until they are Ready.
func (k *Cluster) setUpNodes(ctx context.Context, task *progress.Task, compiledAgent string) error {
	task.SetDetail("loading the test agent")
	config, client, err := credentials.Connect(k.Kubeconfig())
	if err != nil {
		return err
	}
	k.client = client
	all, err := k.nodes()
	if err != nil {
		return err
	}
	if k.controlPlane, err = nodeutils.BootstrapControlPlaneNode(all); err != nil {
		return err
	}
	image, err := k.packAgent(ctx, compiledAgent, config.CAData)
	if err != nil {
		return err
	}
	// CoreDNS and the storage provisioner could only crash without Services.
	for _, namespace := range []string{metav1.NamespaceSystem, "local-path-storage"} {
		if err := k.client.AppsV1().Deployments(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return err
		}
	}
	var group errgroup.Group
	for i, node := range all {
		if node.String() != k.ControlPlane() {
			k.workers = append(k.workers, node.String())
		}
		group.Go(func() error {
			err := nodeutils.WriteFile(node, "/etc/cni/net.d/10-rollcall.conflist", fmt.Sprintf(cniConfig, i))
			return errors.Join(err, loadArchive(node, image))
		})
	}
	slices.Sort(k.workers)
	if err := group.Wait(); err != nil {
		return fmt.Errorf("setting up the nodes: %w", err)
	}
	prober := controlplane.Prober{Client: k.client, Task: task, LogDir: k.logDir}
	if err := prober.Await(ctx, "the nodes", func(ctx context.Context) error { return k.checkNodesReady(ctx, len(all)) }); err != nil {
		return err
	}
	version, err := k.client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	k.version = version.GitVersion
	for _, node := range all {
		go k.cancelWhenStopped(node)
	}
	return nil
}

func (k *Cluster) cancelWhenStopped(node nodes.Node) {
	if err := k.config.Runtime.Wait(k.lifetime, node.String()); err == nil {
		k.cancel(fmt.Errorf("the container of the node %s has stopped", node))
	}
}

// packAgent returns the path of the agent's image, which has credentials for this cluster.
func (k *Cluster) packAgent(ctx context.Context, compiledAgent string, ca []byte) (string, error) {
	address, _, err := k.controlPlane.IP()
	if err != nil {
		return "", err
	}
	token, err := createAgentToken(ctx, k.client)
	if err != nil {
		return "", fmt.Errorf("giving the test agent access: %w", err)
	}
	return agent.Pack(ctx, compiledAgent, credentials.Access{URL: "https://" + address + ":6443", CA: ca, Token: token})
}

// createAgentToken creates a service account that can only read pods, and returns a token for it.
func createAgentToken(ctx context.Context, client kubernetes.Interface) (string, error) {
	const namespace, name = metav1.NamespaceSystem, "rollcall-agent"
	readPods := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "watch"}}
	accountErr := kubeapi.CreateAccount(ctx, client, namespace, name, metav1.ObjectMeta{Name: name}, readPods)
	request := authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(30 * 24 * time.Hour / time.Second))}
	token, err := client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{Spec: request}, metav1.CreateOptions{})
	return token.Status.Token, errors.Join(accountErr, err)
}

func (k *Cluster) checkNodesReady(ctx context.Context, want int) error {
	list, err := k.client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	isReady := func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	}
	ready := slices.DeleteFunc(list.Items, func(node corev1.Node) bool { return !slices.ContainsFunc(node.Status.Conditions, isReady) })
	if len(ready) < want {
		return fmt.Errorf("%d of %d are Ready", len(ready), want)
	}
	return nil
}

// saveLogs saves the logs of the kubelets and the control plane. It ignores errors, since a stopped node can't provide any.
func (k *Cluster) saveLogs() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	all, _ := k.nodes()
	for _, node := range all {
		log, err := logfile.Open(filepath.Join(k.logDir, node.String()+".log"))
		if err != nil {
			return
		}
		const printLogs = "journalctl --no-pager --unit kubelet; tail -n +1 /var/log/containers/kube-*.log"
		_ = node.CommandContext(ctx, "sh", "-c", printLogs).SetStdout(log).Run()
		_ = log.Close()
	}
}
