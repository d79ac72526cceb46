package cli

import (
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/why"
)

// complete gives a flag its completions.
func complete(command *cobra.Command, flag string, with cobra.CompletionFunc) {
	_ = command.RegisterFlagCompletionFunc(flag, with) // It fails only for a flag that does not exist.
}

// completion asks the cluster, for as long as someone will wait after pressing Tab.
func (t *target) completion(list func(context.Context) ([]string, error)) cobra.CompletionFunc {
	return func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
		t.overrides.Timeout, t.allNamespaces = "3s", false
		if t.connect() == nil {
			names, _ = list(context.Background()) // A shell has no place for an error.
		}
		return slices.DeleteFunc(names, func(name string) bool { return string(text(name)) != name }),
			cobra.ShellCompDirectiveNoFileComp
	}
}

// ofPools completes whatever names gives for each pool of the namespace.
func (t *target) ofPools(names func(inventory.Pool) []string) cobra.CompletionFunc {
	return t.completion(func(ctx context.Context) (all []string, _ error) {
		pools, err := inventory.Reader{Cluster: t.cluster, IsLive: true, WithoutRunners: true}.Read(ctx, t.namespace)
		for _, pool := range pools {
			all = append(all, names(pool)...)
		}
		return slices.Compact(slices.Sorted(slices.Values(all))), err
	})
}

func poolName(pool inventory.Pool) []string { return []string{pool.Name} }

func (t *target) addCompletions(command *cobra.Command) {
	command.ValidArgsFunction = cobra.NoFileCompletions
	namespaces := func(ctx context.Context) ([]string, error) { return why.Namespaces(ctx, t.cluster) }
	complete(command, "namespace", t.completion(namespaces))
	complete(command, "context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, err := t.rules.Load()
		if err != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
	})
}
