package kubesim

import (
	"context"
	"net/http"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
)

const providerName = "kubesim"

// byKubeconfig holds the clusters, by the path of their file.
var byKubeconfig sync.Map

// A kubeconfig cannot name a transport, but the authentication plugin that it names can replace one.
func init() {
	_ = rest.RegisterAuthProviderPlugin(providerName,
		func(_ string, config map[string]string, _ rest.AuthProviderConfigPersister) (rest.AuthProvider, error) {
			stored, _ := byKubeconfig.Load(config["path"])
			cluster, _ := stored.(*Cluster)
			return provider{cluster}, nil
		})
}

type provider struct{ cluster *Cluster }

func (provider) Login() error { return nil }

func (p provider) WrapTransport(http.RoundTripper) http.RoundTripper {
	return transport.NewBearerAuthRoundTripper(Admin, p.cluster)
}

// WriteKubeconfig writes a file with which code in this process is the administrator, until ctx ends.
func (c *Cluster) WriteKubeconfig(ctx context.Context, path string) error {
	byKubeconfig.Store(path, c)
	context.AfterFunc(ctx, func() { byKubeconfig.Delete(path) })
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"local": {Server: "https://kubernetes.test"}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"user": {
			AuthProvider: &clientcmdapi.AuthProviderConfig{Name: providerName, Config: map[string]string{"path": path}},
		}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "user"}},
		CurrentContext: "local",
	}, path)
}
