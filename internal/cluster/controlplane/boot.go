package controlplane

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"

	"github.com/rollcall/rollcall/internal/artifacts/kubebin"
	"github.com/rollcall/rollcall/internal/cluster/controlplane/internal/etcd"
	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/proc"
	"github.com/rollcall/rollcall/internal/sys/progress"
)

// controllerManagerName names the cluster's own kube-controller-manager, so that its log differs from the subject's.
const controllerManagerName = "supporting-controllers"

// Files in the cluster's folder, which is every component's working folder.
const (
	certFile       = "serving.crt"
	keyFile        = "serving.key"
	tokenFile      = "tokens.csv"
	signingKeyFile = "service-accounts.key"
)

func (p *Plane) boot(ctx context.Context, task *progress.Task) error {
	port, release, err := proc.ReservePort()
	if err != nil {
		return fmt.Errorf("finding a port for the API server: %w", err)
	}
	context.AfterFunc(p.lifetime, release)
	p.port = port
	if p.client, err = p.writeCredentials(); err != nil {
		return fmt.Errorf("writing the cluster's credentials: %w", err)
	}

	if err := p.startComponent(etcd.Command()); err != nil {
		return err
	}
	prober := Prober{Client: p.client, Task: task, LogDir: p.options.LogDir}
	if err := prober.Await(ctx, "etcd", p.etcdListens); err != nil {
		return err
	}
	return p.startServers(ctx, prober)
}

func (p *Plane) etcdListens(context.Context) error {
	_, err := os.Stat(p.path(etcd.Socket))
	return err
}

// startServers starts every component except etcd, and waits until they work.
func (p *Plane) startServers(ctx context.Context, prober Prober) error {
	if err := p.startComponent(p.apiServer()); err != nil {
		return err
	}
	if err := prober.AwaitAPIServer(ctx); err != nil {
		return err
	}
	if !p.options.Config.NoScheduler {
		if err := p.startComponent(p.scheduler()); err != nil {
			return err
		}
	}
	if !p.options.Config.NoControllerManager {
		if err := p.startComponent(p.controllerManager()); err != nil {
			return err
		}
	}
	return prober.AwaitControllers(ctx, p.options.Config)
}

func (p *Plane) writeCredentials() (kubernetes.Interface, error) {
	serving, err := credentials.NewServingCert()
	if err != nil {
		return nil, err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return nil, err
	}
	admin := credentials.Access{URL: "https://127.0.0.1:" + strconv.Itoa(p.port), CA: serving.CA, Token: rand.Text()}
	err = errors.Join(
		os.WriteFile(p.path(certFile), serving.Cert, 0o600),
		os.WriteFile(p.path(keyFile), serving.Key, 0o600),
		os.WriteFile(p.path(signingKeyFile), signingKey, 0o600),
		os.WriteFile(p.path(tokenFile), []byte(admin.Token+",rollcall,rollcall,system:masters\n"), 0o600),
		admin.WriteKubeconfig(p.Kubeconfig()),
	)
	if err != nil {
		return nil, err
	}
	_, client, err := credentials.Connect(p.Kubeconfig())
	return client, err
}

func (p *Plane) apiServer() proc.Command {
	return proc.Command{Name: kubebin.APIServer, Path: p.options.Binaries.APIServer, Args: slices.Concat([]string{
		"--etcd-servers=" + etcd.Endpoint,
		"--bind-address=127.0.0.1",
		"--advertise-address=127.0.0.1",
		"--secure-port=" + strconv.Itoa(p.port),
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
		// The plug-in taints every new node until the node lifecycle controller clears the taint, and that controller doesn't run.
		"--disable-admission-plugins=TaintNodesByCondition",
		"--enable-priority-and-fairness=false",
	}, p.options.Config.Tuning.apiServerArgs(), p.options.Binaries.Args.APIServer)}
}

// clientArgs returns the flags that the scheduler and the controller manager share. Neither opens a port.
func (p *Plane) clientArgs() []string {
	return []string{"--kubeconfig=" + p.Kubeconfig(), "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=5000", "--kube-api-burst=5000"}
}

func (p *Plane) scheduler() proc.Command {
	args := append(p.clientArgs(), p.options.Binaries.Args.Scheduler...)
	// Until 1.23 the scheduler also served plain HTTP on every interface.
	if v, err := version.ParseGeneric(p.options.Binaries.Version); err == nil && v.Major() == 1 && v.Minor() < 23 {
		args = append(args, "--port=0")
	}
	return proc.Command{Name: kubebin.Scheduler, Path: p.options.Binaries.Scheduler, Args: args}
}

// controllerManager leaves out pod GC, taint eviction and node lifecycle, which could do the subject's work for it.
func (p *Plane) controllerManager() proc.Command {
	args := append(p.clientArgs(), "--controllers=garbagecollector,namespace,serviceaccount")
	args = append(args, p.options.Binaries.Args.ControllerManager...)
	return proc.Command{Name: controllerManagerName, Path: p.options.Binaries.ControllerManager, Args: args}
}
