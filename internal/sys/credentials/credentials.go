// Package credentials generates the certificates and kubeconfigs of a run, and loads kubeconfigs.
package credentials

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	"k8s.io/client-go/kubernetes"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/keyutil"
)

// ServingCert is a self-signed certificate and its key, in PEM. Clients use Cert as their certificate authority.
type ServingCert struct{ Cert, Key []byte }

// NewServingCert generates a certificate that is valid for loopback and for the given addresses.
func NewServingCert(addresses ...net.IP) (ServingCert, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return ServingCert{}, err
	}
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "rollcall"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().AddDate(0, 1, 0),
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		DNSNames:              []string{"localhost"},
		IPAddresses:           append([]net.IP{net.IPv4(127, 0, 0, 1)}, addresses...),
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return ServingCert{}, err
	}
	keyPEM, err := keyutil.MarshalPrivateKeyToPEM(key)
	return ServingCert{pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), keyPEM}, err
}

// ContextName is the name of the only context in each kubeconfig that rollcall writes.
const ContextName = "rollcall"

// Access is what a client needs to reach a server with a token.
type Access struct {
	URL   string
	CA    []byte
	Token string
}

// WriteKubeconfig writes a kubeconfig that only the user can read.
func (a Access) WriteKubeconfig(path string) error {
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{ContextName: {Server: a.URL, CertificateAuthorityData: a.CA}},
		AuthInfos:      map[string]*api.AuthInfo{ContextName: {Token: a.Token}},
		Contexts:       map[string]*api.Context{ContextName: {Cluster: ContextName, AuthInfo: ContextName}},
		CurrentContext: ContextName,
	}, path)
}

// Connect loads a kubeconfig as Load does, and returns a client for it too.
func Connect(path string) (*rest.Config, kubernetes.Interface, error) {
	config, err := Load(path)
	if err != nil {
		return nil, nil, err
	}
	client, err := kubernetes.NewForConfig(config)
	return config, client, err
}

// Load reads a kubeconfig, without merging any other, and applies WithClientDefaults. If the kubeconfig has an auth-provider,
// renewed tokens are written back to the file.
func Load(kubeconfig string) (*rest.Config, error) {
	file, err := clientcmd.LoadFromFile(kubeconfig)
	if err != nil {
		return nil, err
	}
	config, err := clientcmd.NewDefaultClientConfig(*file, nil).ClientConfig()
	if err == nil && config.AuthProvider != nil {
		err = shareLogin(config, kubeconfig)
	}
	if err != nil {
		return nil, err
	}
	return WithClientDefaults(config), nil
}

// WithClientDefaults modifies config for rollcall's own clients, and returns it: protobuf, and no rate limit, compression or warnings.
func WithClientDefaults(config *rest.Config) *rest.Config {
	config.QPS = -1
	config.UserAgent = "rollcall"
	config.ContentType = "application/vnd.kubernetes.protobuf"
	config.DisableCompression = true
	config.WarningHandler = rest.NoWarnings{}
	return config
}
