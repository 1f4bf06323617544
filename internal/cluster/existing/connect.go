// Package existing runs rollcall on a cluster that it didn't start. It changes only objects that it has created there,
// labels all of them, and removes them afterwards.
package existing

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollcall/rollcall/internal/sys/credentials"
	"github.com/rollcall/rollcall/internal/sys/interrupt"
	"github.com/rollcall/rollcall/internal/sys/secret"
	"github.com/rollcall/rollcall/internal/sys/tempdir"
	"github.com/rollcall/rollcall/internal/sys/usage"
)

const connectTimeout = 20 * time.Second

// Cluster is a verified connection to an existing cluster.
type Cluster struct {
	// Version is the API server's version.
	Version string
	client  kubernetes.Interface
	dir     *tempdir.Dir
	// userKubeconfig is the path of the user's own file, and refreshToken the token of its auth-provider, if it has one.
	userKubeconfig, refreshToken string
}

// Connect copies one context of a kubeconfig, or its current context if context is "", and checks that the cluster
// answers. It never falls back to KUBECONFIG or ~/.kube/config.
func Connect(ctx context.Context, kubeconfig, context string) (_ *Cluster, err error) {
	if kubeconfig == "" {
		return nil, usage.Errorf("--cluster existing needs --kubeconfig FILE; KUBECONFIG and ~/.kube/config are never used implicitly")
	}
	file, err := interrupt.Read(ctx, func() (*api.Config, error) { return loadContext(kubeconfig, context) })
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, usage.Errorf("--kubeconfig: %s: %w", kubeconfig, err)
	}
	c := &Cluster{userKubeconfig: kubeconfig}
	if provider := credentials.CurrentAuthProvider(file); provider != nil {
		c.refreshToken = provider.Config[credentials.RefreshTokenKey]
	}
	if c.dir, err = tempdir.New(os.TempDir()); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, c.Close())
		}
	}()
	if err := clientcmd.WriteToFile(*file, c.Kubeconfig()); err != nil {
		return nil, err
	}
	config, err := credentials.Load(c.Kubeconfig())
	if err == nil {
		secret.AddToken(config.BearerToken)
		secret.Add(config.Password)
		secret.AddFromText(config.Host)
		c.client, err = kubernetes.NewForConfig(config)
	}
	if err != nil {
		return nil, usage.Errorf("--kubeconfig: %s: %w", kubeconfig, err)
	}
	if err := c.readVersion(ctx, config.Host); err != nil {
		return nil, err
	}
	if err := c.saveRenewedTokens(); err != nil {
		return nil, err
	}
	return c, nil
}

// readVersion makes the first request to the cluster at host, and explains a failure.
func (c *Cluster) readVersion(ctx context.Context, host string) error {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	info, err := c.client.Discovery().ServerVersionWithContext(ctx)
	var login credentials.LoginError
	switch {
	case apierrors.IsUnauthorized(err):
		return fmt.Errorf("the cluster at %s rejects the credentials in %s; log in again", host, c.userKubeconfig)
	case errors.As(err, &login):
		return fmt.Errorf("the login in %s can't be renewed: %w; log in again", c.userKubeconfig, login.Cause)
	case err != nil:
		return fmt.Errorf("can't reach the cluster at %s: %w; check that it is up, and that --kubeconfig and --context name the right one",
			host, err)
	}
	c.Version = info.GitVersion
	return nil
}

// saveRenewedTokens stores renewed tokens in the user's kubeconfig, as kubectl does, but only if the issuer has rotated
// the refresh token. The user would otherwise be logged out.
func (c *Cluster) saveRenewedTokens() error {
	if c.refreshToken == "" {
		return nil
	}
	private, err := clientcmd.LoadFromFile(c.Kubeconfig())
	if err != nil {
		return err
	}
	tokens := credentials.CurrentAuthProvider(private).Config
	previous := c.refreshToken
	c.refreshToken = tokens[credentials.RefreshTokenKey]
	if c.refreshToken == previous {
		return nil
	}
	if info, err := os.Stat(c.userKubeconfig); err == nil && !info.Mode().IsRegular() {
		return nil // A kubeconfig that came through a pipe can't be updated.
	}
	original, err := clientcmd.LoadFromFile(c.userKubeconfig)
	if err == nil {
		user := private.Contexts[private.CurrentContext].AuthInfo
		auth := original.AuthInfos[user]
		if auth == nil || auth.AuthProvider == nil || auth.AuthProvider.Config[credentials.RefreshTokenKey] != previous {
			return nil // The user has logged in again meanwhile.
		}
		err = clientcmd.PersisterForUser(&clientcmd.ClientConfigLoadingRules{ExplicitPath: c.userKubeconfig}, user).Persist(tokens)
	}
	if err != nil {
		return fmt.Errorf("storing the renewed login in %s, whose refresh token is no longer valid: %w", c.userKubeconfig, err)
	}
	return nil
}

// loadContext returns a self-contained kubeconfig that has only one context of the file at path.
func loadContext(path, context string) (*api.Config, error) {
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	if context != "" {
		file.CurrentContext = context
	}
	if file.Contexts[file.CurrentContext] == nil {
		names := strings.Join(slices.Sorted(maps.Keys(file.Contexts)), ", ")
		return nil, fmt.Errorf("there is no context %q; choose one of [%s] with --context", file.CurrentContext, names)
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	if err := api.MinifyConfig(file); err != nil {
		return nil, err
	}
	return file, api.FlattenConfig(file)
}

// Kubeconfig returns the path of a private copy of the kubeconfig, which has only the chosen context.
func (c *Cluster) Kubeconfig() string { return filepath.Join(c.dir.Path, "existing.kubeconfig") }

// Close saves renewed tokens to the user's kubeconfig, and removes the private copy.
func (c *Cluster) Close() error { return errors.Join(c.saveRenewedTokens(), c.dir.Remove()) }
