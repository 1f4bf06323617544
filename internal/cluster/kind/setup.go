package kind

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"time"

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

// network gives a node's pods addresses of its own, behind the node's.
const network = `{"cniVersion": "0.4.0", "name": "rollcall", "plugins": [{"type": "ptp", "ipMasq": true, "ipam": {
  "type": "host-local", "dataDir": "/run/cni-ipam", "ranges": [[{"subnet": "10.244.%d.0/24"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}`

func (k *Cluster) nodes() ([]nodes.Node, error) {
	return k.order.Runtime.Provider().ListInternalNodes(k.order.Name)
}

// furnish gives the nodes a pod network and the agent's image, and waits until they are Ready.
func (k *Cluster) furnish(ctx context.Context, step *progress.Step, compiledAgent string) error {
	step.Detail("loading the test agent")
	config, err := credentials.Load(k.Kubeconfig())
	if err != nil {
		return err
	}
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	all, err := k.nodes()
	if err != nil {
		return err
	}
	plane, err := nodeutils.BootstrapControlPlaneNode(all)
	if err != nil {
		return err
	}
	k.plane, k.client = plane, client
	address, _, err := plane.IP()
	if err != nil {
		return err
	}
	token, err := admitAgent(ctx, client)
	if err != nil {
		return fmt.Errorf("giving the test agent access: %w", err)
	}
	image, err := agent.Pack(ctx, compiledAgent, credentials.Access{URL: "https://" + address + ":6443", CA: config.CAData, Token: token})
	if err != nil {
		return err
	}
	// CoreDNS and the storage provisioner could only crash without Services.
	for _, namespace := range []string{metav1.NamespaceSystem, "local-path-storage"} {
		if err := client.AppsV1().Deployments(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, metav1.ListOptions{}); err != nil {
			return err
		}
	}

	var group errgroup.Group
	for i, node := range all {
		if node.String() != plane.String() {
			k.workers = append(k.workers, node.String())
		}
		group.Go(func() error {
			return errors.Join(nodeutils.WriteFile(node, "/etc/cni/net.d/10-rollcall.conflist", fmt.Sprintf(network, i)), loadArchive(node, image))
		})
	}
	slices.Sort(k.workers)
	if err := group.Wait(); err != nil {
		return fmt.Errorf("furnishing the nodes: %w", err)
	}
	if err := controlplane.Await(ctx, step, "the nodes", "", nodesAreReady(client, len(all))); err != nil {
		return err
	}
	version, err := client.Discovery().ServerVersionWithContext(ctx)
	if err != nil {
		return err
	}
	k.version = version.GitVersion
	for _, node := range all {
		go func() {
			if err := k.order.Runtime.Wait(k.life, node.String()); err == nil {
				k.end(fmt.Errorf("the container of the node %s has stopped", node))
			}
		}()
	}
	return nil
}

// admitAgent returns a token that can read pods, and nothing else.
func admitAgent(ctx context.Context, client kubernetes.Interface) (string, error) {
	meta, create := metav1.ObjectMeta{Name: "rollcall-agent"}, metav1.CreateOptions{}
	accounts := client.CoreV1().ServiceAccounts(metav1.NamespaceSystem)
	_, accountErr := accounts.Create(ctx, &corev1.ServiceAccount{ObjectMeta: meta}, create)
	_, roleErr := client.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{
		ObjectMeta: meta, Rules: []rbacv1.PolicyRule{{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"get", "watch"}}},
	}, create)
	_, bindingErr := client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: meta,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: meta.Name},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: metav1.NamespaceSystem, Name: meta.Name}},
	}, create)
	month := int64(30 * 24 * time.Hour / time.Second)
	token, err := accounts.CreateToken(ctx, meta.Name, &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: &month}}, create)
	return token.Status.Token, errors.Join(accountErr, roleErr, bindingErr, err)
}

func nodesAreReady(client kubernetes.Interface, want int) controlplane.Probe {
	return func(ctx context.Context) error {
		list, err := client.CoreV1().Nodes().List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		ready := slices.DeleteFunc(list.Items, func(node corev1.Node) bool {
			return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
			})
		})
		if len(ready) < want {
			return fmt.Errorf("%d of %d are Ready", len(ready), want)
		}
		return nil
	}
}

// saveLogs does what it can: a node that has stopped has no log to give.
func (k *Cluster) saveLogs() {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	all, _ := k.nodes()
	for _, node := range all {
		log, err := logfile.Open(filepath.Join(k.logDir, node.String()+".log"))
		if err != nil {
			return
		}
		_ = node.CommandContext(ctx, "sh", "-c", "journalctl --no-pager --unit kubelet; tail -n +1 /var/log/containers/kube-*.log").SetStdout(log).Run()
		_ = log.Close()
	}
}
