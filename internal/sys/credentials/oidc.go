package credentials

import (
	"fmt"
	"maps"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // Registers the oidc plugin, and error messages for removed plugins.
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// RefreshTokenKey is the key under which an auth-provider's configuration stores the refresh token.
const RefreshTokenKey = "refresh-token"

// headerTTL is how long an Authorization header is cached. The plugin renews an ID token 10 s before it expires, which is ample.
const headerTTL = 2 * time.Second

// sharedLogin lets the processes of a run use one auth-provider. An issuer may accept a refresh token only once, so
// they renew the tokens one at a time, and pass them on through the kubeconfig.
type sharedLogin struct {
	kubeconfig string

	mu     sync.Mutex
	header string
	expiry time.Time
}

// shareLogin replaces the auth-provider of config with a sharedLogin.
func shareLogin(config *rest.Config, kubeconfig string) error {
	login := &sharedLogin{kubeconfig: kubeconfig}
	if _, err := login.provider(); err != nil {
		return err
	}
	config.AuthProvider = nil
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			header, err := login.authorization()
			if err != nil {
				return nil, LoginError{err}
			}
			request = request.Clone(request.Context())
			request.Header.Set("Authorization", header)
			return next.RoundTrip(request)
		})
	})
	return nil
}

// LoginError says that an auth-provider has no valid token, and can't get one.
type LoginError struct{ Cause error }

func (e LoginError) Error() string { return "renewing the login: " + e.Cause.Error() }

func (e LoginError) Unwrap() error { return e.Cause }

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// authorization returns the Authorization header that the plugin would set, renewing the tokens if necessary.
func (l *sharedLogin) authorization() (string, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Now().Before(l.expiry) {
		return l.header, nil
	}
	lock := flock.New(l.kubeconfig + ".login")
	if err := lock.Lock(); err != nil {
		return "", err
	}
	defer lock.Close()
	provider, err := l.provider()
	if err != nil {
		return "", err
	}
	response, err := provider.WrapTransport(roundTripper(func(request *http.Request) (*http.Response, error) {
		l.header = request.Header.Get("Authorization")
		l.expiry = time.Now().Round(0).Add(headerTTL) // Only the wall clock advances while the machine is suspended.
		return &http.Response{Body: http.NoBody}, nil
	})).RoundTrip(&http.Request{Header: http.Header{}})
	if err != nil {
		return "", err
	}
	return l.header, response.Body.Close()
}

// provider returns an instance of the plugin with the tokens that the kubeconfig has now.
func (l *sharedLogin) provider() (rest.AuthProvider, error) {
	file, err := clientcmd.LoadFromFile(l.kubeconfig)
	if err != nil {
		return nil, err
	}
	config := CurrentAuthProvider(file)
	addSecrets(config.Config)
	// The plugin uses the cluster address only as a cache key, and a cached instance would have older tokens.
	cacheKey := fmt.Sprint(l.kubeconfig, config.Config)
	return rest.GetAuthProvider(cacheKey, &api.AuthProviderConfig{Name: config.Name, Config: maps.Clone(config.Config)}, l)
}

// Persist stores renewed tokens. It replaces the file atomically, since Load takes no lock.
func (l *sharedLogin) Persist(tokens map[string]string) error {
	addSecrets(tokens)
	file, err := clientcmd.LoadFromFile(l.kubeconfig)
	if err != nil {
		return err
	}
	CurrentAuthProvider(file).Config = tokens
	if err := clientcmd.WriteToFile(*file, l.kubeconfig+".new"); err != nil {
		return err
	}
	return os.Rename(l.kubeconfig+".new", l.kubeconfig)
}

func addSecrets(config map[string]string) {
	for _, key := range []string{"id-token", RefreshTokenKey, "client-secret"} {
		secret.AddToken(config[key])
	}
}

// CurrentAuthProvider returns the auth-provider of a kubeconfig's current context, or nil if there is none.
func CurrentAuthProvider(file *api.Config) *api.AuthProviderConfig {
	if context := file.Contexts[file.CurrentContext]; context != nil && file.AuthInfos[context.AuthInfo] != nil {
		return file.AuthInfos[context.AuthInfo].AuthProvider
	}
	return nil
}
