package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/internal/why"
)

// complete gives a flag its completions.
func complete(command *cobra.Command, flag string, with cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(flag, with) // It fails only for a flag that does not exist.
}

// completion asks the cluster, for as long as someone will wait after pressing Tab.
func (c *clusterFlags) completion(
	list func(ctx context.Context, cluster client.Reader, namespace string) ([]string, error),
) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		c.overrides.Timeout = "3s"
		if cluster, namespace, err := c.connect(); err == nil {
			names, _ = list(context.Background(), cluster, namespace) // A shell has no place for an error.
		}
		return slices.DeleteFunc(names, func(name string) bool { return string(text(name)) != name }),
			cobra.ShellCompDirectiveNoFileComp
	}
}

// ofPools completes whatever names gives for each pool of the namespace.
func (c *clusterFlags) ofPools(names func(inventory.Pool) []string) cobra.CompletionFunc {
	return c.completion(func(ctx context.Context, cluster client.Reader, namespace string) (all []string, _ error) {
		pools, err := inventory.Reader{Cluster: cluster, WithoutRunners: true}.Read(ctx, namespace)
		for _, pool := range pools {
			all = append(all, names(pool)...)
		}
		return slices.Compact(slices.Sorted(slices.Values(all))), err
	})
}

func (c *clusterFlags) poolNames() cobra.CompletionFunc {
	return c.ofPools(func(pool inventory.Pool) []string { return []string{pool.Name} })
}

func (c *clusterFlags) addCompletions(command *cobra.Command) {
	command.ValidArgsFunction = cobra.NoFileCompletions
	namespaces := func(ctx context.Context, cluster client.Reader, _ string) ([]string, error) {
		return why.Namespaces(ctx, cluster)
	}
	complete(command, "namespace", c.completion(namespaces))
	complete(command, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := c.rules.Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}
