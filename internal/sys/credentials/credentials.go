// Package credentials generates the certificates and kubeconfigs of a run, and loads kubeconfigs.
package credentials

import (
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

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
