package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const auditPolicy = `apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules:
  - {level: Metadata, verbs: [create, update, patch, delete, deletecollection]}
  - {level: None}
`

func (c *Cluster) writeCredentials(context.Context) error {
	serviceAddress, _, _ := net.ParseCIDR(ServiceRange)
	serviceAddress[len(serviceAddress)-1] = 1
	certificate, key, certErr := cert.GenerateSelfSignedCertKey(c.options.Host, []net.IP{serviceAddress},
		[]string{"kubernetes.default.svc"})
	accountsKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	err := errors.Join(certErr, keyErr)

	var tokens strings.Builder
	for user, group := range map[string]string{
		UserAdmin: "system:masters", UserNode: "system:masters", UserControllerManager: "none", UserScheduler: "none",
	} {
		token := rand.Text()
		fmt.Fprintf(&tokens, "%s,%s,%s,%s\n", token, user, user, group)
		err = errors.Join(err, c.WriteKubeconfig(c.KubeconfigOf(user), token))
	}
	for name, data := range map[string][]byte{
		"server.crt": certificate, "server.key": key, "accounts.key": accountsKey,
		"tokens.csv": []byte(tokens.String()), "audit.yaml": []byte(auditPolicy),
	} {
		err = errors.Join(err, os.WriteFile(c.Path(name), data, 0o600))
	}
	return err
}

// KubeconfigOf is the file for one of the User constants.
func (c *Cluster) KubeconfigOf(user string) string {
	return c.Path(strings.TrimPrefix(user, "system:") + ".kubeconfig")
}

// WriteKubeconfig writes a file that reaches this cluster with the token.
func (c *Cluster) WriteKubeconfig(path, token string) error {
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			"local": {Server: "https://" + c.address, CertificateAuthority: c.Path("server.crt")},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"user": {Token: token}},
		Contexts:       map[string]*clientcmdapi.Context{"local": {Cluster: "local", AuthInfo: "user"}},
		CurrentContext: "local",
	}, path)
}
