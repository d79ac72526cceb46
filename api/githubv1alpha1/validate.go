package githubv1alpha1

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
)

var specPath = field.NewPath("spec")

// Validate checks an AutoscalingRunnerSet.
func (s *AutoscalingRunnerSet) Validate(policy v1alpha1.Policy) v1alpha1.Findings {
	if s.Unreadable != nil {
		return s.Unreadable.Findings()
	}
	if errs := slices.Concat(s.Spec.checkAccess(), s.Spec.checkMetadata()); len(errs) > 0 {
		return v1alpha1.Findings{Errors: errs}
	}
	config := s.Config()
	f := v1alpha1.ValidateComplete(config, &s.Spec.Template.Spec, policy)
	f.Warnings = slices.Concat(f.Warnings, s.Spec.adviseOnSize(policy), s.Spec.adviseOnListener(),
		s.Spec.ListenerMetrics.advise(), s.adviseOnUnknown())
	if config.Mode() == v1alpha1.ModeKubernetes {
		f.Warnings = append(f.Warnings, warning(specPath.Child("githubConfigSecret"),
			"in kubernetes mode the runner's service account can read every Secret in the namespace, this one "+
				"included; keep ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER on, so that no job runs with that account"))
	}
	return f
}

func warning(at *field.Path, format string, args ...any) string {
	return at.String() + ": " + fmt.Sprintf(format, args...)
}

// checkAccess holds the rules for the way to GitHub. No error repeats a value, since any could hold a password.
func (s *AutoscalingRunnerSetSpec) checkAccess() (errs field.ErrorList) {
	invalid := func(at *field.Path, fix string) { errs = append(errs, field.Invalid(at, field.OmitValueType{}, fix)) }
	isName := func(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

	if !parseConfigURL(s.GitHubConfigURL).HasOwnTemplate() {
		invalid(specPath.Child("githubConfigUrl"), "write it as https://github.com/acme, https://github.com/acme/app "+
			"or https://github.com/enterprises/big, without a user and without .git")
	}
	if s.VaultConfig != nil {
		errs = append(errs, field.Forbidden(specPath.Child("vaultConfig"), "Paddock reads no vault; copy the entry "+
			"into a Secret with the same keys, as the External Secrets Operator can, name that Secret in "+
			"githubConfigSecret, and remove this field, which the chart calls keyVault"))
	} else if !isName(s.GitHubConfigSecret) {
		invalid(specPath.Child("githubConfigSecret"),
			"name a Secret in this namespace that has github_token, or the keys of a GitHub App")
	}
	for _, variable := range s.Proxy.Variables() {
		server, at := s.Proxy.Server(variable), specPath.Child("proxy", strings.TrimSuffix(variable, "_proxy"))
		switch {
		case server == nil:
		case server.Address() == nil:
			invalid(at.Child("url"), "write it as http://proxy.example.com:3128")
		case server.CredentialSecretRef != "" && !isName(server.CredentialSecretRef):
			invalid(at.Child("credentialSecretRef"), "name a Secret in this namespace that has username and password")
		}
	}
	if ca := s.CA(); ca != nil && (!isName(ca.Name) || ca.Key == "") {
		invalid(specPath.Child("githubServerTLS", "certificateFrom", "configMapKeyRef"),
			"give the name of a ConfigMap in this namespace, and the key that holds the certificates")
	}
	return errs
}

// checkMetadata refuses what the API server would refuse on each pod or Secret.
func (s *AutoscalingRunnerSetSpec) checkMetadata() field.ErrorList {
	check := func(name string, meta *ResourceMeta) field.ErrorList {
		if meta == nil {
			return nil
		}
		return slices.Concat(metavalidation.ValidateLabels(meta.Labels, specPath.Child(name, "labels")),
			apivalidation.ValidateAnnotations(meta.Annotations, specPath.Child(name, "annotations")))
	}
	return slices.Concat(check("ephemeralRunnerSetMetadata", s.EphemeralRunnerSetMetadata),
		check("ephemeralRunnerMetadata", s.EphemeralRunnerMetadata),
		check("ephemeralRunnerConfigSecretMetadata", s.EphemeralRunnerConfigSecretMetadata))
}

func (s *AutoscalingRunnerSetSpec) adviseOnSize(policy v1alpha1.Policy) []string {
	switch spare, most := s.Bounds(); {
	case ptr.Deref(s.MinRunners, 0) > int64(most):
		return []string{warning(specPath.Child("minRunners"), "is above the maximum, so there are %d runners", most)}
	case policy.MaxRunners != nil && int(spare) > *policy.MaxRunners:
		return []string{warning(specPath.Child("minRunners"),
			"namespace %s may have only %d runners, so the others will wait", policy.Namespace, *policy.MaxRunners)}
	default:
		return nil
	}
}

func (s *AutoscalingRunnerSetSpec) adviseOnListener() (warnings []string) {
	for name, isSet := range map[string]bool{
		"listenerTemplate":               s.ListenerTemplate != nil,
		"autoscalingListener":            s.AutoscalingListener != nil,
		"listenerServiceAccountMetadata": s.ListenerServiceAccountMetadata != nil,
		"listenerRoleMetadata":           s.ListenerRoleMetadata != nil,
		"listenerRoleBindingMetadata":    s.ListenerRoleBindingMetadata != nil,
		"listenerConfigSecretMetadata":   s.ListenerConfigSecretMetadata != nil,
	} {
		if isSet {
			warnings = append(warnings, warning(specPath.Child(name),
				"has no effect: the operator reads the set's messages itself, and there is no listener pod"))
		}
	}
	slices.Sort(warnings)
	return warnings
}

// advise names what is asked for and will not be served. The metrics may be nil.
func (m *Metrics) advise() (warnings []string) {
	if m == nil {
		return nil
	}
	known := DefaultMetrics()
	check := func(kind string, asked, known map[string]*Metric) {
		for _, name := range slices.Sorted(maps.Keys(asked)) {
			at, metric := specPath.Child("listenerMetrics", kind).Key(name), ptr.Deref(asked[name], Metric{})
			isUnknown := func(label string) bool { return !slices.Contains(MetricLabels(), label) }
			switch {
			case known[name] == nil:
				warnings = append(warnings, warning(at, "has no effect; the %s are %s", kind,
					strings.Join(slices.Sorted(maps.Keys(known)), ", ")))
			case slices.ContainsFunc(metric.Labels, isUnknown):
				warnings = append(warnings, warning(at.Child("labels"), "only these have an effect: %s",
					strings.Join(MetricLabels(), ", ")))
			case len(metric.Buckets) > MaxBuckets:
				warnings = append(warnings, warning(at.Child("buckets"), "only the lowest %d are used", MaxBuckets))
			}
		}
	}
	check("counters", m.Counters, known.Counters)
	check("gauges", m.Gauges, known.Gauges)
	check("histograms", m.Histograms, known.Histograms)
	return warnings
}
