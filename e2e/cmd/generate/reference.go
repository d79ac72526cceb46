package main

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/operator"
)

type documentedKind struct {
	goType reflect.Type
	schema *schema
}

// fieldPage has a section for each of our types, written when it is first met.
type fieldPage struct {
	strings.Builder
	done map[reflect.Type]bool
}

func (g *generator) fieldReference(kinds []documentedKind) error {
	page := &fieldPage{done: map[reflect.Type]bool{}}
	fmt.Fprintf(page,
		"<!-- %s -->\n\n# Field reference\n\nThe API is `%s`, and for the AutoscalingRunnerSet `%s`. "+
			"Types without a link are Kubernetes' own.\n", notice, v1alpha1.GroupVersion, githubv1alpha1.GroupVersion)
	slices.Reverse(kinds) // RunnerSet first.
	page.section(reflect.TypeFor[v1alpha1.RunnerConfig](), kinds[0].schema.Properties["spec"],
		"Every kind but the autoscaler and the AutoscalingRunnerSet has these fields, "+
			"and so does the annotation `"+v1alpha1.AnnotationConfig+"`.")
	for _, kind := range kinds {
		page.section(kind.goType, *kind.schema, kind.schema.Description)
	}
	return g.write("docs/fields.md", []byte(page.String()))
}

func (p *fieldPage) section(t reflect.Type, s schema, about string) {
	if p.done[t] {
		return
	}
	p.done[t] = true
	if s.Items != nil {
		s = *s.Items.Schema
	} else if s.AdditionalProperties != nil {
		s = *s.AdditionalProperties.Schema
	}
	fields, config := jsonFields(t), reflect.TypeFor[v1alpha1.RunnerConfig]()
	if _, embeds := t.FieldByName(config.Name()); embeds {
		about = "All of [RunnerConfig](#runnerconfig), and:"
		maps.DeleteFunc(fields, func(name string, _ reflect.Type) bool { return jsonFields(config)[name] != nil })
	}
	if _, isKind := fields["kind"]; isKind && fields["spec"] != nil {
		fields = map[string]reflect.Type{"spec": fields["spec"], "status": fields["status"]}
	}
	fmt.Fprintf(p, "\n## %s\n", t.Name())
	if about != "" {
		fmt.Fprintf(p, "\n%s\n", cell(about))
	}
	if len(fields) == 0 {
		p.WriteString("\nWrite it as `{}`.\n")
		return
	}
	p.WriteString("\n| Field | Type | Meaning |\n|---|---|---|\n")
	names := slices.Sorted(maps.Keys(fields))
	for _, name := range names {
		fmt.Fprintf(p, "| `%s` | %s | %s |\n", name, typeName(fields[name]), cell(s.Properties[name].Description))
	}
	for _, name := range names {
		if inner := element(fields[name]); isOurs(inner) && inner.Kind() == reflect.Struct {
			p.section(inner, s.Properties[name], "")
		}
	}
}

func typeName(t reflect.Type) string {
	switch {
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "list of " + typeName(t.Elem())
	case t.Kind() == reflect.Map && isOurs(element(t)):
		return "map of " + typeName(t.Elem())
	case t.Kind() == reflect.Struct && isOurs(t):
		return fmt.Sprintf("[%s](#%s)", t.Name(), strings.ToLower(t.Name()))
	case t.Kind() == reflect.Struct:
		return t.Name()
	default:
		return t.Kind().String()
	}
}

func cell(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "|", `\|`)
}

func (g *generator) flagReference(context.Context) error {
	flags := pflag.NewFlagSet("paddock", pflag.ContinueOnError)
	flags.SortFlags = false
	(&operator.Options{}).AddFlags(flags)
	var page strings.Builder
	fmt.Fprintf(&page, "<!-- %s -->\n\n# Flags\n\nThese are the operator's, as `paddock help flags` lists them. "+
		"A flag beats the variable in brackets. In the chart, a flag that has no value of its own goes into "+
		"`extraArgs`.\n\n| Flag | Default | Meaning |\n|---|---|---|\n", notice)
	flags.VisitAll(func(flag *pflag.Flag) {
		value := strings.Trim(flag.DefValue, "[]")
		if value != "" {
			value = "`" + value + "`"
		}
		fmt.Fprintf(&page, "| `--%s` | %s | %s |\n", flag.Name, value, cell(flag.Usage))
	})
	return g.write("docs/flags.md", []byte(page.String()))
}
