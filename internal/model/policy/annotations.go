package policy

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Annotations are all that make up a namespace's policy.
func Annotations() []string {
	return []string{
		v1alpha1.AnnotationAllowedScopes, v1alpha1.AnnotationAllowedGroups, v1alpha1.AnnotationAllowedLabels,
		v1alpha1.AnnotationMaxRunners, v1alpha1.AnnotationCredential, v1alpha1.AnnotationAdoptScaleSets,
		v1alpha1.AnnotationAllowedSizes,
	}
}

func (s Settings) policyOf(namespace *corev1.Namespace) v1alpha1.Policy {
	policy := v1alpha1.Policy{
		Namespace: namespace.Name, AllowedScopes: s.DefaultAllowedScopes, CommonLabels: s.CommonLabels,
		ProvideServiceAccount: s.ProvideServiceAccount, DefaultImage: s.DefaultImage, OfficialImage: s.OfficialImage,
		DefaultDockerDaemon: s.DefaultDockerDaemon, GitHubURL: s.GitHubURL, Sizes: s.Sizes,
	}
	for _, key := range Annotations() {
		text, isSet := namespace.Annotations[key]
		if !isSet {
			continue
		}
		if err := apply(&policy, key, text); err != nil && policy.Invalid == "" {
			policy.Invalid = fmt.Sprintf("no runner may start until an administrator mends the namespace's "+
				"annotation %s, which %v", key, err)
		}
	}
	return policy
}

func apply(policy *v1alpha1.Policy, key, text string) (err error) {
	switch text = strings.TrimSpace(text); key {
	case v1alpha1.AnnotationAllowedScopes:
		policy.AllowedScopes = v1alpha1.ParseAllowedScopes(text)
	case v1alpha1.AnnotationAllowedGroups:
		policy.AllowedGroups, err = v1alpha1.ParsePatterns(text)
		policy.OnlyGroup = v1alpha1.OnlyGroupIn(text)
	case v1alpha1.AnnotationAllowedLabels:
		policy.AllowedLabels, err = v1alpha1.ParsePatterns(text)
	case v1alpha1.AnnotationAllowedSizes:
		policy.AllowedSizes, err = v1alpha1.ParsePatterns(text)
	case v1alpha1.AnnotationAdoptScaleSets:
		policy.AdoptScaleSets, err = v1alpha1.ParsePatterns(text)
	case v1alpha1.AnnotationMaxRunners:
		limit, err := strconv.ParseUint(text, 10, 31)
		if err != nil {
			return fmt.Errorf("is %.30q; write a whole number that is not negative, such as 20", text)
		}
		policy.MaxRunners = new(int(limit))
	case v1alpha1.AnnotationCredential:
		if len(validation.IsDNS1123Subdomain(text)) > 0 {
			// It may be the credential itself, so it is not repeated.
			return errors.New("is no name; write only the name of a Secret in the operator's namespace")
		}
		policy.Credential = text
	}
	return err
}

// Denial is the first thing that the policy has against a config. Its Reason is empty if there is nothing.
func (n Namespace) Denial(config *v1alpha1.RunnerConfig) v1alpha1.Denial {
	if denials := n.Denials(config); len(denials) > 0 {
		return denials[0]
	}
	return v1alpha1.Denial{}
}

// MoveDenial says why a credential may not follow a repository to its new name, or is empty if it may.
func (n Namespace) MoveDenial(to, credentialSecret string) string {
	scope := v1alpha1.NewScope(v1alpha1.ScopeRepository, to)
	return cmp.Or(n.ScopeDenial(scope, credentialSecret), n.SharingDenial(scope, credentialSecret))
}
