package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/reconcile/pool"
)

type statusOptions struct {
	allNamespaces, watch bool
	output, selector     string
	// pool is NAME or KIND/NAME, or empty for all.
	pool string
}

func newStatus() *cobra.Command {
	var o statusOptions
	command := &cobra.Command{
		Use: "status [[KIND/]NAME]", Short: "List the pools of runners, or the runners of one pool",
		Args: cobra.MaximumNArgs(1),
	}
	flags := addClusterFlags(command.Flags())
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the pools of every namespace.")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "Print again whenever something changes.")
	command.Flags().StringVarP(&o.output, "output", "o", "table", "Either table or json.")
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "Only pools with these labels.")
	command.RunE = func(command *cobra.Command, args []string) error {
		if o.output != "table" && o.output != "json" {
			return fmt.Errorf("--output %q must be table or json", o.output)
		}
		cluster, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		if o.pool = strings.Join(args, ""); o.allNamespaces {
			namespace = ""
		}
		return o.run(command.Context(), cluster, namespace, command.OutOrStdout())
	}
	return command
}

func (o statusOptions) run(ctx context.Context, cluster client.Reader, namespace string, out io.Writer) error {
	for last := ""; ; {
		pools, err := o.read(ctx, cluster, namespace)
		if err != nil {
			return ignoreInterrupt(err)
		}
		current, _ := json.MarshalIndent(pools, "", "  ") // Plain data always encodes.
		switch {
		case string(current) == last:
		case o.output == "json":
			fmt.Fprintf(out, "%s\n", current)
		default:
			o.printTables(out, pools, last != "")
		}
		if last = string(current); !o.watch {
			return nil
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(2 * time.Second):
		}
	}
}

func (o statusOptions) read(ctx context.Context, cluster client.Reader, namespace string) ([]inventory.Pool, error) {
	selector, err := labels.Parse(o.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	pools, err := inventory.Read(ctx, cluster, namespace)
	pools = slices.DeleteFunc(pools, func(p inventory.Pool) bool {
		named := o.pool == "" || o.pool == p.Name || strings.EqualFold(o.pool, p.Kind+"/"+p.Name)
		return !named || !selector.Matches(labels.Set(p.Object.GetLabels()))
	})
	if err == nil && o.pool != "" && len(pools) == 0 {
		err = fmt.Errorf("there is no pool %s in %s; list them with: paddock status -A", o.pool,
			cmp.Or(namespace, "any namespace"))
	}
	return pools, err
}

func (o statusOptions) printTables(out io.Writer, pools []inventory.Pool, again bool) {
	if again {
		fmt.Fprintln(out)
	}
	if len(pools) == 0 {
		fmt.Fprintln(out, "No pools found. Add -A to look in every namespace.")
		return
	}
	age := func(created time.Time) string { return duration.HumanDuration(time.Since(created)) }
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	defer table.Flush()
	fmt.Fprintln(table, "NAMESPACE\tPOOL\tSCOPE\tDESIRED\tSTARTING\tIDLE\tBUSY\tDRAINING\tSTATE\tAGE")
	for _, p := range pools {
		fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%d\t%d\t%s\t%s\n", p.Namespace, p.Reference(),
			cmp.Or(p.Scope, "-"), p.Desired,
			p.Count(pool.StateStarting), p.Count(pool.StateIdle), p.Count(pool.StateBusy), p.Count(pool.StateDraining),
			cmp.Or(p.Reason, "Unknown"), age(p.Created))
	}
	for _, p := range pools {
		if o.pool == "" {
			break
		}
		fmt.Fprintf(table, "\n%s\n\nPOD\tSTATE\tAGE\tNODE\tJOB\n",
			cmp.Or(p.Message, "the operator has not reported on this pool"))
		for _, r := range p.Runners {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", r.Pod, r.State, age(r.Created), cmp.Or(r.Node, "-"),
				cmp.Or(r.Job, "-"))
		}
	}
}

// ignoreInterrupt keeps Ctrl-C in the middle of a read from being reported as a failure.
func ignoreInterrupt(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
