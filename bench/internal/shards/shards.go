// Package shards runs the fleet as pods in the cluster under test, each simulating a range of its nodes.
package shards

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/rollcall/rollcall/internal/sys/kubeapi"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"

	"github.com/rollcall/rollcall/internal/artifacts/shardimage"
	"github.com/rollcall/rollcall/internal/cluster"
	"github.com/rollcall/rollcall/internal/daemonset"
	"github.com/rollcall/rollcall/internal/daemonset/objects"
	"github.com/rollcall/rollcall/internal/sim/fleet"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/testenv"
)

// selfImage is the name under which this executable is loaded onto the nodes.
const selfImage = "rollcall.test/fleet:1"

const startTimeout = 5 * time.Minute

// prefix returns the prefix of the names of a shard's nodes.
func prefix(run string, shard int) string { return fmt.Sprintf("%s-%d-", run, shard) }

// NodeName returns the name of the node with an index. The names divide the nodes into a contiguous range for each shard.
func NodeName(run string, index, nodes, shards int) string {
	return fmt.Sprintf("%snode-%05d", prefix(run, min(index, nodes-1)*shards/nodes), index)
}

// Shards is a fleet that runs as pods. The pods are removed with the cluster, or with the run's other objects.
type Shards struct {
	client    kubernetes.Interface
	namespace string
	pods      []string
}

// Start creates count shards, and returns once all are running. On a cluster that loads images, it builds the image itself.
func Start(ctx context.Context, env *testenv.Environment, options fleet.Options, count int, image string) (*Shards, error) {
	s := &Shards{client: env.Client, namespace: env.Name + "-fleet"}
	if env.Can.LoadsImages {
		if err := loadSelf(ctx, env.Cluster); err != nil {
			return nil, fmt.Errorf("making the shards' image: %w", err)
		}
		image = selfImage
	}
	if err := s.createAccount(ctx, env.Name); err != nil {
		return nil, fmt.Errorf("giving the fleet's shards their access: %w", err)
	}
	server := s.serverAddress(ctx)
	for i := range count {
		options.NodePrefix = prefix(env.Name, i)
		pod, err := s.client.CoreV1().Pods(s.namespace).Create(ctx, podFor(i, image, fleet.Shard{Options: options, Server: server}), metav1.CreateOptions{})
		if err != nil {
			return nil, fmt.Errorf("creating a shard of the fleet: %w", err)
		}
		s.pods = append(s.pods, pod.Name)
	}
	var reason error
	err := wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, startTimeout, true, func(ctx context.Context) (bool, error) {
		_, reason = s.Read(ctx)
		if errors.Is(reason, errEnded) {
			return false, reason
		}
		return reason == nil, nil
	})
	if err != nil {
		return nil, fmt.Errorf("waiting up to %v for the fleet's shards: %w", startTimeout, cmp.Or(reason, err))
	}
	return s, nil
}

func loadSelf(ctx context.Context, into cluster.Cluster) (err error) {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	work, err := tempdir.New(os.TempDir())
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, work.Remove()) }()
	archive := filepath.Join(work.Path, "fleet.tar")
	if err := shardimage.Build(ctx, shardimage.Options{Rollcall: self, FleetOnly: true, Tag: selfImage, Out: archive}); err != nil {
		return err
	}
	return into.LoadArchive(archive)
}

func (s *Shards) createAccount(ctx context.Context, run string) error {
	if _, err := s.client.CoreV1().Namespaces().Create(ctx, objects.Namespace(s.namespace, run), metav1.CreateOptions{}); err != nil {
		return err
	}
	rule := func(group, resource string, verbs ...string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
	}
	role := metav1.ObjectMeta{Name: s.namespace, Labels: map[string]string{objects.FleetLabel: run}}
	return kubeapi.CreateAccount(ctx, s.client, s.namespace, "fleet", role,
		rule("", "nodes", "list", "watch"), rule("", "pods", "list", "watch", "delete"), rule("", "pods/status", "update"),
		rule("", "pods/binding", "create"), rule("coordination.k8s.io", "leases", "create", "patch", "delete"))
}

// serverAddress returns the API server's own address, since the cluster may have no kube-proxy, or "" to use its Service.
func (s *Shards) serverAddress(ctx context.Context) string {
	slice, err := s.client.DiscoveryV1().EndpointSlices(metav1.NamespaceDefault).Get(ctx, "kubernetes", metav1.GetOptions{})
	if err != nil || len(slice.Endpoints) != 1 || slice.AddressType == discoveryv1.AddressTypeFQDN || len(slice.Ports) == 0 || slice.Ports[0].Port == nil {
		return ""
	}
	return "https://" + net.JoinHostPort(slice.Endpoints[0].Addresses[0], strconv.Itoa(int(*slice.Ports[0].Port)))
}

func podFor(index int, image string, shard fleet.Shard) *corev1.Pod {
	container := corev1.Container{Name: "fleet", Image: image, ImagePullPolicy: corev1.PullIfNotPresent, Command: []string{string(fleet.Role)}, Args: shard.Args()}
	for _, pair := range fleet.RuntimeEnv(1) {
		name, value, _ := strings.Cut(pair, "=")
		container.Env = append(container.Env, corev1.EnvVar{Name: name, Value: value})
	}
	labels := map[string]string{objects.FleetLabel: shard.Name}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("shard-%d", index), Labels: labels},
		Spec: corev1.PodSpec{
			Containers: []corev1.Container{container}, ServiceAccountName: "fleet", RestartPolicy: corev1.RestartPolicyNever,
			Affinity: objects.Required(objects.Term(objects.FleetLabel, corev1.NodeSelectorOpDoesNotExist)),
			TopologySpreadConstraints: []corev1.TopologySpreadConstraint{{
				MaxSkew: 1, TopologyKey: corev1.LabelHostname, WhenUnsatisfiable: corev1.ScheduleAnyway, LabelSelector: &metav1.LabelSelector{MatchLabels: labels},
			}},
		},
	}
}

var errEnded = errors.New("has ended")

// Read sums the CPU time and memory that each shard has last logged. It fails if a shard isn't running.
func (s *Shards) Read(ctx context.Context) (sum cluster.Usage, _ error) {
	pods := s.client.CoreV1().Pods(s.namespace)
	for _, name := range s.pods {
		pod, err := pods.Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return sum, err
		}
		text, err := pods.GetLogs(name, &corev1.PodLogOptions{TailLines: new(int64(50))}).DoRaw(ctx)
		if daemonset.Finished(pod) {
			return sum, fmt.Errorf("the fleet's %s %w: %s %s", name, errEnded, pod.Status.Message, text)
		}
		var used cluster.Usage
		logged := false
		for line := range strings.Lines(string(text)) {
			if _, err := fmt.Sscanf(line, fleet.UsageFormat, &used.CPU, &used.Memory); err == nil {
				logged = true
			}
		}
		if !logged {
			return sum, errors.Join(fmt.Errorf("the fleet's %s is not running, but %s: %.500s", name, pod.Status.Phase, text), err)
		}
		sum.CPU += used.CPU
		sum.Memory += used.Memory
	}
	return sum, nil
}
