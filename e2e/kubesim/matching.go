package kubesim

import (
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/google/cel-go/cel"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// selects reports whether a write is within a webhook's rules and selectors.
func (c *Cluster) selects(hook webhook, ask call, r review) bool {
	return slices.ContainsFunc(hook.Rules, func(rule registrationv1.RuleWithOperations) bool {
		return covers(rule.Operations, string(r.operation)) && covers(rule.APIGroups, ask.kind.Group) &&
			covers(rule.Resources, path.Join(ask.plural, ask.subresource))
	}) && matches(hook.NamespaceSelector, c.get(namespaces, types.NamespacedName{Name: ask.Namespace})) &&
		(matches(hook.ObjectSelector, r.before) || matches(hook.ObjectSelector, r.after))
}

func matches(selector *metav1.LabelSelector, o *object) bool {
	parsed, _ := metav1.LabelSelectorAsSelector(selector)
	return selector == nil || o != nil && parsed.Matches(labels.Set(o.GetLabels()))
}

func meetsConditions(hook webhook, request *admissionv1.AdmissionRequest, r review) (bool, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(request)
	if err != nil {
		return false, err
	}
	variables := map[string]any{"request": fields, "object": nil, "oldObject": nil}
	for name, o := range map[string]*object{"object": r.after, "oldObject": r.before} {
		if o != nil {
			variables[name] = o.Object
		}
	}
	for _, condition := range hook.MatchConditions {
		program, err := compile(condition.Expression)
		if err != nil {
			return false, err
		}
		if result, _, err := program.Eval(variables); err != nil {
			return false, fmt.Errorf("condition %s of webhook %s: %w", condition.Name, hook.Name, err)
		} else if result.Value() != true {
			return false, nil
		}
	}
	return true, nil
}

// programs holds each compiled expression.
var programs sync.Map

func compile(expression string) (cel.Program, error) {
	stored, _ := programs.Load(expression)
	if program, isKnown := stored.(cel.Program); isKnown {
		return program, nil
	}
	environment, err := cel.NewEnv(cel.OptionalTypes(), cel.Variable("request", cel.DynType),
		cel.Variable("object", cel.DynType), cel.Variable("oldObject", cel.DynType))
	if err != nil {
		return nil, err
	}
	tree, issues := environment.Compile(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	program, err := environment.Program(tree)
	if err == nil {
		programs.Store(expression, program)
	}
	return program, err
}
