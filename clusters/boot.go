package clusters

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"

	"github.com/rollcall/rollcall/clusters/internal/etcd"
	"github.com/rollcall/rollcall/internal/credentials"
	"github.com/rollcall/rollcall/internal/kubebin"
	"github.com/rollcall/rollcall/internal/proc"
	"github.com/rollcall/rollcall/internal/progress"
)

// supportName tells the supporting controller manager's log from the subject's.
const supportName = "supporting-controllers"

// Files in the cluster's folder, which is every component's working folder.
const (
	certFile       = "serving.crt"
	keyFile        = "serving.key"
	tokenFile      = "tokens.csv"
	signingKeyFile = "service-accounts.key"
)

func (l *Local) boot(ctx context.Context, step *progress.Step) error {
	port, release, err := proc.ReservePort()
	if err != nil {
		return fmt.Errorf("finding a port for the API server: %w", err)
	}
	context.AfterFunc(l.life, release)
	l.port = port
	if l.client, err = l.writeCredentials(port); err != nil {
		return fmt.Errorf("writing the cluster's credentials: %w", err)
	}

	if err := l.supervise(etcd.Command(l.dir.Path)); err != nil {
		return err
	}
	if err := l.await(ctx, step, "etcd", l.etcdListens); err != nil {
		return err
	}
	return l.startServers(ctx, step)
}

func (l *Local) startServers(ctx context.Context, step *progress.Step) error {
	if err := l.supervise(l.apiServer(l.port)); err != nil {
		return err
	}
	if err := l.await(ctx, step, kubebin.APIServer, apiServerIsReady(l.client)); err != nil {
		return err
	}
	if err := errors.Join(l.supervise(l.scheduler()), l.supervise(l.support())); err != nil {
		return err
	}
	return proveControllers(ctx, step, l.client, l.logOf)
}

func (l *Local) writeCredentials(port int) (kubernetes.Interface, error) {
	serving, err := credentials.NewServing()
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	admin := credentials.Access{URL: "https://127.0.0.1:" + strconv.Itoa(port), CA: serving.Cert, Token: rand.Text()}
	err = errors.Join(
		os.WriteFile(l.path(certFile), serving.Cert, 0o600),
		os.WriteFile(l.path(keyFile), serving.Key, 0o600),
		os.WriteFile(l.path(signingKeyFile), signingKey, 0o600),
		os.WriteFile(l.path(tokenFile), []byte(admin.Token+",rollcall,rollcall,system:masters\n"), 0o600),
		admin.WriteKubeconfig(l.Kubeconfig()),
	)
	if err != nil {
		return nil, err
	}
	config, err := credentials.Load(l.Kubeconfig())
	if err != nil {
		return nil, err
	}
	return kubernetes.NewForConfig(config)
}

func (l *Local) apiServer(port int) proc.Command {
	return proc.Command{Name: kubebin.APIServer, Path: l.options.Binaries.APIServer, Args: []string{
		"--etcd-servers=" + etcd.Endpoint,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(port),
		"--endpoint-reconciler-type=none",
		"--tls-cert-file=" + certFile,
		"--tls-private-key-file=" + keyFile,
		"--token-auth-file=" + tokenFile,
		"--anonymous-auth=false",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=" + signingKeyFile,
		"--service-account-signing-key-file=" + signingKeyFile,
		"--service-cluster-ip-range=10.96.0.0/24",
		"--allow-privileged=true",
		// The plug-in taints every new node for the node lifecycle controller to clear, and that doesn't run.
		"--disable-admission-plugins=TaintNodesByCondition",
		"--enable-priority-and-fairness=false",
	}}
}

// clientArgs are the flags that the scheduler and the controller manager share. Neither opens a port.
func (l *Local) clientArgs() []string {
	return []string{"--kubeconfig=" + l.Kubeconfig(), "--leader-elect=false", "--secure-port=0", "--kube-api-qps=5000", "--kube-api-burst=5000"}
}

func (l *Local) scheduler() proc.Command {
	args := l.clientArgs()
	// Until 1.23 the scheduler also served plain HTTP on every interface.
	if v, err := version.ParseGeneric(l.options.Binaries.Version); err == nil && v.Major() == 1 && v.Minor() < 23 {
		args = append(args, "--port=0")
	}
	return proc.Command{Name: kubebin.Scheduler, Path: l.options.Binaries.Scheduler, Args: args}
}

// support leaves out pod GC, taint eviction and node lifecycle, which could do the subject's work for it.
func (l *Local) support() proc.Command {
	args := append(l.clientArgs(), "--controllers=garbagecollector,namespace,serviceaccount")
	return proc.Command{Name: supportName, Path: l.options.Binaries.ControllerManager, Args: args}
}
