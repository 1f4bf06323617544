// Package existing is rollcall as a guest on someone else's cluster. It changes nothing there that it didn't
// create, labels all that it makes, and removes it again.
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

const reachLimit = 20 * time.Second

// Cluster is a connection that has been seen to work.
type Cluster struct {
	// Version is the API server's.
	Version string
	client  kubernetes.Interface
	dir     *tempdir.Dir
	// source is the user's kubeconfig, and refreshToken that of its auth-provider, if it has one.
	source, refreshToken string
}

// Connect reads one kubeconfig, never the ambient one, and works on a copy. context may be "" for its current one.
func Connect(ctx context.Context, kubeconfig, context string) (_ *Cluster, err error) {
	if kubeconfig == "" {
		return nil, usage.Errorf("--cluster existing needs --kubeconfig FILE; KUBECONFIG and ~/.kube/config are never used unasked")
	}
	file, err := interrupt.Read(ctx, func() (*api.Config, error) { return oneContext(kubeconfig, context) })
	if ctx.Err() != nil {
		return nil, ctx.Err()
	} else if err != nil {
		return nil, usage.Errorf("--kubeconfig: %s: %w", kubeconfig, err)
	}
	c := &Cluster{source: kubeconfig}
	if provider := credentials.AuthProvider(file); provider != nil {
		c.refreshToken = provider.Config[credentials.RefreshToken]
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
		secret.AddWithin(config.Host)
		c.client, err = kubernetes.NewForConfig(config)
	}
	if err != nil {
		return nil, usage.Errorf("--kubeconfig: %s: %w", kubeconfig, err)
	}
	var login credentials.LoginError
	err = c.reach(ctx)
	switch {
	case apierrors.IsUnauthorized(err):
		return nil, fmt.Errorf("the cluster at %s refuses the credentials in %s; log in again", config.Host, kubeconfig)
	case errors.As(err, &login):
		return nil, fmt.Errorf("the login in %s can't be renewed: %w; log in again", kubeconfig, login.Cause)
	case err != nil:
		return nil, fmt.Errorf("can't reach the cluster at %s: %w; check that it is up, and that --kubeconfig and --context name the right one", config.Host, err)
	}
	if err := c.returnLogin(); err != nil {
		return nil, err
	}
	return c, nil
}

// returnLogin stores renewed tokens in the user's kubeconfig, as kubectl does, but only if the issuer has replaced the
// refresh token there: the user would otherwise be logged out.
func (c *Cluster) returnLogin() error {
	if c.refreshToken == "" {
		return nil
	}
	own, err := clientcmd.LoadFromFile(c.Kubeconfig())
	if err != nil {
		return err
	}
	user, tokens, spent := own.Contexts[own.CurrentContext].AuthInfo, credentials.AuthProvider(own).Config, c.refreshToken
	c.refreshToken = tokens[credentials.RefreshToken]
	if c.refreshToken == spent {
		return nil
	}
	if info, err := os.Stat(c.source); err == nil && !info.Mode().IsRegular() {
		return nil // A pipe can't take it back.
	}
	theirs, err := clientcmd.LoadFromFile(c.source)
	if err == nil {
		if now := theirs.AuthInfos[user]; now == nil || now.AuthProvider == nil || now.AuthProvider.Config[credentials.RefreshToken] != spent {
			return nil // The user has logged in again meanwhile.
		}
		err = clientcmd.PersisterForUser(&clientcmd.ClientConfigLoadingRules{ExplicitPath: c.source}, user).Persist(tokens)
	}
	if err != nil {
		return fmt.Errorf("storing the renewed login in %s, whose refresh token is spent: %w", c.source, err)
	}
	return nil
}

// oneContext returns a kubeconfig that stands alone.
func oneContext(path, context string) (*api.Config, error) {
	file, err := clientcmd.LoadFromFile(path)
	if err != nil {
		return nil, err
	}
	if context != "" {
		file.CurrentContext = context
	}
	if file.Contexts[file.CurrentContext] == nil {
		return nil, fmt.Errorf("there is no context %q; choose one of [%s] with --context", file.CurrentContext, strings.Join(slices.Sorted(maps.Keys(file.Contexts)), ", "))
	}
	if err := clientcmd.ResolveLocalPaths(file); err != nil {
		return nil, err
	}
	if err := api.MinifyConfig(file); err != nil {
		return nil, err
	}
	return file, api.FlattenConfig(file)
}

func (c *Cluster) reach(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, reachLimit)
	defer cancel()
	info, err := c.client.Discovery().ServerVersionWithContext(ctx)
	if err == nil {
		c.Version = info.GitVersion
	}
	return err
}

// Kubeconfig is a private copy that has only the chosen context.
func (c *Cluster) Kubeconfig() string { return filepath.Join(c.dir.Path, "guest.kubeconfig") }

// Close removes that copy.
func (c *Cluster) Close() error { return errors.Join(c.returnLogin(), c.dir.Remove()) }
