package existing_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollcall/rollcall/internal/cluster/existing"
	"github.com/rollcall/rollcall/internal/sys/credentials"
)

// issuer is an OpenID provider that accepts each refresh token once if it rotates them. It also answers /version, to
// the bearer of the latest ID token.
type issuer struct {
	*httptest.Server
	rotates bool
	// lifetime is how long an ID token is valid.
	lifetime time.Duration

	mu                    sync.Mutex
	idToken, refreshToken string
	renewals              int
}

func (i *issuer) issue(lifetime time.Duration) {
	claims := fmt.Sprintf(`{"exp":%d,"jti":"%d"}`, time.Now().Add(lifetime).Unix(), i.renewals)
	i.idToken = "e30." + base64.RawURLEncoding.EncodeToString([]byte(claims)) + ".c2ln"
	if i.rotates || i.refreshToken == "" {
		i.refreshToken = fmt.Sprint("refresh-", i.renewals)
	}
}

func (i *issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	defer i.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	switch {
	case r.URL.Path == "/.well-known/openid-configuration":
		fmt.Fprintf(w, `{"token_endpoint":%q}`, i.URL+"/token")
	case r.URL.Path == "/token" && r.FormValue("refresh_token") == i.refreshToken:
		i.renewals++
		i.issue(i.lifetime)
		fmt.Fprintf(w, `{"access_token":"unused","id_token":%q,"refresh_token":%q}`, i.idToken, i.refreshToken)
	case r.URL.Path == "/version" && r.Header.Get("Authorization") == "Bearer "+i.idToken:
		fmt.Fprint(w, `{"gitVersion":"v1.34.3"}`)
	default:
		w.WriteHeader(http.StatusUnauthorized)
	}
}

// logIn starts the issuer, and returns a kubeconfig whose ID token has that long left.
func (i *issuer) logIn(t *testing.T, left time.Duration) (path string) {
	i.Server = httptest.NewTLSServer(i)
	t.Cleanup(i.Close)
	i.issue(left)
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: i.Certificate().Raw})
	path = filepath.Join(t.TempDir(), "config")
	NewWithT(t).Expect(clientcmd.WriteToFile(api.Config{
		Clusters: map[string]*api.Cluster{"c": {Server: i.URL, CertificateAuthorityData: authority}},
		AuthInfos: map[string]*api.AuthInfo{"other": {Token: "other"},
			"me": {AuthProvider: &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
				"idp-issuer-url": i.URL, "idp-certificate-authority-data": base64.StdEncoding.EncodeToString(authority),
				"client-id": "kubectl", "id-token": i.idToken, "refresh-token": i.refreshToken,
			}}}},
		Contexts:       map[string]*api.Context{"c": {Cluster: "c", AuthInfo: "me"}},
		CurrentContext: "c",
	}, path)).To(Succeed())
	return path
}

func TestAnOIDCKubeconfigIsUnchangedWhileItsRefreshTokenIsValid(t *testing.T) {
	for left, renewals := range map[time.Duration]int{time.Hour: 0, -time.Hour: 1} {
		g, i := NewWithT(t), &issuer{lifetime: time.Hour}
		path := i.logIn(t, left)
		before, err := os.ReadFile(path)
		g.Expect(err).NotTo(HaveOccurred())
		cluster, err := existing.Connect(t.Context(), path, "")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(cluster.Version).To(Equal("v1.34.3"))
		g.Expect(cluster.Close()).To(Succeed())
		g.Expect(i.renewals).To(Equal(renewals))
		g.Expect(os.ReadFile(path)).To(Equal(before))
	}
}

func TestRotatedOIDCTokensReachEveryClientAndTheUser(t *testing.T) {
	g, i := NewWithT(t), &issuer{rotates: true} // Each ID token is due for renewal at once.
	path := i.logIn(t, 0)
	cluster, err := existing.Connect(t.Context(), path, "")
	g.Expect(err).NotTo(HaveOccurred())
	var clients []kubernetes.Interface
	for range 3 { // As the processes of a run do, all before any has renewed the login.
		config, err := credentials.Load(cluster.Kubeconfig())
		g.Expect(err).NotTo(HaveOccurred())
		clients = append(clients, kubernetes.NewForConfigOrDie(config))
	}
	for _, client := range clients {
		g.Expect(client.Discovery().ServerVersionWithContext(t.Context())).Error().To(Succeed())
	}
	g.Expect(cluster.Close()).To(Succeed())
	g.Expect(i.renewals).To(Equal(4))

	file, err := clientcmd.LoadFromFile(path)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(file.AuthInfos["me"].AuthProvider.Config).To(HaveKeyWithValue("refresh-token", i.refreshToken))
	g.Expect(file.AuthInfos).To(HaveKey("other"))
}

func TestAnExpiredOIDCLoginIsReported(t *testing.T) {
	i := &issuer{}
	path := i.logIn(t, -time.Hour)
	i.refreshToken = "revoked"
	NewWithT(t).Expect(existing.Connect(t.Context(), path, "")).Error().
		To(MatchError(MatchRegexp(`(?s)the login in .*config can't be renewed: .*log in again$`)))
}
