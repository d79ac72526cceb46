package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/paddock/paddock/internal/report/inventory"
)

// poolChoice is the pools that a command line names.
type poolChoice struct {
	*target
	selector string
	// pool is NAME or KIND/NAME, or empty for all.
	pool string
}

// read gives the pools as users wrote them. A single size comes only to whoever names its RunnerSet.
func (c poolChoice) read(ctx context.Context, reader inventory.Reader) ([]inventory.Pool, error) {
	selector, err := labels.Parse(c.selector)
	if err != nil {
		return nil, fmt.Errorf("--selector: %w", err)
	}
	reader.Cluster, reader.IsLive = c.cluster, true
	all, err := reader.Read(ctx, c.namespace)
	isLeftOut := func(p inventory.Pool) bool {
		named := c.pool == "" || c.pool == p.Name || strings.EqualFold(c.pool, p.Kind+"/"+p.Name)
		return !named || !selector.Matches(labels.Set(p.Object.GetLabels()))
	}
	pools := slices.DeleteFunc(inventory.Fold(all), isLeftOut)
	if err != nil || len(pools) > 0 || c.pool == "" {
		return pools, err
	}
	if pools = slices.DeleteFunc(all, isLeftOut); len(pools) == 0 {
		err = fmt.Errorf("there is no pool %s in %s; list them with: paddock status -A", c.pool,
			cmp.Or(c.namespace, "any namespace"))
	}
	return pools, err
}
