package credentials

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"

	"github.com/rollcall/rollcall/internal/sys/secret"
)

// startServer returns the kubeconfig of a TLS server that echoes each request's Authorization header.
func startServer(t *testing.T, token string) string {
	g := NewWithT(t)
	serving, err := NewServingCert()
	g.Expect(err).NotTo(HaveOccurred())
	certificate, err := tls.X509KeyPair(serving.Cert, serving.Key)
	g.Expect(err).NotTo(HaveOccurred())
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Authorization", r.Header.Get("Authorization"))
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	t.Cleanup(server.Close)
	path := filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(Access{URL: server.URL, CA: serving.CA, Token: token}.WriteKubeconfig(path)).To(Succeed())
	return path
}

// authorizationSent loads a kubeconfig of startServer, and returns the header that a client sends with it.
func authorizationSent(kubeconfig string) (string, error) {
	config, err := Load(kubeconfig)
	if err != nil {
		return "", err
	}
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return "", err
	}
	response, err := client.Get(config.Host)
	if err != nil {
		return "", err
	}
	return response.Header.Get("Authorization"), response.Body.Close()
}

func TestAKubeconfigIsPrivateAndReachesItsServer(t *testing.T) {
	g, kubeconfig := NewWithT(t), startServer(t, "a-token")
	g.Expect(os.Stat(kubeconfig)).To(HaveField("Mode()", os.FileMode(0o600)))
	g.Expect(authorizationSent(kubeconfig)).To(Equal("Bearer a-token"))
	g.Expect(Load(kubeconfig)).To(And(HaveField("QPS", BeNumerically("<", 0)), HaveField("ContentType", HaveSuffix("protobuf"))))
}

func TestACertificateIsValidForLoopbackAndTheGivenAddresses(t *testing.T) {
	g := NewWithT(t)
	serving, err := NewServingCert(net.IPv4(127, 0, 0, 2))
	g.Expect(err).NotTo(HaveOccurred())
	pair, err := tls.X509KeyPair(serving.Cert, serving.Key)
	g.Expect(err).NotTo(HaveOccurred())
	for _, host := range []string{"localhost", "127.0.0.1", "127.0.0.2"} {
		g.Expect(pair.Leaf.VerifyHostname(host)).To(Succeed())
	}
	g.Expect(pair.Leaf.VerifyHostname("127.0.0.3")).To(BeAssignableToTypeOf(x509.HostnameError{}))
}

// These are the checks by which rustls and OpenSSL's strict mode go beyond Go's.
func TestACertificateIsALeafUnderAnAuthority(t *testing.T) {
	g := NewWithT(t)
	serving, err := NewServingCert()
	g.Expect(err).NotTo(HaveOccurred())
	chain, err := cert.ParseCertsPEM(append(serving.Cert, serving.CA...))
	g.Expect(chain, err).To(HaveExactElements(HaveField("IsCA", false), HaveField("KeyUsage", x509.KeyUsageCertSign)))
	g.Expect(chain[0].CheckSignatureFrom(chain[1])).To(Succeed())
	g.Expect(chain[0].AuthorityKeyId).To(And(Not(BeEmpty()), Equal(chain[1].SubjectKeyId)))
	g.Expect(chain[0].Subject).NotTo(Equal(chain[1].Subject))
}

func idToken(expiry time.Time) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"exp": %d}`, expiry.Unix())) + ".signature"
}

// useOIDC gives a kubeconfig an expired ID token, and an issuer that accepts each refresh token only once.
func useOIDC(t *testing.T, kubeconfig, refreshToken, renewed string) {
	var used atomic.Bool
	issuer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if r.URL.Path != "/token" {
			fmt.Fprintf(w, `{"token_endpoint": "http://%s/token"}`, r.Host)
			return
		}
		reused := used.Swap(true)
		if reused || r.FormValue("refresh_token") != "first-refresh-token" {
			http.Error(w, `{"error": "invalid_grant"}`, http.StatusBadRequest)
			return
		}
		fmt.Fprintf(w, `{"access_token": "a", "id_token": %q, "refresh_token": "second-refresh-token"}`, renewed)
	}))
	t.Cleanup(issuer.Close)
	file, err := clientcmd.LoadFromFile(kubeconfig)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	file.AuthInfos[ContextName].AuthProvider = &api.AuthProviderConfig{Name: "oidc", Config: map[string]string{
		"idp-issuer-url": issuer.URL, "client-id": "rollcall", "id-token": idToken(time.Now().Add(-time.Hour)), RefreshTokenKey: refreshToken,
	}}
	NewWithT(t).Expect(clientcmd.WriteToFile(*file, kubeconfig)).To(Succeed())
}

func TestClientsOfOneKubeconfigShareARenewedLogin(t *testing.T) {
	g, kubeconfig, renewed := NewWithT(t), startServer(t, ""), idToken(time.Now().Add(time.Hour))
	useOIDC(t, kubeconfig, "first-refresh-token", renewed)
	for range 2 {
		g.Expect(authorizationSent(kubeconfig)).To(Equal("Bearer " + renewed))
	}
	file, err := clientcmd.LoadFromFile(kubeconfig)
	g.Expect(CurrentAuthProvider(file).Config, err).To(HaveKeyWithValue(RefreshTokenKey, "second-refresh-token"))
	g.Expect(secret.Mask(renewed + " second-refresh-token")).To(Equal("[token] [token]"))
}

func TestARejectedRefreshTokenIsALoginError(t *testing.T) {
	kubeconfig := startServer(t, "")
	useOIDC(t, kubeconfig, "revoked-refresh-token", "")
	isLoginError := func(err error) bool { return errors.As(err, new(LoginError)) }
	NewWithT(t).Expect(authorizationSent(kubeconfig)).Error().To(Satisfy(isLoginError))
}
