package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/inventory"
)

func newRestart() *cobra.Command {
	command := &cobra.Command{
		Use: "restart [KIND/]NAME", Short: "Replace a pool's runners, as a new template would",
		Long: "Restart writes the time into the pool's template. Idle runners are then replaced " +
			"a few at a time, and busy ones after their job. Caches are kept.",
		Args: cobra.ExactArgs(1),
	}
	flags := addClusterFlags(command)
	command.ValidArgsFunction = flags.poolNames()
	command.RunE = func(command *cobra.Command, args []string) error {
		cluster, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		pool, err := findPool(command.Context(), cluster, namespace, args[0])
		if err == nil {
			err = restart(command.Context(), cluster, pool)
		}
		if err == nil {
			fmt.Fprintf(command.OutOrStdout(),
				"%[1]s is restarting; follow it with: paddock status -n %[2]s -w %[1]s\n",
				pool.Reference(), namespace)
		}
		return err
	}
	return command
}

func findPool(ctx context.Context, cluster client.Reader, namespace, name string) (inventory.Pool, error) {
	pools, err := statusOptions{pool: name}.read(ctx, cluster, namespace)
	switch {
	case err != nil:
		return inventory.Pool{}, err
	case name == "":
		return inventory.Pool{}, errors.New("name a pool; list them with: paddock status")
	case len(pools) > 1:
		return inventory.Pool{}, fmt.Errorf("several pools are named %s; write %s or %s", name,
			pools[0].Reference(), pools[1].Reference())
	default:
		return pools[0], nil
	}
}

func restart(ctx context.Context, cluster client.Writer, pool inventory.Pool) error {
	patch := fmt.Sprintf(`{"metadata":{"annotations":{%q:%q}}}`, v1alpha1.AnnotationRestartedAt,
		time.Now().UTC().Format(time.RFC3339Nano))
	switch pool.Kind {
	case v1alpha1.KindPod:
		return fmt.Errorf("%s has no template that Paddock could roll; restart what made it, or make it again",
			pool.Reference())
	case v1alpha1.KindRunner:
	default:
		patch = `{"spec":{"template":` + patch + `}}`
	}
	// Flux takes back the fields of any manager whose name starts with kubectl, which would restart the pool again.
	return cluster.Patch(ctx, pool.Object, client.RawPatch(types.MergePatchType, []byte(patch)),
		client.FieldOwner("paddock-restart"))
}
