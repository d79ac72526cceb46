package cli

import (
	"fmt"
	"strings"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/operator"
)

// clusterFlags are kubectl's own: --kubeconfig, --context, --namespace, --as and the rest.
type clusterFlags struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
}

func addClusterFlags(command *cobra.Command) *clusterFlags {
	flags := command.Flags()
	c := &clusterFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	flags.StringVar(&c.rules.ExplicitPath, "kubeconfig", "", "Path of the kubeconfig file.")
	clientcmd.BindOverrideFlags(&c.overrides, flags, clientcmd.RecommendedConfigOverrideFlags(""))
	c.addCompletions(command)
	return c
}

func (c *clusterFlags) connect() (cluster client.Client, namespace string, err error) {
	ctrl.SetLogger(logr.Discard())
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(c.rules, &c.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		err = fmt.Errorf("no cluster is configured in %s; set KUBECONFIG or --kubeconfig",
			strings.Join(c.rules.GetLoadingPrecedence(), ", "))
	}
	if err != nil {
		return nil, "", err
	}
	if namespace, _, err = loader.Namespace(); err != nil {
		return nil, "", err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	cluster, err = client.New(config, client.Options{Scheme: operator.Scheme()})
	return cluster, namespace, err
}
