package v1alpha1

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Findings is everything that validation has to say about one object.
// +kubebuilder:object:generate=false
type Findings struct {
	// Errors make the object unusable.
	Errors field.ErrorList
	// Denials are what team policy forbids. An administrator can lift them without a change to the object.
	Denials field.ErrorList
	// Warnings name what is accepted but has no effect, or is unwise.
	Warnings []string
	// Unreadable is true if the spec could not be decoded. Errors then names the value at fault.
	Unreadable bool
}

// Refusals are the errors and the denials.
func (f *Findings) Refusals() field.ErrorList { return slices.Concat(f.Errors, f.Denials) }

// maxErrors is more than anyone reads. Kubernetes takes quadratic time to print a list of errors,
// which for one object with thousands of mistakes is minutes.
const maxErrors = 50

func (f *Findings) fail(errs ...*field.Error) {
	f.Errors = append(f.Errors, errs[:min(len(errs), max(maxErrors-len(f.Errors), 0))]...)
}

func (f *Findings) warn(path *field.Path, format string, args ...any) {
	f.Warnings = append(f.Warnings, path.String()+": "+fmt.Sprintf(format, args...))
}

// Policy is what an administrator allows in one namespace.
// +kubebuilder:object:generate=false
type Policy struct {
	Namespace string
	// AllowedScopes binds the use of the operator's credential.
	AllowedScopes AllowedScopes
	// ProvideServiceAccount lets Paddock give kubernetes-mode runners an account with the hooks' Role.
	ProvideServiceAccount bool
	// DefaultImage is the runner image of pods that name none.
	DefaultImage string
	// GitHubURL is the address at which the runners of the operator's credential register.
	GitHubURL string
}

// AllScopes allows every scope, for checks made where no namespace's policy applies.
func AllScopes() AllowedScopes { return AllowedScopes{"*", "*/*", enterprisePrefix + "*"} }

// ScopeDenial says why the namespace may not use a credential for the scope, or is empty if it may.
func (p Policy) ScopeDenial(scope Scope, credentialSecret string) string {
	if credentialSecret != "" || p.AllowedScopes.Allows(scope) {
		return ""
	}
	return p.DenialCause(scope) + ", or ask an administrator to run: " + p.AllowCommand(scope)
}

// DenialCause is the part of ScopeDenial that a team can act on alone.
func (p Policy) DenialCause(scope Scope) string {
	return fmt.Sprintf("namespace %s may not use the shared GitHub credential for %s; set githubAPICredentialsFrom",
		p.Namespace, scope)
}

// AllowCommand is the command that adds a scope to those that the namespace may use.
func (p Policy) AllowCommand(scope Scope) string {
	scopes := strings.Join(append(slices.Clone(p.AllowedScopes), scope.String()), ",")
	return fmt.Sprintf("kubectl annotate --overwrite namespace %s '%s=%s'",
		p.Namespace, AnnotationAllowedScopes, strings.ReplaceAll(scopes, "'", ""))
}
