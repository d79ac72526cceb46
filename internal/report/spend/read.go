package spend

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/report/inventory"
)

// Read answers a query from the operators' own totals, which no team can edit. For one namespace, whoever may not read
// those gets the team's copy. live must not be a cache.
func Read(ctx context.Context, live client.Reader, q Query) (*Report, error) {
	if err := q.Check(); err != nil {
		return nil, err
	}
	mayUseCopy := q.Namespace != "" && q.Home == ""
	homes, err := findHomes(ctx, live, q)
	var all *tally
	if err == nil {
		all, err = readAll(ctx, live, q, homes)
	}
	_, isUnsure := errors.AsType[severalHomes](err)
	if mayUseCopy && (apierrors.IsForbidden(err) || isUnsure || err == nil && len(homes) == 0) {
		all, err = readAll(ctx, live, q, []string{""})
	}
	switch {
	case apierrors.IsForbidden(err) && q.Namespace == "":
		return nil, fmt.Errorf("%w; name your own namespace with -n, or the operator's with --operator-namespace", err)
	case err != nil:
		return nil, err
	case q.By == ByJob:
		return all.report(allowedSizes(ctx, live, q.Namespace)), nil
	default:
		return all.report(nil), nil
	}
}

// severalHomes are namespaces that look like an operator's, as a team can make its own do.
type severalHomes []string

func (s severalHomes) Error() string {
	return "several namespaces have totals, and you may not read which are Paddock's: " + strings.Join(s, ", ") +
		"; name the operator's with --operator-namespace"
}

// findHomes gives the namespaces of the cluster's operators.
func findHomes(ctx context.Context, live client.Reader, q Query) (homes []string, _ error) {
	if q.Home != "" {
		return []string{q.Home}, nil
	}
	installations, err := inventory.Installations(ctx, live)
	if err != nil && !apierrors.IsForbidden(err) { // The role view does not show them.
		return nil, err
	}
	for _, installation := range installations {
		homes = append(homes, installation.Namespace())
	}
	if len(homes) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(homes))), nil
	}
	if homes, err = usage.Homes(ctx, live); len(homes) > 1 {
		return nil, severalHomes(homes)
	}
	return homes, err
}

// readAll sums the totals of those homes, each at its own prices. An empty home stands for the team's copy.
func readAll(ctx context.Context, live client.Reader, q Query, homes []string) (*tally, error) {
	all := newTally(q)
	for _, home := range homes {
		from := &source{isCopy: home == ""}
		var err error
		from.Result, err = usage.Read(ctx, live,
			usage.Query{Home: home, Namespace: q.Namespace, From: all.from, To: all.to, Detail: q.By.detail()},
			func(day usage.Day, row usage.Row) { all.add(from, day, &row) })
		if err != nil {
			return nil, fmt.Errorf("read the totals: %w", err)
		}
		all.sources = append(all.sources, from)
	}
	return all, nil
}

// allowedSizes has each namespace's annotation. One that cannot be read is taken to allow every size.
func allowedSizes(ctx context.Context, live client.Reader, only string) map[string]v1alpha1.Patterns {
	allowed := map[string]v1alpha1.Patterns{}
	note := func(namespace *corev1.Namespace) {
		if text, isSet := namespace.Annotations[v1alpha1.AnnotationAllowedSizes]; isSet {
			allowed[namespace.Name], _ = v1alpha1.ParsePatterns(text)
		}
	}
	var namespace corev1.Namespace
	if only == "" {
		_ = inventory.Each(ctx, live, &corev1.NamespaceList{}, note)
	} else if live.Get(ctx, client.ObjectKey{Name: only}, &namespace) == nil {
		note(&namespace)
	}
	return allowed
}
