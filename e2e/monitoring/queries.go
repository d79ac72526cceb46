package monitoring

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/prometheus/prometheus/model/labels"
	"github.com/prometheus/prometheus/promql/parser"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/e2e/tools"
)

const alertsFile, dashboardFile = "alerts.yaml", "dashboard.json"

func shipped(name string) string {
	return filepath.Join(tools.Root(), "manifests", "chart", "monitoring", name)
}

// query is a rule, or a panel's target.
type query struct{ Alert, Expr string }

func read(name string) (queries []query, _ error) {
	var file struct {
		Groups []struct{ Rules []query }
		Panels []struct{ Targets []query }
	}
	text, err := os.ReadFile(shipped(name))
	if err == nil {
		err = yaml.Unmarshal(text, &file)
	}
	for _, group := range file.Groups {
		queries = append(queries, group.Rules...)
	}
	for _, panel := range file.Panels {
		queries = append(queries, panel.Targets...)
	}
	if err == nil && len(queries) == 0 {
		err = fmt.Errorf("%s has no queries", name)
	}
	return queries, err
}

// Queries are those of the dashboard and the rules. An alert gives what it compares with its thresholds, since it has
// data itself only while it fires. Each metric for which namespaceOf gives a namespace is read only in that.
func Queries(namespaceOf func(metric string) string) (queries []string, _ error) {
	variables := strings.NewReplacer("$__rate_interval", "5m", "$namespace", ".*")
	for _, name := range []string{alertsFile, dashboardFile} {
		found, err := read(name)
		if err != nil {
			return nil, err
		}
		for _, q := range found {
			expression, err := parser.NewParser(parser.Options{}).ParseExpr(variables.Replace(q.Expr))
			if err != nil {
				return nil, fmt.Errorf("%s: %w", q.Expr, err)
			}
			narrow(expression, namespaceOf)
			queries = append(queries, measures(expression)...)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(queries))), nil
}

func narrow(expression parser.Expr, namespaceOf func(metric string) string) {
	parser.Inspect(expression, func(node parser.Node, _ []parser.Node) error {
		if selector, ok := node.(*parser.VectorSelector); ok && namespaceOf(selector.Name) != "" {
			selector.LabelMatchers = append(selector.LabelMatchers,
				labels.MustNewMatcher(labels.MatchEqual, "namespace", namespaceOf(selector.Name)))
		}
		return nil
	})
}

// measures are the parts of an expression without its conditions.
func measures(expression parser.Expr) []string {
	switch e := expression.(type) {
	case *parser.BinaryExpr:
		if e.Op.IsComparisonOperator() || e.Op.IsSetOperator() {
			return append(measures(e.LHS), measures(e.RHS)...)
		}
	case *parser.Call:
		if e.Func.Name == "absent" {
			return measures(e.Args[0])
		}
	}
	if expression.Type() == parser.ValueTypeScalar {
		return nil
	}
	return []string{expression.String()}
}
