package cli

import (
	"cmp"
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

// target is the cluster and the namespace that a command works on.
// It is chosen by kubectl's own flags: --kubeconfig, --context, --namespace, --as and the rest.
type target struct {
	rules         *clientcmd.ClientConfigLoadingRules
	overrides     clientcmd.ConfigOverrides
	allNamespaces bool

	// These are set before the command runs. The namespace is empty for all.
	cluster   client.WithWatch
	config    *rest.Config
	namespace string
	// name is that of the kubeconfig's context.
	name string
}

func addTarget(command *cobra.Command) *target {
	flags := command.Flags()
	t := &target{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	flags.StringVar(&t.rules.ExplicitPath, "kubeconfig", "", "Path of the kubeconfig file.")
	clientcmd.BindOverrideFlags(&t.overrides, flags, clientcmd.RecommendedConfigOverrideFlags(""))
	t.addCompletions(command)
	command.PreRunE = func(*cobra.Command, []string) error { return t.connect() }
	return t
}

func (t *target) connect() error {
	ctrl.SetLogger(logr.Discard())
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(t.rules, &t.overrides)
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return fmt.Errorf("no cluster is configured in %s; set KUBECONFIG or --kubeconfig",
			strings.Join(t.rules.GetLoadingPrecedence(), ", "))
	}
	if err == nil && !t.allNamespaces {
		t.namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return err
	}
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	file, _ := loader.RawConfig() // It has just been read.
	t.config, t.name = config, cmp.Or(t.overrides.CurrentContext, file.CurrentContext)
	t.cluster, err = client.NewWithWatch(config, client.Options{Scheme: operator.Scheme()})
	return err
}
