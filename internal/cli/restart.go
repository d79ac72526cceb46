package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/report/inventory"
)

func newRestart() *cobra.Command {
	command := &cobra.Command{
		Use: "restart {[KIND/]NAME | -l SELECTOR | -A}", Short: "Replace the runners of pools, as a new template would",
		Long: "Restart writes the time into each pool's template. Idle runners are then replaced " +
			"a few at a time, and busy ones after their job. Caches are kept.",
		Args: cobra.MaximumNArgs(1),
	}
	o := poolChoice{target: addTarget(command)}
	command.ValidArgsFunction = o.ofPools(func(pool inventory.Pool) []string {
		if pool.SizeOf() != "" {
			return nil
		}
		return poolName(pool)
	})
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Restart the pools of every namespace.")
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "Only pools with these labels.")
	command.RunE = func(command *cobra.Command, args []string) error {
		// A variable that a script has not set must not restart everything.
		switch o.pool = strings.Join(args, ""); {
		case command.Flags().Changed("selector") && strings.TrimSpace(o.selector) == "":
			return errors.New("--selector is empty; write one such as team=web")
		case o.pool == "" && (len(args) > 0 || o.selector == "" && !o.allNamespaces):
			return errors.New("name a pool, or choose some with -l or -A; list them with: paddock status")
		}
		return restartEach(command.Context(), o, output{Writer: command.OutOrStdout()})
	}
	return command
}

// restartEach goes on after a failure, so that one team's pool holds up no other.
func restartEach(ctx context.Context, o poolChoice, out output) error {
	pools, err := o.read(ctx, inventory.Reader{WithoutRunners: true})
	switch {
	case err != nil:
		return err
	case len(pools) == 0:
		return errors.New("no pool matches; list them with: paddock status -A")
	case len(pools) > 1 && o.pool != "" && !o.allNamespaces:
		return fmt.Errorf("several pools are named %s; write %s or %s", o.pool,
			pools[0].Reference(), pools[1].Reference())
	}
	for _, pool := range pools {
		if o.pool == "" && pool.Adapter.Key().IsLoose() {
			continue // It ends with its job.
		}
		if failure := restart(ctx, o.cluster, pool); failure != nil {
			err = errors.Join(err, fmt.Errorf("in namespace %s: %w", pool.Namespace, failure))
		} else {
			out.line("%[1]s is restarting; follow it with: paddock status -n %[2]s -w %[1]s",
				text(pool.Reference()), text(pool.Namespace))
		}
	}
	return err
}

func restart(ctx context.Context, cluster client.Writer, pool inventory.Pool) error {
	switch {
	case pool.Adapter.Key().IsLoose():
		return fmt.Errorf("%s has no template that Paddock could roll; restart what made it, or make it again",
			pool.Reference())
	case pool.SizeOf() != "":
		return fmt.Errorf("%s shares its template with the other sizes of its pool; run: paddock restart -n %s %s",
			pool.Reference(), pool.Namespace, pool.Manifest())
	}
	patch := pool.Adapter.Kind.PatchPod(fmt.Sprintf(`"metadata": {"annotations": {%q: %q}}`,
		v1alpha1.AnnotationRestartedAt, time.Now().UTC().Format(time.RFC3339Nano)))
	// Flux takes back the fields of any manager whose name starts with kubectl, which would restart the pool again.
	return cluster.Patch(ctx, pool.Object, client.RawPatch(types.MergePatchType, []byte(patch)),
		client.FieldOwner("paddock-restart"))
}
