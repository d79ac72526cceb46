package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/inventory"
	"github.com/paddock/paddock/reconcile/condition"
	"github.com/paddock/paddock/reconcile/pool"
)

type statusOptions struct {
	allNamespaces, watch bool
	selector             string
	// pool is NAME or KIND/NAME, or empty for all.
	pool string
}

func newStatus() *cobra.Command {
	var o statusOptions
	command := &cobra.Command{
		Use: "status [[KIND/]NAME]", Short: "List the pools of runners, or the runners of one pool",
		Args: cobra.MaximumNArgs(1),
	}
	flags := addClusterFlags(command)
	command.ValidArgsFunction = flags.poolNames()
	command.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the pools of every namespace.")
	command.Flags().BoolVarP(&o.watch, "watch", "w", false, "Print again whenever something changes.")
	chosen := addOutputFlag(command)
	command.Flags().StringVarP(&o.selector, "selector", "l", "", "Only pools with these labels.")
	command.RunE = func(command *cobra.Command, args []string) error {
		cluster, namespace, err := flags.connect()
		if err != nil {
			return err
		}
		if o.pool = strings.Join(args, ""); o.allNamespaces {
			namespace = ""
		}
		return o.run(command.Context(), cluster, namespace, *chosen, newOutput(command))
	}
	return command
}

func (o statusOptions) run(ctx context.Context, cluster client.Reader, namespace string, as format, out output) error {
	last := ""
	return repeat(ctx, o.watch, func() error {
		pools, err := o.read(ctx, cluster, namespace)
		if err != nil {
			return err
		}
		current := toJSON(pools)
		switch {
		case current == last:
		case as == formatJSON:
			fmt.Fprint(out, current)
		default:
			o.printTables(out, pools, last != "")
		}
		last = current
		return nil
	})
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

func (o statusOptions) printTables(out output, pools []inventory.Pool, again bool) {
	if again {
		out.line("")
	}
	if len(pools) == 0 && o.allNamespaces {
		out.line("No pools found.")
		return
	}
	if len(pools) == 0 {
		out.line("No pools found. Add -A to look in every namespace.")
		return
	}
	rows := [][]cell{
		append(heading("NAMESPACE POOL SCOPE DESIRED STARTING IDLE BUSY DRAINING"), out.paint(plain, "STATE"), "AGE"),
	}
	for _, p := range pools {
		rows = append(rows, []cell{
			text(p.Namespace), text(p.Reference()), textOrDash(p.Scope), number(p.Desired),
			number(p.Count(pool.StateStarting)), number(p.Count(pool.StateIdle)), number(p.Count(pool.StateBusy)),
			number(p.Count(pool.StateDraining)), out.paint(colourOf(p.State), text(cmp.Or(p.Reason, "Unknown"))),
			age(p.Created),
		})
	}
	out.table(rows)
	for _, p := range pools {
		if o.pool != "" {
			printRunners(out, p)
		}
		if p.Warning != "" {
			out.line("\n%s %s/%s: %s", out.paint(yellow, "warning:"), text(p.Namespace), text(p.Name), text(p.Warning))
		}
	}
}

func printRunners(out output, p inventory.Pool) {
	out.line("\n%s\n", text(cmp.Or(p.Message, "the operator has not reported on this pool")))
	rows := [][]cell{heading("POD STATE AGE NODE JOB")}
	for _, r := range p.Runners {
		rows = append(rows, []cell{text(r.Pod), text(r.State), age(r.Created), textOrDash(r.Node), textOrDash(r.Job)})
	}
	out.table(rows)
}

func age(since time.Time) cell { return cell(duration.HumanDuration(time.Since(since))) }

func colourOf(state condition.State) colour {
	switch {
	case state.IsReady():
		return green
	case state.Reason.NeedsAction():
		return red
	default:
		return yellow
	}
}
